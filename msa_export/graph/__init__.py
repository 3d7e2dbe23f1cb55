"""From a PyTorch model to ONNX operators."""
