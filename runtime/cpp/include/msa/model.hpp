// Scores utterances with an exported bundle. docs/cpp.md is the guide.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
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
// NaN is a missing value.
struct Features {
  const float* values = nullptr;
  std::size_t rows = 0;
  std::size_t width = 0;
  bool left_out = false;  // a modality that the model reads must be given or left out, unless its manifest makes it optional
};
inline constexpr Features kLeftOut{nullptr, 0, 0, true};

struct Options {
  std::string precision;  // "int8" or "fp32"; empty takes int8 if the bundle has it
  int threads = 0;        // 0 leaves it to ONNX Runtime
};

// One Model may be used from several threads at once.
class Model {
 public:
  explicit Model(const std::string& bundle_folder, const Options& options = {});
  ~Model();

  // Words are UTF-8. They need a WordPiece bundle: BERT, MiniLM or DistilBERT.
  float score(const std::vector<std::string>& words, const Features& audio = {}, const Features& visual = {}) const;
  // For any bundle. The ids include the start and end tokens, and feature rows are one for each id.
  float score_tokens(const std::vector<std::int64_t>& ids, const Features& audio = {}, const Features& visual = {}) const;

  // False for an utterance that is empty or mostly unknown tokens, and has no voice or face to go on. Its score is 0.
  bool can_read(const std::vector<std::string>& words, const Features& audio = {}, const Features& visual = {}) const;
  bool can_read_tokens(const std::vector<std::int64_t>& ids, const Features& audio = {}, const Features& visual = {}) const;

  std::vector<std::int64_t> tokenize(const std::vector<std::string>& words) const;
  // The width of "audio" or "visual"; 0 if the model does not read it.
  std::size_t feature_width(const std::string& modality) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace msa
