// Checks a bundle with this library.
//   msa_check replay BUNDLE [PRECISION]   replay reference.json, and fail beyond its tolerance
//   msa_check tokens BUNDLE               token ids for each JSON list of words on standard input
//   msa_check latency BUNDLE THREADS      median milliseconds for one reference utterance
//   msa_check bulk BUNDLE THREADS         seconds for the JSON lists of words on standard input in one call, and their scores
//   msa_check speech BUNDLE THREADS       median milliseconds for 5 s of sound with its words, and then with a crop too
//   msa_check score BUNDLE [allow]        score the tests' lines from standard input, allowing unfamiliar features or not
#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "../example/wav.hpp"
#include "msa/model.hpp"
#include "score_lines.hpp"

namespace {

using nlohmann::json;
using Words = std::vector<std::string>;
using Ids = std::vector<std::int64_t>;

// One modality of a reference case, with a row for each word or for each token.
struct Rows {
  Rows(const msa::Model& model, const json& vector, const char* name, bool per_token)
      : width(model.feature_width(name)), left_out(!vector.contains(name)) {
    if (left_out) return;
    per_token = per_token && vector[name].size() > 1;  // one row stands for every token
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

// The sound and the crops that the reference's `media` points into.
struct Media {
  Media(const std::string& bundle, const msa::Model& model)
      : samples(wav::read(bundle + "/reference.wav")), crop_size(model.crop_side() * model.crop_side() * 3) {
    if (crop_size) pixels = values_in<std::uint8_t>(bundle + "/reference.rgb");
  }

  std::optional<msa::Sound> sound(const json& span) const {
    if (span.is_null()) return msa::kNoSound;
    const std::size_t start = span.at(0), stop = span.at(1);
    if (start > stop || stop > samples.size()) throw msa::Error("reference.wav is too short.");
    return msa::Sound{samples.data() + start, stop - start};
  }

  std::vector<msa::Crop> crops(const json& places) const {
    std::vector<msa::Crop> found;
    for (const std::size_t place : places) {
      if ((place + 1) * crop_size > pixels.size()) throw msa::Error("reference.rgb is too short.");
      found.push_back({pixels.data() + place * crop_size, crop_size});
    }
    return found;
  }

  std::vector<float> samples;
  std::size_t crop_size;
  std::vector<std::uint8_t> pixels;
};

// How far scores lie from the reference's.
struct Drift {
  void add(float score, const json& vector) {
    scores.push_back(score);
    const double drift = std::abs(score - vector["score"].get<double>());
    total += drift;
    worst = std::max(worst, drift);
  }
  double mean() const { return scores.empty() ? 0 : total / static_cast<double>(scores.size()); }
  bool is_within(const json& tolerance) const { return mean() <= tolerance["mean"].get<double>() && worst <= tolerance["worst"].get<double>(); }
  json report() const { return {{"mean", mean()}, {"worst", worst}, {"scores", scores}}; }

  std::vector<float> scores;
  double total = 0, worst = 0;
};

Drift replay_media(const std::string& bundle, const msa::Model& model, const json& reference, bool has_word_pieces) {
  const Media media(bundle, model);
  Drift drift;
  for (const auto& vector : has_word_pieces ? reference["cases"] : json::array()) {
    drift.add(model.score_speech(vector["words"], media.sound(vector["samples"]), media.crops(vector["crops"])).score, vector);
  }
  for (const auto& vector : reference["transcripts"]) {
    const json heard = model.recognise(media.sound(vector["samples"]).value());
    if (heard != vector["words"]) throw msa::Error("Heard " + heard.dump() + " for " + vector["words"].dump());
  }
  return drift;
}

int replay(const std::string& bundle, const std::string& precision) {
  const msa::Model model(bundle, {precision, 1, true});
  const json reference = reference_of(bundle);
  const bool has_word_pieces = json::parse(std::ifstream(bundle + "/tokenizer.json"))["model"]["type"] == "WordPiece";
  const json features = json::parse(std::ifstream(bundle + "/manifest.json"))["inputs"]["features"];
  Drift drift;
  for (const auto& vector : reference["cases"]) {
    const auto rows = [&](const char* name) {
      Rows found(model, vector, name, !has_word_pieces);
      if (features.contains(name) && features[name].value("optional", false)) found.absent = {};  // no need to say so
      return found;
    };
    const Words words = vector["words"];
    const Ids ids = vector["input_ids"];
    if (ids.size() == 2) continue;  // older bundles have the graph's score for this, where the library gives 0
    // With no words, the ids hold the token that carries a row.
    if (has_word_pieces && !words.empty() && model.tokenize(words) != ids) throw msa::Error("Wrong tokens for " + vector["words"].dump());
    drift.add(has_word_pieces ? model.score(words, rows("audio"), rows("visual")) : model.score_tokens(ids, rows("audio"), rows("visual")), vector);
  }
  for (const auto& vector : reference.value("readability", json::array())) {
    if (model.can_read_tokens(vector["input_ids"], msa::kLeftOut, msa::kLeftOut) != vector["readable"].get<bool>() ||
        (has_word_pieces && model.can_read(vector["words"], msa::kLeftOut, msa::kLeftOut) != vector["readable"].get<bool>())) {
      throw msa::Error("Wrong readability for " + vector["words"].dump());
    }
  }
  json report = drift.report();
  bool passes = drift.is_within(reference["tolerance"][precision]);
  if (reference.contains("media")) {
    const Drift from_media = replay_media(bundle, model, reference["media"], has_word_pieces);
    report["media"] = from_media.report();
    passes = passes && from_media.is_within(reference["media"]["tolerance"]);
  }
  std::cout << report << '\n';
  return passes ? 0 : 1;
}

int tokens(const std::string& bundle) {
  const msa::Model model(bundle);
  for (std::string line; std::getline(std::cin, line);) std::cout << json(model.tokenize(json::parse(line))) << '\n';
  return 0;
}

template <typename Call>
double milliseconds(Call call) {
  const auto started = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - started).count();
}

double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

int latency(const std::string& bundle, int threads) {
  const msa::Model model(bundle, {"", threads});
  const json reference = reference_of(bundle);
  std::vector<double> times;
  for (int round = 0; round < 10; ++round) {
    for (const auto& vector : reference["cases"]) {
      const Words words = vector["words"];
      const Rows audio(model, vector, "audio", false), visual(model, vector, "visual", false);
      times.push_back(milliseconds([&] { model.score(words, audio, visual); }));
    }
  }
  std::cout << median(times) << '\n';
  return 0;
}

int bulk(const std::string& bundle, int threads) {
  const msa::Model model(bundle, {"", threads});
  std::vector<msa::Utterance> utterances;
  for (std::string line; std::getline(std::cin, line);) utterances.push_back({json::parse(line).get<Words>(), msa::kLeftOut, msa::kLeftOut});
  model.score_many(std::vector<msa::Utterance>(1000, {{"ready"}, msa::kLeftOut, msa::kLeftOut}));  // loads the workers' graph
  std::vector<msa::Scored> scored;
  json report{{"seconds", milliseconds([&] { scored = model.score_many(utterances); }) / 1000}};
  for (const auto& each : scored) report["scores"].push_back(each.readable ? json(each.score) : json());
  std::cout << report << '\n';
  return 0;
}

int speech_latency(const std::string& bundle, int threads) {
  const msa::Model model(bundle, {"", threads, true});
  const Media media(bundle, model);
  const msa::Sound sound{media.samples.data(), media.samples.size()};
  const Words words = split("the soup was cold and nobody came to help us but i really loved the garden", ' ');
  const auto timed = [&](const std::vector<msa::Crop>& crops) {
    std::vector<double> times(21);
    for (double& time : times) time = milliseconds([&] { model.score_speech(words, sound, crops); });
    return json{{"first", std::lround(times[0])}, {"median", std::lround(median(times))}};
  };
  json report{{"sound", timed({})}};
  if (model.crop_side()) report["sound_and_crop"] = timed(media.crops(json::array({0})));
  std::cout << report << '\n';
  return 0;
}

}  // namespace

int main(int count, char** arguments) try {
  const std::string command = count > 2 ? arguments[1] : "";
  if (command == "replay") return replay(arguments[2], count > 3 ? arguments[3] : "int8");
  if (command == "tokens") return tokens(arguments[2]);
  if (command == "latency" && count > 3) return latency(arguments[2], std::stoi(arguments[3]));
  if (command == "bulk" && count > 3) return bulk(arguments[2], std::stoi(arguments[3]));
  if (command == "speech" && count > 3) return speech_latency(arguments[2], std::stoi(arguments[3]));
  if (command == "score") {
    score_lines(msa::Model(arguments[2], {"", 1, count > 3}));
    return 0;
  }
  std::cerr << "Usage: msa_check replay BUNDLE [PRECISION] | tokens BUNDLE | (latency | bulk | speech) BUNDLE THREADS\n";
  return 2;
} catch (const std::exception& error) {
  std::cerr << "Error: " << error.what() << '\n';
  return 1;
}
