// Reading a bundle's folder: the manifest, and files checked against their hashes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "word_piece.hpp"

namespace msa {

struct Bundle {
  Bundle(const std::string& folder, const std::string& precision);

  std::string graph;  // the chosen graph's bytes
  std::map<std::string, std::size_t> feature_widths;
  std::set<std::string> zeros_are_missing;  // the modalities in which an utterance's rows of zeros are no features
  std::set<std::string> optional_modalities;
  std::optional<std::int64_t> unknown_id;
  std::set<std::int64_t> punctuation_ids;
  std::string tokenizer_name;
  std::optional<WordPiece> word_piece;  // empty for other kinds of tokenizer
  std::int64_t start_id, end_id, vocabulary_size;
  std::size_t token_limit;
};

}  // namespace msa
