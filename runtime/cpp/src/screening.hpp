// Whether features are the kind that a model was trained on. These are Python's rules for one utterance.
#pragma once

#include "bundle.hpp"

namespace msa {

// Extractors write zeros where they fail. But one feature can truly be zero, and so can one word's z-scores.
bool are_zeros_for_missing(const FeatureSpec& spec, const Features& given);

// `given` has the right width. `word_count` is 0 for token ids.
void refuse_unfamiliar(const std::string& name, const FeatureSpec& spec, const Features& given, std::size_t word_count);

}  // namespace msa
