"""Running a graph with ONNX Runtime, on CPU cores or on CUDA."""
