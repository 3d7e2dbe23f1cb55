#include "batches.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace msa {
namespace {

// Batches this small keep their activations in a core's own cache, and still fill the matrix kernels.
constexpr std::size_t kBatchTokens = 256;
constexpr float kMissing = std::numeric_limits<float>::quiet_NaN();

// The mean of each column's finite values.
void write_mean_row(const Features& given, float* into) {
  for (std::size_t column = 0; column < given.width; ++column) {
    double total = 0, count = 0;
    for (std::size_t row = 0; row < given.rows; ++row) {
      const float value = given.values[row * given.width + column];
      if (!std::isfinite(value)) continue;
      total += value;
      count += 1;
    }
    if (count > 0) into[column] = static_cast<float>(total / count);
  }
}

void write_rows_per_token(const Inputs& utterance, const Features& given, float* into) {
  for (std::size_t token = 0; token < utterance.rows.size(); ++token) {
    if (utterance.rows[token] == kNoRow) continue;
    const auto row = given.rows == 1 ? 0 : static_cast<std::size_t>(utterance.rows[token]);
    std::copy_n(given.values + row * given.width, given.width, into + token * given.width);
  }
}

// `length` rows for each utterance.
std::vector<float> feature_values(const std::vector<const Inputs*>& batch, const std::string& name, const FeatureSpec& spec,
                                  std::size_t length) {
  std::vector<float> values(batch.size() * length * spec.width, kMissing);
  for (std::size_t place = 0; place < batch.size(); ++place) {
    const Features& given = name == "audio" ? batch[place]->audio : batch[place]->visual;
    if (given.rows == 0) continue;
    float* into = values.data() + place * length * spec.width;
    if (spec.per_utterance) {
      write_mean_row(given, into);
    } else {
      write_rows_per_token(*batch[place], given, into);
    }
  }
  return values;
}

std::int64_t axis(std::size_t length) { return static_cast<std::int64_t>(length); }

}  // namespace

std::vector<Places> length_batches(const std::vector<Inputs>& utterances) {
  const auto length = [&](std::size_t place) { return utterances[place].ids.size(); };
  Places order;
  for (std::size_t place = 0; place < utterances.size(); ++place) {
    if (utterances[place].readable) order.push_back(place);
  }
  std::stable_sort(order.begin(), order.end(), [&](auto first, auto second) { return length(first) > length(second); });
  std::vector<Places> batches;
  for (const std::size_t place : order) {
    const bool fits = !batches.empty() && (batches.back().size() + 1) * length(batches.back().front()) <= kBatchTokens;
    if (!fits) batches.emplace_back();
    batches.back().push_back(place);
  }
  return batches;
}

std::vector<float> score_batch(const Bundle& bundle, const Graph& graph, const std::vector<const Inputs*>& batch) {
  std::size_t longest = 0;
  for (const Inputs* utterance : batch) longest = std::max(longest, utterance->ids.size());
  std::vector<std::int64_t> ids(batch.size() * longest, bundle.pad_id), mask(ids.size(), 0);
  for (std::size_t place = 0; place < batch.size(); ++place) {
    std::copy(batch[place]->ids.begin(), batch[place]->ids.end(), ids.data() + place * longest);
    std::fill_n(mask.data() + place * longest, batch[place]->ids.size(), 1);
  }
  const std::vector<std::int64_t> shape{axis(batch.size()), axis(longest)};
  std::vector<Tensor> inputs{{"input_ids", ids.data(), shape}, {"attention_mask", mask.data(), shape}};
  std::map<std::string, std::vector<float>> features;
  for (const auto& [name, spec] : bundle.features) {
    const std::size_t length = spec.per_utterance ? 1 : longest;
    features[name] = feature_values(batch, name, spec, length);
    inputs.push_back({name.c_str(), features[name].data(), {axis(batch.size()), axis(length), axis(spec.width)}});
  }
  auto scores = graph.run<float>(inputs);
  if (scores.size() != batch.size()) throw damaged(bundle.folder, "its model gives no score");
  return scores;
}

}  // namespace msa
