"""ONNX Runtime's own format, which its small builds for phones read."""

import logging
from pathlib import Path

import onnxruntime


def save_ort_format(graph: bytes, path: Path) -> None:
    options = onnxruntime.SessionOptions()
    # The level above this one lays weights out for the exporting machine's processor.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    options.add_session_config_entry("session.save_model_format", "ORT")
    onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def list_operators(graphs: list[Path], operator_list: Path) -> None:
    from onnxruntime.tools.ort_format_model import create_config_from_models  # importing it sets up root logging

    logging.getLogger("ort_format_model.utils").setLevel(logging.WARNING)
    create_config_from_models(graphs, operator_list, enable_type_reduction=False)
    # Its comments hold the model's path on this disk.
    lines = operator_list.read_text().splitlines(keepends=True)
    operator_list.write_text("".join(line for line in lines if not line.startswith("#")))
