// One graph in ONNX Runtime. No other file speaks to it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <variant>
#include <vector>

#include "bundle.hpp"

namespace msa {

// A view of one input.
struct Tensor {
  const char* name;
  std::variant<const float*, const std::int64_t*> values;
  std::vector<std::int64_t> shape;
};

// Workers that shared an arena would keep taking buffers that lie in each other's caches.
enum class Memory { kArena, kHeap };

// It is loaded when it is first needed, once for all threads.
class Graph {
 public:
  Graph(GraphFiles files, int threads, Memory memory = Memory::kArena);
  ~Graph();

  void load() const;
  // The first output, of float or std::uint8_t.
  template <typename Value>
  std::vector<Value> run(const std::vector<Tensor>& inputs) const;

 private:
  struct Session;
  GraphFiles files_;
  int threads_;
  Memory memory_;
  mutable std::mutex loading_;
  mutable std::unique_ptr<Session> session_;
};

}  // namespace msa
