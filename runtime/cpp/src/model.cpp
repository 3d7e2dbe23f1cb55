#include "msa/model.hpp"

#include "bundle.hpp"
#include "front_end.hpp"
#include "graph.hpp"
#include "inputs.hpp"
#include "screening.hpp"

namespace msa {
namespace {

Features view_of(const std::vector<float>& rows, std::size_t width) {
  return rows.empty() ? kLeftOut : Features{rows.data(), rows.size() / width, width};
}

}  // namespace

struct Model::Parts {
  Parts(const std::string& folder, const Options& options)
      : bundle(folder, options.precision),
        graph(bundle.model, options.threads),
        front_end(bundle, options.threads),
        allow_unfamiliar(options.allow_unfamiliar) {
    graph.load();
  }

  Scored scored(const std::vector<std::string>& words, const Features& audio, const Features& visual) const {
    const Inputs inputs = inputs_for(bundle, words, audio, visual);
    screen(audio, visual, words.size());
    return {score(inputs), inputs.readable, words};
  }

  void screen(const Features& audio, const Features& visual, std::size_t word_count) const {
    if (allow_unfamiliar) return;
    for (const auto& [name, spec] : bundle.features) refuse_unfamiliar(name, spec, name == "audio" ? audio : visual, word_count);
  }

  float score(const Inputs& given) const {
    if (!given.readable) return 0;
    const std::vector<std::int64_t> mask(given.ids.size(), 1), shape{1, static_cast<std::int64_t>(mask.size())};
    std::vector<Tensor> inputs{{"input_ids", given.ids.data(), shape}, {"attention_mask", mask.data(), shape}};
    for (const auto& [name, values] : given.features) {
      const auto width = static_cast<std::int64_t>(bundle.features.at(name).width);
      inputs.push_back({name.c_str(), values.data(), {1, static_cast<std::int64_t>(values.size()) / width, width}});
    }
    const auto scores = graph.run<float>(inputs);
    if (scores.size() != 1) throw damaged(bundle.folder, "its model gives no score");
    return scores[0];
  }

  void check(const std::optional<Sound>& sound, const std::vector<Crop>& crops) const {
    if (sound) front_end.check(*sound);
    for (const Crop& crop : crops) front_end.check(crop);
  }

  Bundle bundle;
  Graph graph;
  FrontEnd front_end;
  bool allow_unfamiliar;
};

Model::Model(const std::string& bundle_folder, const Options& options) : parts_(std::make_unique<Parts>(bundle_folder, options)) {}

Model::~Model() = default;

Scored Model::score_speech(const std::vector<std::string>& words, const std::optional<Sound>& sound, const std::vector<Crop>& crops) const {
  parts_->check(sound, crops);
  const std::size_t voice_width = feature_width("audio"), face_width = feature_width("visual");
  std::vector<float> voice, faces;
  if (sound && voice_width) voice = voice_row(*sound);
  for (std::size_t index = 0; face_width && index < crops.size(); ++index) {
    const auto row = face_row(crops[index]);
    faces.insert(faces.end(), row.begin(), row.end());
  }
  return parts_->scored(words, view_of(voice, voice_width), view_of(faces, face_width));
}

Scored Model::score_sound(const Sound& sound, const std::vector<Crop>& crops) const {
  parts_->check(sound, crops);
  const auto words = recognise(sound);
  // Without words it may be music or noise, whose "voice" would mean nothing.
  return words.empty() ? Scored{} : score_speech(words, sound, crops);
}

std::vector<std::string> Model::recognise(const Sound& sound) const { return parts_->front_end.recognise(sound); }

std::vector<float> Model::voice_row(const Sound& sound) const { return parts_->front_end.voice_row(sound); }

std::vector<float> Model::face_row(const Crop& crop) const { return parts_->front_end.face_row(crop); }

float Model::score(const std::vector<std::string>& words, const Features& audio, const Features& visual) const {
  return parts_->scored(words, audio, visual).score;
}

float Model::score_tokens(const std::vector<std::int64_t>& ids, const Features& audio, const Features& visual) const {
  const Inputs inputs = inputs_for(parts_->bundle, ids, audio, visual);
  parts_->screen(audio, visual, 0);
  return parts_->score(inputs);
}

bool Model::can_read(const std::vector<std::string>& words, const Features& audio, const Features& visual) const {
  return inputs_for(parts_->bundle, words, audio, visual).readable;
}

bool Model::can_read_tokens(const std::vector<std::int64_t>& ids, const Features& audio, const Features& visual) const {
  return inputs_for(parts_->bundle, ids, audio, visual).readable;
}

std::vector<std::int64_t> Model::tokenize(const std::vector<std::string>& words) const {
  return token_ids(parts_->bundle, words);
}

std::size_t Model::feature_width(const std::string& modality) const {
  const auto found = parts_->bundle.features.find(modality);
  return found == parts_->bundle.features.end() ? 0 : found->second.width;
}

std::size_t Model::crop_side() const { return parts_->bundle.front_end.crop_side; }

}  // namespace msa
