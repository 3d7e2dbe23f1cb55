"""From a run to a published bundle."""

import logging
import shutil
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import msgspec
import onnxruntime

from msa_export.device.front_end import write_front_end
from msa_export.graph.mobile import list_operators, save_ort_format
from msa_export.graph.trace import OUTPUT, graph_inputs
from msa_export.precisions import Graphs
from msa_export.publish import OPERATORS, replacing_bundle
from msa_export.verify.examples import EXAMPLES, at_token_limit, example_utterances, reference_vectors
from msa_export.verify.parity import FP32_BOUNDS, REDUCED_BOUNDS, Probes, Verdict, check_graph
from msa_export.verify.saturation import saturating_layers
from msa_export.verify.unusual import unusual_texts
from msa_runtime.bundle import (
    CARD,
    EXAMPLE,
    MANIFEST,
    PRECISIONS,
    REFERENCE,
    TOKENIZER,
    Bundle,
    DeviceFrontEnd,
    Graph,
    Manifest,
    Precision,
    format_version_for,
)
from msa_runtime.data.readers import read_stored
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.engines.cpu import CpuEngine
from msa_runtime.errors import MsaError
from msa_runtime.files import sha256_of
from msa_runtime.scoring.batches import score_with
from msa_runtime.scoring.metrics import sentiment_metrics
from msa_train.run import PARITY, Run
from msa_train.scoring import TorchEngine

log = logging.getLogger(__name__)

Device = Literal["mobile", "web"]

_ON_DEVICE: dict[Device, tuple[Precision, ...]] = {"mobile": ("int8",), "web": ("int8", "fp32")}
_TARGETS: dict[str, Any] = {"fp32": "any", "int8": "cpu", "fp16": "cuda"}


