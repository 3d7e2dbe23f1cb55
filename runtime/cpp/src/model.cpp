#include "msa/model.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "batches.hpp"
#include "bundle.hpp"
#include "front_end.hpp"
#include "graph.hpp"
#include "inputs.hpp"
#include "screening.hpp"

namespace msa {
namespace {

constexpr std::size_t kWorthAThread = 64;  // utterances to tokenise

Features view_of(const std::vector<float>& rows, std::size_t width) {
  return rows.empty() ? kLeftOut : Features{rows.data(), rows.size() / width, width};
}

// Calls work(0) to work(count - 1) at once, or in turn if the system has no threads to give.
// Of those that throw, the first in that order is passed on.
template <typename Work>
void on_threads(std::size_t count, Work work) {
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < count; ++worker) others.push_back(std::async(work, worker));
  work(0);
  for (auto& other : others) other.get();
}

}  // namespace

struct Model::Parts {
  Parts(const std::string& folder, const Options& options)
      : bundle(folder, options.precision),
        graph(bundle.model, options.threads),
        workers_graph(bundle.model, 1, Memory::kHeap),
        front_end(bundle, options.threads),
        threads(options.threads ? static_cast<std::size_t>(options.threads) : std::max(1U, std::thread::hardware_concurrency())),
        allow_unfamiliar(options.allow_unfamiliar) {
    graph.load();
  }

  Scored scored(const std::vector<std::string>& words, const Features& audio, const Features& visual) const {
    const Inputs inputs = screened(words, audio, visual);
    return {score(inputs), inputs.readable, words};
  }

  Inputs screened(const std::vector<std::string>& words, const Features& audio, const Features& visual) const {
    Inputs inputs = inputs_for(bundle, words, audio, visual);
    screen(audio, visual, words.size());
    return inputs;
  }

  Inputs screened(const std::vector<std::int64_t>& ids, const Features& audio, const Features& visual) const {
    Inputs inputs = inputs_for(bundle, ids, audio, visual);
    screen(audio, visual, 0);
    return inputs;
  }

  std::vector<Inputs> each_screened(const std::vector<Utterance>& utterances) const {
    std::vector<Inputs> inputs(utterances.size());
    const std::size_t workers = std::clamp<std::size_t>(inputs.size() / kWorthAThread, 1, threads);
    on_threads(workers, [&](std::size_t worker) {
      const std::size_t start = inputs.size() * worker / workers, stop = inputs.size() * (worker + 1) / workers;
      for (std::size_t place = start; place < stop; ++place) {
        const auto& [words, audio, visual, ids] = utterances[place];
        try {
          inputs[place] = ids.empty() ? screened(words, audio, visual) : screened(ids, audio, visual);
        } catch (const Error& error) {
          throw Error("At index " + std::to_string(place) + ": " + error.what());
        }
      }
    });
    return inputs;
  }

  void screen(const Features& audio, const Features& visual, std::size_t word_count) const {
    if (allow_unfamiliar) return;
    for (const auto& [name, spec] : bundle.features) refuse_unfamiliar(name, spec, name == "audio" ? audio : visual, word_count);
  }

  float score(const Inputs& given) const { return given.readable ? score_batch(bundle, graph, {&given})[0] : 0; }

  // A little work is shared by all threads; a lot is dealt out, one batch to a thread, which needs no waiting.
  std::vector<float> scores(const std::vector<Inputs>& given) const {
    const std::vector<Places> batches = length_batches(given);
    const bool is_dealt = threads > 1 && batches.size() >= 2 * threads;
    std::vector<float> found(given.size(), 0);
    std::atomic<std::size_t> next{0};
    on_threads(is_dealt ? threads : 1, [&](std::size_t) {
      for (std::size_t number = next++; number < batches.size(); number = next++) {
        std::vector<const Inputs*> batch;
        for (const std::size_t place : batches[number]) batch.push_back(&given[place]);
        const auto batch_scores = score_batch(bundle, is_dealt ? workers_graph : graph, batch);
        for (std::size_t row = 0; row < batch.size(); ++row) found[batches[number][row]] = batch_scores[row];
      }
    });
    return found;
  }

  void check(const std::optional<Sound>& sound, const std::vector<Crop>& crops) const {
    if (sound) front_end.check(*sound);
    for (const Crop& crop : crops) front_end.check(crop);
  }

  Bundle bundle;
  Graph graph;
  Graph workers_graph;  // a second copy of the weights, which only a large call loads
  FrontEnd front_end;
  std::size_t threads;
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
  return parts_->score(parts_->screened(ids, audio, visual));
}

std::vector<Scored> Model::score_many(const std::vector<Utterance>& utterances) const {
  const std::vector<Inputs> inputs = parts_->each_screened(utterances);
  const std::vector<float> scores = parts_->scores(inputs);
  std::vector<Scored> scored;
  for (std::size_t place = 0; place < inputs.size(); ++place) scored.push_back({scores[place], inputs[place].readable, utterances[place].words});
  return scored;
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
