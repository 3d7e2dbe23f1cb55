#include "screening.hpp"

#include <algorithm>
#include <cmath>

namespace msa {
namespace {

// A new speaker or microphone moves a few columns by a few deviations. Another extractor moves many by far more.
constexpr int kFar = 8;
constexpr double kFarShare = 0.2;

double share_far_off(const FeatureSpec& spec, const Features& given) {
  double known = 0, far_off = 0;
  for (std::size_t index = 0; index < given.rows * spec.width; ++index) {
    const std::size_t column = index % spec.width;
    if (spec.deviation[column] == 0) continue;
    const float deviations = (given.values[index] - spec.mean[column]) / spec.deviation[column];
    if (!std::isfinite(deviations)) continue;
    known += 1;
    far_off += std::abs(deviations) > kFar;
  }
  return far_off / std::max(known, 1.0);
}

std::optional<std::string> why_unfamiliar(const FeatureSpec& spec, const Features& given, std::size_t word_count) {
  if (spec.normalised_by_utterance) {
    // Any scale will do, but a lone row becomes all zeros.
    if (given.rows == 1 && word_count > 1) return "it needs one row per word, and these have one per utterance";
  } else if (const double share = share_far_off(spec, given); share > kFarShare) {
    return std::to_string(std::lrint(100 * share)) + "% of their values lie more than " + std::to_string(kFar) +
           " standard deviations from the training mean";
  }
  return std::nullopt;
}

}  // namespace

bool are_zeros_for_missing(const FeatureSpec& spec, const Features& given) {
  return !spec.normalised_by_utterance && spec.width > 1 &&
         std::all_of(given.values, given.values + given.rows * spec.width, [](float value) { return value == 0; });
}

void refuse_unfamiliar(const std::string& name, const FeatureSpec& spec, const Features& given, std::size_t word_count) {
  if (given.left_out || are_zeros_for_missing(spec, given)) return;
  if (const auto cause = why_unfamiliar(spec, given, word_count)) {
    throw Error("The " + name + " features have the right width, but are not what this model was trained on: " + *cause +
                ". Check their source and any scaling, leave them out, or open the model with the option that allows "
                "unfamiliar features.");
  }
}

}  // namespace msa
