// From words or token ids, and their feature rows, to what a batch is made of.
#pragma once

#include <vector>

#include "bundle.hpp"
#include "msa/model.hpp"

namespace msa {

inline constexpr std::ptrdiff_t kNoRow = -1;

// One checked utterance. Its rows are spread over its tokens only when a batch is made, to spare memory.
struct Inputs {
  std::vector<std::int64_t> ids;
  std::vector<std::ptrdiff_t> rows;  // the feature row that each token takes
  Features audio, visual;            // with no rows where the model goes without
  bool readable = false;
};

std::vector<std::int64_t> token_ids(const Bundle& bundle, const std::vector<std::string>& words);
Inputs inputs_for(const Bundle& bundle, const std::vector<std::string>& words, const Features& audio, const Features& visual);
Inputs inputs_for(const Bundle& bundle, const std::vector<std::int64_t>& ids, const Features& audio, const Features& visual);

}  // namespace msa
