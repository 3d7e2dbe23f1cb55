"""`make bench`. docs/speed.md has the method and the results."""

import os

# The peers' processes start ONNX Runtime without our runtime, which would have turned its telemetry off.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