def export(
    run: Run, out: Path, precisions: Collection[Precision] = (), target: Device | None = None, recogniser: bool = False
) -> Bundle:
    """Publish the graphs that keep their bounds. On any failure, a bundle already at `out` stays as it was."""
    if target and set(precisions) - set(held := _ON_DEVICE[target]):
        raise MsaError(f"--target {target} holds the {' or '.join(held)} graph only. Leave --precision out.")
    if recogniser and not target:
        raise MsaError("--recogniser puts the recogniser in a device's folder. Add --target mobile or --target web.")
    precisions, mobile = precisions or (["int8"] if target else PRECISIONS), target == "mobile"
    with replacing_bundle(out) as draft:
        front_end = write_front_end(run.record.inputs, draft, mobile, recogniser) if target else None
        log.info("Tracing %s", run.folder)
        graphs, spec = Graphs(run), run.record.inputs
        held_out, examples = read_stored(run.folder / PARITY), example_utterances(spec)
        encoded = run.encoder.encode(examples)
        corners = [*encoded, at_token_limit(encoded[0], spec)]
        rows = run.encoder.encode(held_out)
        unusual = unusual_texts(run.encoder, rows, "checking")
        probes = Probes(run.encoder, rows, held_out.labels(), run.record.label_scale, corners, unusual)

        fp32, fp32_scores = _checked_fp32(graphs, probes, draft)
        entries = [
            fp32 if precision == "fp32" else _checked_reduced(graphs, precision, probes, fp32_scores, draft, mobile)
            for precision in PRECISIONS
            if precision in precisions
        ]
        if not (kept := [entry for entry in entries if entry]):
            raise MsaError(f"No {' or '.join(precisions)} graph keeps the bounds, so nothing was published. Add fp32.")
        if "fp32" not in precisions:
            (draft / fp32.file).unlink()
        if mobile:
            list_operators(sorted(draft.glob("*.ort")), draft / OPERATORS)

        shutil.copyfile(run.folder / TOKENIZER, draft / TOKENIZER)
        write_npz(examples.with_items(examples.items[:EXAMPLES]), draft / EXAMPLE)
        for name in (EXAMPLE, CARD) if run.record.is_starter else ():
            shutil.copyfile(run.folder / name, draft / name)
        reference = reference_vectors(run.encoder, examples, fp32_scores[len(held_out) :][: len(examples)])
        if front_end and (front_end.voice or front_end.face or front_end.recogniser):
            reference["media"] = _media_reference(run, front_end, kept[0], draft)
        (draft / REFERENCE).write_bytes(msgspec.json.encode(reference))
        manifest = _manifest(run, kept, front_end, draft)
        (draft / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
    return Bundle.open(out)


def _checked_fp32(graphs: Graphs, probes: Probes, draft: Path) -> tuple[Graph, Floats]:
    log.info("Checking the fp32 graph against PyTorch")
    path = draft / "model.fp32.onnx"
    path.write_bytes(graphs.fp32().SerializeToString())
    expected = score_with(TorchEngine(graphs.model), probes.encoder, probes.items)
    verdict = check_graph(path, probes, expected, "PyTorch", FP32_BOUNDS)
    if verdict.misses:
        raise MsaError(f"The fp32 graph does not match PyTorch, so nothing was published: {'; '.join(verdict.misses)}.")
    return _entry(path, "fp32", verdict, probes, []), verdict.scores


def _checked_reduced(
    graphs: Graphs, precision: Precision, probes: Probes, fp32_scores: Floats, draft: Path, mobile: bool
) -> Graph | None:
    log.info("Building and checking the %s graph", precision)
    path = draft / f"model.{precision}.{'ort' if mobile else 'onnx'}"
    for graph, float_layers in graphs.int8() if precision == "int8" else graphs.fp16():
        if mobile:
            save_ort_format(graph.SerializeToString(), path)
        else:
            path.write_bytes(graph.SerializeToString())
        verdict = check_graph(path, probes, fp32_scores, "fp32", REDUCED_BOUNDS)
        misses = verdict.misses + [f"{name} can saturate" for name in saturating_layers(graph)]
        if not misses:
            return _entry(path, precision, verdict, probes, float_layers)
        log.info("  %s; keeping more of it precise", "; ".join(misses))
    log.warning("No %s graph keeps the bounds, so the bundle goes without one", precision)
    path.unlink(missing_ok=True)
    return None


def _entry(path: Path, precision: Precision, verdict: Verdict, probes: Probes, float_layers: list[str]) -> Graph:
    return Graph(
        file=path.name,
        sha256=sha256_of(path),
        bytes=path.stat().st_size,
        precision=precision,
        target="mobile" if path.suffix == ".ort" else _TARGETS[precision],
        parity=verdict.parity,
        metrics=sentiment_metrics(verdict.scores[: len(probes.labels)], probes.labels, probes.label_scale),
        float_layers=float_layers,
    )


def _media_reference(run: Run, front_end: DeviceFrontEnd, graph: Graph, draft: Path) -> dict[str, Any]:
    from msa_export.device.reference import media_reference  # it needs the `media` extra

    def score(items: list[Utterance]) -> Floats:
        encoded = run.encoder.encode(Utterances(items, "the reference sound and faces"))
        return score_with(CpuEngine(draft / graph.file, 1), run.encoder, encoded)

    return media_reference(front_end, draft, score)


def _manifest(run: Run, graphs: list[Graph], front_end: DeviceFrontEnd | None, draft: Path) -> Manifest:
    record = run.record
    others = sorted(set(draft.iterdir()) - {draft / graph.file for graph in graphs})
    exporters = {"onnx": version("onnx"), "onnxscript": version("onnxscript"), "onnxruntime": onnxruntime.__version__}
    return Manifest(
        format_version=format_version_for(record.trained_on, record.inputs),
        model=record.model,
        label_mapping=record.label_mapping,
        divisions=record.divisions,
        label_scale=record.label_scale,
        inputs=record.inputs,
        graph_inputs=graph_inputs(record.inputs),
        graph_output=OUTPUT,
        graphs=graphs,
        front_end=front_end,
        files={path.name: sha256_of(path) for path in others},
        # No paths: they would tell whoever gets the bundle about the disk that it was made on.
        provenance={
            "data": "synthetic" if record.inputs.synthetic else f"see {CARD}" if record.is_starter else "user-supplied",
            "data_hash": record.data_hash,
            "split_method": record.split_method,
            "preset": record.preset,
            "seed": record.settings["seed"],
            "settings": record.settings | {"backbone": record.inputs.text.tokenizer},
            "backbone_licence": record.backbone_licence,
            "libraries": record.libraries | exporters,
        },
    )
