// Utterances side by side, as a graph takes them.
#pragma once

#include <vector>

#include "graph.hpp"
#include "inputs.hpp"

namespace msa {

using Places = std::vector<std::size_t>;

// The places of the readable utterances, in batches of like length, longest first.
std::vector<Places> length_batches(const std::vector<Inputs>& utterances);

// One score for each utterance of a batch, which is padded on the right to its longest.
std::vector<float> score_batch(const Bundle& bundle, const Graph& graph, const std::vector<const Inputs*>& batch);

}  // namespace msa
