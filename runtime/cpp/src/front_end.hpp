// From sound and face crops to words and feature rows. The graphs do the work; this checks what goes into them.
#pragma once

#include "graph.hpp"

namespace msa {

class FrontEnd {
 public:
  FrontEnd(const Bundle& bundle, int threads);

  std::vector<float> voice_row(const Sound& sound) const;
  std::vector<float> face_row(const Crop& crop) const;
  std::vector<std::string> recognise(const Sound& sound) const;

  // Each throws unless the model can take this. It may also have no use for it.
  void check(const Sound& sound) const;
  void check(const Crop& crop) const;

 private:
  void check_samples(const Sound& sound) const;
  void require(const std::optional<Graph>& graph, const std::string& modality) const;
  std::vector<float> row_from(const Graph& graph, const Tensor& input, const std::string& modality) const;

  const Bundle& bundle_;
  std::optional<Graph> voice_, face_, recogniser_;
};

}  // namespace msa
