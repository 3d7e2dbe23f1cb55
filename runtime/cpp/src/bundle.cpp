#include "bundle.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace msa {
namespace {

using nlohmann::json;
namespace fs = std::filesystem;

constexpr const char* kPunctuation = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
constexpr int kFormatVersion = 3;  // the newest that this library reads

HashedFile listed_file(const std::string& folder, const json& manifest, const std::string& name) {
  return {folder, name, manifest.at("files").at(name)};
}

FeatureSpec feature_from(const std::string& folder, const json& feature) {
  const json& width = feature.at("width");
  if (width < 1 || width != feature.at("mean").size() || width != feature.at("std").size()) throw damaged(folder, "its widths disagree");
  return {width, feature.at("mean"), feature.at("std"), feature.at("normalisation") != "training",
          feature.value("optional", false), feature.value("per_utterance", false)};
}

FrontEndSpec front_end_from(const std::string& folder, const json& manifest) {
  const json given = manifest.value("front_end", json());
  if (given.is_null()) return {};
  const auto files_of = [&](const json& part) -> std::optional<GraphFiles> {
    if (part.is_null()) return std::nullopt;
    GraphFiles files{listed_file(folder, manifest, part.at("file")), std::nullopt};
    if (const json weights = part.value("weights", json()); !weights.is_null()) files.weights = listed_file(folder, manifest, weights);
    return files;
  };
  const auto size_of = [&](const json& number) -> std::size_t {
    if (!number.is_number_unsigned() || number == 0) throw damaged(folder, "its front end has the size " + number.dump());
    return number;
  };
  FrontEndSpec spec;
  spec.voice = files_of(given.at("voice"));
  spec.face = files_of(given.at("face"));
  spec.recogniser = files_of(given.at("recogniser"));
  spec.sample_rate = size_of(given.at("sample_rate"));
  spec.most_samples = size_of(given.at("most_samples"));
  if (spec.face) spec.crop_side = size_of(given.at("face").at("crop"));
  given.at("cannot").get_to(spec.cannot);
  return spec;
}

const json& choose_graph(const std::string& folder, const json& graphs, const std::string& precision) {
  const auto wanted = precision.empty() ? std::vector<std::string>{"int8", "fp32"} : std::vector{precision};
  for (const auto& name : wanted) {
    for (const auto& graph : graphs) {
      if (graph.at("precision") == name) return graph;
    }
  }
  throw Error("The bundle " + folder + " has no " + (precision.empty() ? "int8 or fp32" : precision) + " graph.");
}

std::optional<WordPiece> word_piece_from(const json& tokenizer) {
  const json &model = tokenizer.at("model"), &normalizer = tokenizer.at("normalizer");
  const auto is = [](const json& part, const char* type) { return part.is_object() && part.value("type", "") == type; };
  if (!is(model, "WordPiece") || !is(normalizer, "BertNormalizer") || !is(tokenizer.at("pre_tokenizer"), "BertPreTokenizer") ||
      !tokenizer.at("added_tokens").empty()) {
    return std::nullopt;
  }
  WordPiece word_piece;
  model.at("vocab").get_to(word_piece.vocabulary);
  model.at("vocab").at(model.at("unk_token").get<std::string>()).get_to(word_piece.unknown_id);
  model.at("continuing_subword_prefix").get_to(word_piece.prefix);
  model.at("max_input_chars_per_word").get_to(word_piece.longest_word);
  normalizer.at("clean_text").get_to(word_piece.clean_text);
  normalizer.at("handle_chinese_chars").get_to(word_piece.split_chinese);
  normalizer.at("lowercase").get_to(word_piece.lowercase);
  const json& strip_accents = normalizer.at("strip_accents");
  word_piece.strip_accents = strip_accents.is_null() ? word_piece.lowercase : strip_accents.get<bool>();
  return word_piece;
}

// A vocabulary is a map from tokens to ids or, for SentencePiece, a list of tokens with their scores.
std::optional<std::int64_t> id_of(const json& vocabulary, const std::string& token) {
  if (vocabulary.is_object()) return vocabulary.contains(token) ? std::optional{vocabulary[token].get<std::int64_t>()} : std::nullopt;
  const auto found = std::find_if(vocabulary.begin(), vocabulary.end(), [&](const json& entry) { return entry.at(0) == token; });
  return found == vocabulary.end() ? std::nullopt : std::optional<std::int64_t>{found - vocabulary.begin()};
}

}  // namespace

Bundle::Bundle(const std::string& folder, const std::string& precision) try : folder(folder) {
  const auto content = read_file(fs::u8path(folder) / "manifest.json");
  if (!content) throw Error("There is no bundle at " + folder + ": manifest.json is missing.");
  const json manifest = json::parse(*content);
  if (const json& version = manifest.at("format_version"); version < 1 || version > kFormatVersion) {
    throw Error("The bundle " + folder + " has format version " + std::to_string(version.get<int>()) +
                ", but this library reads up to version " + std::to_string(kFormatVersion) + ". Upgrade the library.");
  }
  const json& text = manifest.at("inputs").at("text");
  text.at("tokenizer").get_to(tokenizer_name);
  text.at("pad_id").get_to(pad_id);
  text.at("start_id").get_to(start_id);
  text.at("end_id").get_to(end_id);
  text.at("vocabulary_size").get_to(vocabulary_size);
  text.at("token_limit").get_to(token_limit);
  for (const auto& feature : manifest.at("inputs").at("features").items()) {
    features[feature.key()] = feature_from(folder, feature.value());
  }
  front_end = front_end_from(folder, manifest);
  const json tokenizer = json::parse(listed_file(folder, manifest, "tokenizer.json").read());
  word_piece = word_piece_from(tokenizer);
  const json& vocabulary = tokenizer.at("model").at("vocab");
  unknown_id = id_of(vocabulary, "[UNK]");
  if (!unknown_id) unknown_id = id_of(vocabulary, "<unk>");
  for (const char mark : std::string(kPunctuation)) {
    if (const auto id = id_of(vocabulary, {mark})) punctuation_ids.insert(*id);
  }
  const json& chosen = choose_graph(folder, manifest.at("graphs"), precision);
  model.graph = {folder, chosen.at("file"), chosen.at("sha256")};
} catch (const json::exception& error) {
  throw damaged(folder, error.what());
}

}  // namespace msa
