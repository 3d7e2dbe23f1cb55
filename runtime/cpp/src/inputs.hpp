// From words or token ids, and their feature rows, to a graph's inputs.
#pragma once

#include <vector>

#include "bundle.hpp"
#include "msa/model.hpp"

namespace msa {

// The graph's inputs for one utterance.
struct Inputs {
  std::vector<std::int64_t> ids;
  std::map<std::string, std::vector<float>> features;
  bool readable;
};

std::vector<std::int64_t> token_ids(const Bundle& bundle, const std::vector<std::string>& words);
Inputs inputs_for(const Bundle& bundle, const std::vector<std::string>& words, const Features& audio, const Features& visual);
Inputs inputs_for(const Bundle& bundle, const std::vector<std::int64_t>& ids, const Features& audio, const Features& visual);

}  // namespace msa
