#include "graph.hpp"

#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <functional>
#include <numeric>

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

Ort::Session open_session(const Ort::Env& environment, const GraphFiles& files, int threads, Memory memory) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  if (memory == Memory::kHeap) options.DisableCpuMemArena();
  options.DisableMemPattern();                                 // it keeps a plan for every length that it has seen
  options.AddConfigEntry("session.force_spinning_stop", "1");  // idle threads must not drain a battery
  if (files.weights) {
    files.weights->checked_path();
    return Ort::Session(environment, files.graph.checked_path().c_str(), options);
  }
  const std::string graph = files.graph.read();  // the session makes its own copy
  return Ort::Session(environment, graph.data(), graph.size(), options);
}

Ort::Value value_of(const Tensor& tensor, const Ort::MemoryInfo& memory) {
  const auto count = static_cast<std::size_t>(std::accumulate(tensor.shape.begin(), tensor.shape.end(), std::int64_t{1}, std::multiplies{}));
  const auto viewed = [&](const auto* values) {
    // ONNX Runtime asks for a pointer that it could write through, but leaves inputs alone.
    auto* writable = const_cast<std::decay_t<decltype(*values)>*>(values);
    return Ort::Value::CreateTensor(memory, writable, count, tensor.shape.data(), tensor.shape.size());
  };
  return std::visit(viewed, tensor.values);
}

}  // namespace

struct Graph::Session {
  Session(const GraphFiles& files, int threads, Memory kind) : session(open_session(environment, files, threads, kind)) {}

  Ort::Env environment = quiet_environment();
  Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  Ort::Session session;
  Ort::AllocatedStringPtr output = session.GetOutputNameAllocated(0, Ort::AllocatorWithDefaultOptions{});
};

Graph::Graph(GraphFiles files, int threads, Memory memory) : files_(std::move(files)), threads_(threads), memory_(memory) {
  // With an older library than its headers, ONNX Runtime's C++ wrapper would follow a null pointer.
  if (!OrtGetApiBase()->GetApi(ORT_API_VERSION)) throw Error("The ONNX Runtime library is older than the one built against.");
  if (threads < 0) throw Error("threads must not be negative.");
}

Graph::~Graph() = default;

void Graph::load() const try {
  const std::lock_guard lock(loading_);
  if (!session_) session_ = std::make_unique<Session>(files_, threads_, memory_);
} catch (const Ort::Exception& error) {
  throw Error("ONNX Runtime cannot load " + files_.graph.name + " in " + files_.graph.folder + ": " + error.what());
}

template <typename Value>
std::vector<Value> Graph::run(const std::vector<Tensor>& inputs) const try {
  load();
  std::vector<const char*> names;
  std::vector<Ort::Value> values;
  for (const Tensor& input : inputs) {
    names.push_back(input.name);
    values.push_back(value_of(input, session_->memory));
  }
  const char* name = session_->output.get();
  const auto outputs = session_->session.Run(Ort::RunOptions{nullptr}, names.data(), values.data(), values.size(), &name, 1);
  const auto output = outputs[0].GetTensorTypeAndShapeInfo();
  if (output.GetElementType() != Ort::TypeToTensorType<Value>::type) {
    throw damaged(files_.graph.folder, files_.graph.name + " gives the wrong type of output");
  }
  const Value* first = outputs[0].template GetTensorData<Value>();
  return std::vector<Value>(first, first + output.GetElementCount());
} catch (const Ort::Exception& error) {
  throw Error("ONNX Runtime could not run " + files_.graph.name + ": " + error.what());
}

template std::vector<float> Graph::run(const std::vector<Tensor>&) const;
template std::vector<std::uint8_t> Graph::run(const std::vector<Tensor>&) const;

}  // namespace msa
