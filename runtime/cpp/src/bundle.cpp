#include "bundle.hpp"

#include <openssl/sha.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "msa/model.hpp"

namespace msa {
namespace {

using nlohmann::json;
namespace fs = std::filesystem;

constexpr const char* kPunctuation = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
constexpr int kFormatVersion = 2;  // the newest that this library reads

Error damaged(const std::string& folder, const std::string& cause) {
  return Error("The bundle " + folder + " is damaged (" + cause + "). Copy it again, or export it again.");
}

std::optional<std::string> read_file(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) return std::nullopt;
  std::string content(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), static_cast<std::streamsize>(size))) return std::nullopt;
  return content;
}

std::string sha256(const std::string& content) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(content.data()), content.size(), digest);
  char hex[2 * SHA256_DIGEST_LENGTH + 1];
  for (int index = 0; index < SHA256_DIGEST_LENGTH; ++index) std::snprintf(hex + 2 * index, 3, "%02x", digest[index]);
  return hex;
}

std::string checked_file(const std::string& folder, const std::string& name, const std::string& hash) {
  if (name.find_first_of("/\\:") != std::string::npos) throw damaged(folder, "it names " + name + ", outside its folder");
  auto content = read_file(fs::u8path(folder) / fs::u8path(name));
  if (!content) throw damaged(folder, name + " is missing");
  if (sha256(*content) != hash) throw damaged(folder, name + " does not match its hash in the manifest");
  return std::move(*content);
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

Bundle::Bundle(const std::string& folder, const std::string& precision) try {
  const auto content = read_file(fs::u8path(folder) / "manifest.json");
  if (!content) throw Error("There is no bundle at " + folder + ": manifest.json is missing.");
  const json manifest = json::parse(*content);
  if (const json& version = manifest.at("format_version"); version < 1 || version > kFormatVersion) {
    throw Error("The bundle " + folder + " has format version " + std::to_string(version.get<int>()) +
                ", but this library reads up to version " + std::to_string(kFormatVersion) + ". Upgrade the library.");
  }
  const json& text = manifest.at("inputs").at("text");
  text.at("tokenizer").get_to(tokenizer_name);
  text.at("start_id").get_to(start_id);
  text.at("end_id").get_to(end_id);
  text.at("vocabulary_size").get_to(vocabulary_size);
  text.at("token_limit").get_to(token_limit);
  for (const auto& feature : manifest.at("inputs").at("features").items()) {
    if (feature.value().at("width") != feature.value().at("mean").size()) throw damaged(folder, "its widths disagree");
    feature.value().at("width").get_to(feature_widths[feature.key()]);
    if (feature.value().at("normalisation") == "training" && feature.value().at("width") > 1) zeros_are_missing.insert(feature.key());
    if (feature.value().value("optional", false)) optional_modalities.insert(feature.key());
  }
  const json tokenizer = json::parse(checked_file(folder, "tokenizer.json", manifest.at("files").at("tokenizer.json")));
  word_piece = word_piece_from(tokenizer);
  const json& vocabulary = tokenizer.at("model").at("vocab");
  unknown_id = id_of(vocabulary, "[UNK]");
  if (!unknown_id) unknown_id = id_of(vocabulary, "<unk>");
  for (const char mark : std::string(kPunctuation)) {
    if (const auto id = id_of(vocabulary, {mark})) punctuation_ids.insert(*id);
  }
  const json& chosen = choose_graph(folder, manifest.at("graphs"), precision);
  graph = checked_file(folder, chosen.at("file"), chosen.at("sha256"));
} catch (const json::exception& error) {
  throw damaged(folder, error.what());
}

}  // namespace msa
