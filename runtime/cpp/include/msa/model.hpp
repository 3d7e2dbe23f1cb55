// Scores utterances with an exported bundle. docs/cpp.md is the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace msa {

// The only exception that this library throws, apart from std::bad_alloc.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A view of rows × width floats, row after row: one row for each word (or token id), or one row for them all.
// NaN is a missing value. A model that reads one row for each utterance takes any number, and averages them.
struct Features {
  const float* values = nullptr;
  std::size_t rows = 0;
  std::size_t width = 0;
  bool left_out = false;  // a modality that the model reads must be given or left out, unless its manifest makes it optional
};
inline constexpr Features kLeftOut{nullptr, 0, 0, true};

// A view of one utterance's mono samples at 16 kHz, from -1 to 1, and of at most 30 s.
struct Sound {
  const float* samples = nullptr;
  std::size_t count = 0;
};
inline constexpr std::nullopt_t kNoSound = std::nullopt;

// A view of a square picture of a face, Model::crop_side() pixels wide: red, green and blue, by rows from the top left.
struct Crop {
  const std::uint8_t* rgb = nullptr;
  std::size_t size = 0;  // in bytes
};

// One of many: what `score` takes, or else what `score_tokens` takes.
struct Utterance {
  std::vector<std::string> words;
  Features audio = {}, visual = {};
  std::vector<std::int64_t> token_ids = {};  // if there are any, the words are not read
};

struct Scored {
  float score = 0;
  bool readable = false;           // if not, the sentiment is unknown and the score is 0
  std::vector<std::string> words;  // as given, or as recognised
};

struct Options {
  std::string precision;          // "int8" or "fp32"; empty takes int8 if the bundle has it
  int threads = 0;                // 0 takes every core
  bool allow_unfamiliar = false;  // score features that lie far from those of training, which are otherwise refused
};

// One Model may be used from several threads at once.
class Model {
 public:
  explicit Model(const std::string& bundle_folder, const Options& options = {});
  ~Model();

  // These need a folder from `msa-export --target`, whose graphs are each loaded on first use.
  // With no sound, or no crops, the model goes without that modality.
  Scored score_speech(const std::vector<std::string>& words, const std::optional<Sound>& sound, const std::vector<Crop>& crops = {}) const;
  // The folder's recogniser gives the words. Silence and unclear speech have none, and are not readable.
  Scored score_sound(const Sound& sound, const std::vector<Crop>& crops = {}) const;
  // Their steps, one by one. The rows are Features for `score` and `score_tokens`.
  std::vector<std::string> recognise(const Sound& sound) const;
  std::vector<float> voice_row(const Sound& sound) const;
  std::vector<float> face_row(const Crop& crop) const;

  // Words are UTF-8. They need a WordPiece bundle: BERT, MiniLM or DistilBERT.
  float score(const std::vector<std::string>& words, const Features& audio = {}, const Features& visual = {}) const;
  // For any bundle. The ids include the start and end tokens, and feature rows are one for each id.
  float score_tokens(const std::vector<std::int64_t>& ids, const Features& audio = {}, const Features& visual = {}) const;
  // In their order, with a batch to each thread. All are checked first, and an error gives the index of the first wrong one.
  std::vector<Scored> score_many(const std::vector<Utterance>& utterances) const;

  // False for an utterance that is empty or mostly unknown tokens, and has no voice or face to go on. Its score is 0.
  bool can_read(const std::vector<std::string>& words, const Features& audio = {}, const Features& visual = {}) const;
  bool can_read_tokens(const std::vector<std::int64_t>& ids, const Features& audio = {}, const Features& visual = {}) const;

  std::vector<std::int64_t> tokenize(const std::vector<std::string>& words) const;
  // The width of "audio" or "visual"; 0 if the model does not read it.
  std::size_t feature_width(const std::string& modality) const;
  // In pixels; 0 if the folder has no face graph.
  std::size_t crop_side() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace msa
