#include "msa/model.hpp"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "bundle.hpp"

namespace msa {
namespace {

constexpr std::ptrdiff_t kNoRow = -1;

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

std::vector<float> rows_per_token(const Tokens& tokens, const Features& given, const std::string& name, std::size_t width) {
  std::vector<float> spread(tokens.ids.size() * width, std::numeric_limits<float>::quiet_NaN());
  if (given.left_out) return spread;
  if (given.width == 0 || (given.rows && !given.values)) {
    throw Error("No " + name + " was given, but this model reads " + std::to_string(width) + " " + name +
                " features. Give them, or mark them as left out.");
  }
  if (given.width != width) {
    throw Error(name + " has " + std::to_string(given.width) + " features, but this model was trained on " +
                std::to_string(width) + ". Give the features that it was trained on, or mark them as left out.");
  }
  if (given.rows != 1 && given.rows != tokens.row_count) {
    throw Error(name + " has " + std::to_string(given.rows) + " rows for " + std::to_string(tokens.row_count) + " " +
                tokens.unit + ". Give one row for each, or one row for them all.");
  }
  for (std::size_t token = 0; token < tokens.rows.size(); ++token) {
    if (tokens.rows[token] == kNoRow) continue;
    const auto row = given.rows == 1 ? 0 : static_cast<std::size_t>(tokens.rows[token]);
    std::copy_n(given.values + row * width, width, spread.data() + token * width);
  }
  return spread;
}

// Left alone, ONNX Runtime stores a device id when it starts, and uploads events. A user's own choice stands.
Ort::Env quiet_environment() {
  static const bool turned_off = [] {
    if (std::getenv("ORT_DISABLE_TELEMETRY")) return false;
#ifdef _WIN32
    _putenv_s("ORT_DISABLE_TELEMETRY", "1");
#else
    setenv("ORT_DISABLE_TELEMETRY", "1", 0);
#endif
    return true;
  }();
  Ort::Env environment{ORT_LOGGING_LEVEL_ERROR, "msa"};
  if (turned_off) environment.DisableTelemetryEvents();  // the app may have started ONNX Runtime already
  return environment;
}

Ort::Session open_session(const Ort::Env& environment, Bundle& bundle, int threads) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  options.DisableMemPattern();                                  // it keeps a plan for every length that it has seen
  options.AddConfigEntry("session.force_spinning_stop", "1");  // idle threads must not drain a battery
  const std::string graph = std::move(bundle.graph);            // the session makes its own copy
  return Ort::Session(environment, graph.data(), graph.size(), options);
}

}  // namespace

struct Model::Parts {
  Parts(const std::string& folder, const Options& options)
      : bundle(folder, options.precision), session(open_session(environment, bundle, options.threads)) {}

  float score(Tokens tokens, const Features& audio, const Features& visual) try {
    if (tokens.ids.size() > bundle.token_limit) {
      throw Error("The utterance has " + std::to_string(tokens.ids.size()) + " tokens, but the backbone reads at most " +
                  std::to_string(bundle.token_limit) + ". Cut it into shorter utterances.");
    }
    std::vector<std::int64_t> mask(tokens.ids.size(), 1);
    std::int64_t shape[] = {1, static_cast<std::int64_t>(mask.size()), 0};
    std::vector<const char*> names{"input_ids", "attention_mask"};
    std::vector<Ort::Value> inputs;
    for (auto* values : {&tokens.ids, &mask}) {
      inputs.push_back(Ort::Value::CreateTensor(memory, values->data(), values->size(), shape, 2));
    }
    std::vector<std::vector<float>> features;
    for (const auto& [name, width] : bundle.feature_widths) {
      auto& values = features.emplace_back(rows_per_token(tokens, name == "audio" ? audio : visual, name, width));
      shape[2] = static_cast<std::int64_t>(width);
      names.push_back(name.c_str());
      inputs.push_back(Ort::Value::CreateTensor(memory, values.data(), values.size(), shape, 3));
    }
    const char* output = "score";
    return *session.Run(Ort::RunOptions{nullptr}, names.data(), inputs.data(), inputs.size(), &output, 1)[0].GetTensorData<float>();
  } catch (const Ort::Exception& error) {
    throw Error(std::string("ONNX Runtime could not run the graph: ") + error.what());
  }

  Bundle bundle;
  Ort::Env environment = quiet_environment();
  Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::Session session;
};

Model::Model(const std::string& bundle_folder, const Options& options) try {
  // With an older library than its headers, ONNX Runtime's C++ wrapper would follow a null pointer.
  if (!OrtGetApiBase()->GetApi(ORT_API_VERSION)) throw Error("The ONNX Runtime library is older than the one built against.");
  if (options.threads < 0) throw Error("threads must not be negative.");
  parts_ = std::make_unique<Parts>(bundle_folder, options);
} catch (const Ort::Exception& error) {
  throw Error("ONNX Runtime cannot load the graph in " + bundle_folder + ": " + error.what());
}

Model::~Model() = default;

float Model::score(const std::vector<std::string>& words, const Features& audio, const Features& visual) const {
  return parts_->score(tokens_of(parts_->bundle, words), audio, visual);
}

float Model::score_tokens(const std::vector<std::int64_t>& ids, const Features& audio, const Features& visual) const {
  const Bundle& bundle = parts_->bundle;
  const bool known = std::all_of(ids.begin(), ids.end(), [&](auto id) { return 0 <= id && id < bundle.vocabulary_size; });
  if (!known || ids.size() < 2 || ids.front() != bundle.start_id || ids.back() != bundle.end_id) {
    throw Error("The token ids are not from " + bundle.tokenizer_name + ": they must start with " +
                std::to_string(bundle.start_id) + ", end with " + std::to_string(bundle.end_id) + ", and lie from 0 to " +
                std::to_string(bundle.vocabulary_size - 1) + ".");
  }
  Tokens tokens{ids, std::vector<std::ptrdiff_t>(ids.size()), ids.size(), "tokens"};
  std::iota(tokens.rows.begin(), tokens.rows.end(), 0);
  return parts_->score(std::move(tokens), audio, visual);
}

std::vector<std::int64_t> Model::tokenize(const std::vector<std::string>& words) const {
  return tokens_of(parts_->bundle, words).ids;
}

std::size_t Model::feature_width(const std::string& modality) const {
  const auto found = parts_->bundle.feature_widths.find(modality);
  return found == parts_->bundle.feature_widths.end() ? 0 : found->second;
}

}  // namespace msa
