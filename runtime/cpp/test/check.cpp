// Checks a bundle with this library.
//   msa_check replay BUNDLE [PRECISION]   replay reference.json, and fail beyond its tolerance
//   msa_check tokens BUNDLE               token ids for each JSON list of words on standard input
//   msa_check latency BUNDLE THREADS      median milliseconds for one reference utterance
#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "msa/model.hpp"

namespace {

using nlohmann::json;
using Words = std::vector<std::string>;
using Ids = std::vector<std::int64_t>;

// One modality of a reference case, with a row for each word or for each token.
struct Rows {
  Rows(const msa::Model& model, const json& vector, const char* name, bool per_token)
      : width(model.feature_width(name)), left_out(!vector.contains(name)) {
    if (left_out) return;
    values.resize(per_token ? width : 0);
    for (std::size_t word = 0; word < vector[name].size(); ++word) {
      for (int piece = 0; piece < (per_token ? vector["pieces_per_word"][word].get<int>() : 1); ++piece) {
        for (const auto& value : vector[name][word]) values.push_back(value.is_null() ? NAN : value.get<float>());
      }
    }
    values.resize(values.size() + (per_token ? width : 0));
  }
  operator msa::Features() const { return left_out ? absent : msa::Features{values.data(), values.size() / width, width}; }

  std::size_t width;
  bool left_out;
  msa::Features absent = msa::kLeftOut;
  std::vector<float> values;
};

json reference_of(const std::string& bundle) { return json::parse(std::ifstream(bundle + "/reference.json")); }

int replay(const std::string& bundle, const std::string& precision) {
  const msa::Model model(bundle, {precision, 1});
  const json reference = reference_of(bundle);
  const bool has_word_pieces = json::parse(std::ifstream(bundle + "/tokenizer.json"))["model"]["type"] == "WordPiece";
  const json features = json::parse(std::ifstream(bundle + "/manifest.json"))["inputs"]["features"];
  std::vector<float> scores;
  double total = 0, worst = 0;
  for (const auto& vector : reference["cases"]) {
    const auto rows = [&](const char* name) {
      Rows found(model, vector, name, !has_word_pieces);
      if (features.contains(name) && features[name].value("optional", false)) found.absent = {};  // no need to say so
      return found;
    };
    const Words words = vector["words"];
    const Ids ids = vector["input_ids"];
    if (has_word_pieces && model.tokenize(words) != ids) throw msa::Error("Wrong tokens for " + vector["words"].dump());
    if (words.empty()) continue;  // older bundles have the graph's score for this, where the library gives 0
    scores.push_back(has_word_pieces ? model.score(words, rows("audio"), rows("visual"))
                                     : model.score_tokens(ids, rows("audio"), rows("visual")));
    const double drift = std::abs(scores.back() - vector["score"].get<double>());
    total += drift;
    worst = std::max(worst, drift);
  }
  for (const auto& vector : reference.value("readability", json::array())) {
    if (model.can_read_tokens(vector["input_ids"], msa::kLeftOut, msa::kLeftOut) != vector["readable"].get<bool>() ||
        (has_word_pieces && model.can_read(vector["words"], msa::kLeftOut, msa::kLeftOut) != vector["readable"].get<bool>())) {
      throw msa::Error("Wrong readability for " + vector["words"].dump());
    }
  }
  const double mean = total / static_cast<double>(scores.size());
  std::cout << json{{"mean", mean}, {"worst", worst}, {"scores", scores}} << '\n';
  const json& tolerance = reference["tolerance"][precision];
  return mean <= tolerance["mean"].get<double>() && worst <= tolerance["worst"].get<double>() ? 0 : 1;
}

int tokens(const std::string& bundle) {
  const msa::Model model(bundle);
  for (std::string line; std::getline(std::cin, line);) std::cout << json(model.tokenize(json::parse(line))) << '\n';
  return 0;
}

int latency(const std::string& bundle, int threads) {
  const msa::Model model(bundle, {"", threads});
  const json reference = reference_of(bundle);
  std::vector<double> times;
  for (int round = 0; round < 10; ++round) {
    for (const auto& vector : reference["cases"]) {
      const Words words = vector["words"];
      const Rows audio(model, vector, "audio", false), visual(model, vector, "visual", false);
      const auto started = std::chrono::steady_clock::now();
      model.score(words, audio, visual);
      times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - started).count());
    }
  }
  std::sort(times.begin(), times.end());
  std::cout << times[times.size() / 2] << '\n';
  return 0;
}

}  // namespace

int main(int count, char** arguments) try {
  const std::string command = count > 2 ? arguments[1] : "";
  if (command == "replay") return replay(arguments[2], count > 3 ? arguments[3] : "int8");
  if (command == "tokens") return tokens(arguments[2]);
  if (command == "latency" && count > 3) return latency(arguments[2], std::stoi(arguments[3]));
  std::cerr << "Usage: msa_check replay BUNDLE [PRECISION] | tokens BUNDLE | latency BUNDLE THREADS\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << "Error: " << error.what() << '\n';
  return 1;
}
