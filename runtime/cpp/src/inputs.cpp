#include "inputs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "screening.hpp"

namespace msa {
namespace {

// Token ids, with the feature row that each takes.
struct Tokens {
  std::vector<std::int64_t> ids;
  std::vector<std::ptrdiff_t> rows;
  std::size_t row_count;
  const char* unit;
};

Tokens tokens_of(const Bundle& bundle, const std::vector<std::string>& words) {
  if (!bundle.word_piece) {
    throw Error("This library tokenises WordPiece bundles only, and this bundle uses the tokenizer of " +
                bundle.tokenizer_name + ". Tokenise with its tokenizer.json, and pass the token ids.");
  }
  Tokens tokens{{bundle.start_id}, {kNoRow}, words.size(), "words"};
  for (std::size_t index = 0; index < words.size(); ++index) {
    bundle.word_piece->append_ids(words[index], tokens.ids);
    tokens.rows.resize(tokens.ids.size(), static_cast<std::ptrdiff_t>(index));
  }
  tokens.ids.push_back(bundle.end_id);
  tokens.rows.push_back(kNoRow);
  return tokens;
}

void check_shape(const Tokens& tokens, const Features& given, const std::string& name, const FeatureSpec& spec) {
  const std::size_t width = spec.width;
  if (given.width == 0 || (given.rows && !given.values)) {
    throw Error("No " + name + " was given, but this model reads " + std::to_string(width) + " " + name +
                " features. Give them, or mark them as left out.");
  }
  if (given.width != width) {
    throw Error(name + " has " + std::to_string(given.width) + " features, but this model was trained on " +
                std::to_string(width) + ". Give the features that it was trained on, or mark them as left out.");
  }
  if (!spec.per_utterance && given.rows != 1 && given.rows != tokens.row_count) {
    throw Error(name + " has " + std::to_string(given.rows) + " rows for " + std::to_string(tokens.row_count) + " " +
                tokens.unit + ". Give one row for each, or one row for them all.");
  }
}

Tokens checked_tokens(const Bundle& bundle, const std::vector<std::int64_t>& ids) {
  const bool known = std::all_of(ids.begin(), ids.end(), [&](auto id) { return 0 <= id && id < bundle.vocabulary_size; });
  if (!known || ids.size() < 2 || ids.front() != bundle.start_id || ids.back() != bundle.end_id) {
    throw Error("The token ids are not from " + bundle.tokenizer_name + ": they must start with " +
                std::to_string(bundle.start_id) + ", end with " + std::to_string(bundle.end_id) + ", and lie from 0 to " +
                std::to_string(bundle.vocabulary_size - 1) + ".");
  }
  Tokens tokens{ids, std::vector<std::ptrdiff_t>(ids.size()), ids.size(), "tokens"};
  std::iota(tokens.rows.begin(), tokens.rows.end(), 0);
  return tokens;
}

Inputs with_features(const Bundle& bundle, Tokens tokens, const Features& audio, const Features& visual) {
  if (tokens.ids.size() > bundle.token_limit) {
    throw Error("The utterance has " + std::to_string(tokens.ids.size()) + " tokens, but the backbone reads at most " +
                std::to_string(bundle.token_limit) + ". Cut it into shorter utterances.");
  }
  if (tokens.ids.size() == 2 && tokens.rows[0] == kNoRow && bundle.unknown_id) {
    // Rows reach the model only at a token, so a voice with no words gets one.
    tokens.ids.insert(tokens.ids.begin() + 1, *bundle.unknown_id);
    tokens.rows.insert(tokens.rows.begin() + 1, 0);
  }
  const auto count = static_cast<std::ptrdiff_t>(tokens.ids.size()) - 2;
  const auto unknown = std::count(tokens.ids.begin(), tokens.ids.end(), bundle.unknown_id);
  // An emoji is no more readable for the marks after it.
  const auto marks = std::count_if(tokens.ids.begin(), tokens.ids.end(), [&](auto id) { return bundle.punctuation_ids.count(id); });
  Inputs inputs;
  inputs.readable = count > 0 && 2 * unknown <= count - marks;
  for (const auto& [name, spec] : bundle.features) {
    const Features& given = name == "audio" ? audio : visual;
    const bool is_absent = given.left_out || (spec.optional && !given.values && !given.rows);
    if (!is_absent) check_shape(tokens, given, name, spec);
    if (is_absent || are_zeros_for_missing(spec, given)) continue;
    (name == "audio" ? inputs.audio : inputs.visual) = given;
    const auto is_finite = [](float value) { return std::isfinite(value); };
    if (count > 0 && std::any_of(given.values, given.values + given.rows * spec.width, is_finite)) inputs.readable = true;
  }
  inputs.ids = std::move(tokens.ids);
  inputs.rows = std::move(tokens.rows);
  return inputs;
}

}  // namespace

std::vector<std::int64_t> token_ids(const Bundle& bundle, const std::vector<std::string>& words) {
  return tokens_of(bundle, words).ids;
}

Inputs inputs_for(const Bundle& bundle, const std::vector<std::string>& words, const Features& audio, const Features& visual) {
  return with_features(bundle, tokens_of(bundle, words), audio, visual);
}

Inputs inputs_for(const Bundle& bundle, const std::vector<std::int64_t>& ids, const Features& audio, const Features& visual) {
  return with_features(bundle, checked_tokens(bundle, ids), audio, visual);
}

}  // namespace msa
