#include "msa/model.hpp"

#include <onnxruntime_cxx_api.h>

#include <cstdlib>

#include "bundle.hpp"
#include "inputs.hpp"

namespace msa {
namespace {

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

  float score(Inputs given) try {
    if (!given.readable) return 0;
    std::vector<std::int64_t> mask(given.ids.size(), 1);
    std::int64_t shape[] = {1, static_cast<std::int64_t>(mask.size()), 0};
    std::vector<const char*> names{"input_ids", "attention_mask"};
    std::vector<Ort::Value> inputs;
    for (auto* values : {&given.ids, &mask}) {
      inputs.push_back(Ort::Value::CreateTensor(memory, values->data(), values->size(), shape, 2));
    }
    for (auto& [name, values] : given.features) {
      shape[2] = static_cast<std::int64_t>(values.size() / mask.size());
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
  return parts_->score(inputs_for(parts_->bundle, words, audio, visual));
}

float Model::score_tokens(const std::vector<std::int64_t>& ids, const Features& audio, const Features& visual) const {
  return parts_->score(inputs_for(parts_->bundle, ids, audio, visual));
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
  const auto found = parts_->bundle.feature_widths.find(modality);
  return found == parts_->bundle.feature_widths.end() ? 0 : found->second;
}

}  // namespace msa
