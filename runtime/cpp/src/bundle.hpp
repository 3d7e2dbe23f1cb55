// What a bundle's manifest and tokenizer say.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "files.hpp"
#include "word_piece.hpp"

namespace msa {

struct GraphFiles {
  HashedFile graph;
  std::optional<HashedFile> weights;  // where they lie beside it
};

struct FeatureSpec {
  std::size_t width;
  std::vector<float> mean, deviation;
  bool normalised_by_utterance;
  bool optional;
  bool per_utterance;  // the graph takes one row, and not one for each token
};

// The graphs that take sound and crops. Only a folder for a device has any.
struct FrontEndSpec {
  std::optional<GraphFiles> voice, face, recogniser;
  std::size_t sample_rate = 0, most_samples = 0, crop_side = 0;
  std::map<std::string, std::string> cannot;  // why a modality has no graph
};

struct Bundle {
  Bundle(const std::string& folder, const std::string& precision);

  std::string folder;
  GraphFiles model;  // in the chosen precision
  FrontEndSpec front_end;
  std::map<std::string, FeatureSpec> features;
  std::optional<std::int64_t> unknown_id;
  std::set<std::int64_t> punctuation_ids;
  std::string tokenizer_name;
  std::optional<WordPiece> word_piece;  // empty for other kinds of tokenizer
  std::int64_t pad_id, start_id, end_id, vocabulary_size;
  std::size_t token_limit;
};

}  // namespace msa
