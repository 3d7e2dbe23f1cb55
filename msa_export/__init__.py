"""From a run to a checked ONNX bundle."""

import msa_runtime  # noqa: F401  It turns ONNX Runtime's telemetry off, so it comes before any import of that.
