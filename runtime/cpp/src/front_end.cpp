#include "front_end.hpp"

#include <algorithm>
#include <cmath>

namespace msa {
namespace {

constexpr std::size_t kColours = 3;

Tensor waveform(const Sound& sound) { return {"waveform", sound.samples, {static_cast<std::int64_t>(sound.count)}}; }

std::vector<std::string> split_at_spaces(const std::vector<std::uint8_t>& text) {
  std::vector<std::string> words;
  for (auto start = text.begin(); start != text.end();) {
    const auto stop = std::find(start, text.end(), ' ');
    if (stop != start) words.emplace_back(start, stop);
    start = stop == text.end() ? stop : stop + 1;
  }
  return words;
}

}  // namespace

FrontEnd::FrontEnd(const Bundle& bundle, int threads) : bundle_(bundle) {
  if (bundle.front_end.voice) voice_.emplace(*bundle.front_end.voice, threads);
  if (bundle.front_end.face) face_.emplace(*bundle.front_end.face, threads);
  if (bundle.front_end.recogniser) recogniser_.emplace(*bundle.front_end.recogniser, threads);
}

std::vector<float> FrontEnd::voice_row(const Sound& sound) const {
  require(voice_, "audio");
  check_samples(sound);
  return row_from(*voice_, waveform(sound), "audio");
}

std::vector<float> FrontEnd::face_row(const Crop& crop) const {
  require(face_, "visual");
  check(crop);
  const std::vector<float> pixels(crop.rgb, crop.rgb + crop.size);
  const auto side = static_cast<std::int64_t>(bundle_.front_end.crop_side);
  return row_from(*face_, {"face", pixels.data(), {side, side, kColours}}, "visual");
}

std::vector<std::string> FrontEnd::recognise(const Sound& sound) const {
  if (!recogniser_) {
    throw Error("The bundle " + bundle_.folder + " has no recogniser. Give the words with the sound, or export it with "
                "--target mobile --recogniser.");
  }
  check_samples(sound);
  return split_at_spaces(recogniser_->run<std::uint8_t>({waveform(sound)}));
}

void FrontEnd::check(const Sound& sound) const {
  if (bundle_.features.count("audio")) require(voice_, "audio");
  check_samples(sound);
}

void FrontEnd::check(const Crop& crop) const {
  if (!bundle_.features.count("visual")) return;
  require(face_, "visual");
  const std::size_t side = bundle_.front_end.crop_side, given = crop.rgb ? crop.size : 0;
  if (given != side * side * kColours) {
    throw Error("A face crop has " + std::to_string(given) + " bytes, but must have " + std::to_string(side * side * kColours) +
                ": " + std::to_string(side) + " by " + std::to_string(side) + " pixels of red, green and blue. Scale it to "
                "that size, and drop any alpha.");
  }
}

void FrontEnd::check_samples(const Sound& sound) const {
  const FrontEndSpec& spec = bundle_.front_end;
  if (!sound.samples || !sound.count) throw Error("The sound is empty. Give its samples, or score the words with no sound.");
  if (spec.sample_rate && sound.count > spec.most_samples) {
    throw Error("The sound has " + std::to_string(sound.count) + " samples, but an utterance may have at most " +
                std::to_string(spec.most_samples) + ", which is " + std::to_string(spec.most_samples / spec.sample_rate) +
                " s. Check that it is mono at " + std::to_string(spec.sample_rate) + " Hz, and cut it at its pauses.");
  }
  const float* last = sound.samples + sound.count;
  if (const float* wrong = std::find_if(sound.samples, last, [](float sample) { return !std::isfinite(sample); }); wrong != last) {
    throw Error("Sample " + std::to_string(wrong - sound.samples) + " of the sound is not a finite number. Give floats from -1 to 1.");
  }
}

void FrontEnd::require(const std::optional<Graph>& graph, const std::string& modality) const {
  if (!bundle_.features.count(modality)) throw Error("This model does not read " + modality + " features.");
  if (graph) return;
  const auto& cannot = bundle_.front_end.cannot;
  if (const auto reason = cannot.find(modality); reason != cannot.end()) throw Error(reason->second);
  throw Error("The bundle " + bundle_.folder + " has no graph that makes its " + modality + " features. Export it with "
              "--target mobile, which adds one or says why it cannot.");
}

std::vector<float> FrontEnd::row_from(const Graph& graph, const Tensor& input, const std::string& modality) const {
  auto row = graph.run<float>({input});
  if (row.size() != bundle_.features.at(modality).width) throw damaged(bundle_.folder, "its " + modality + " graph gives another width");
  return row;
}

}  // namespace msa
