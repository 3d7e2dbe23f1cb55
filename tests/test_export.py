import json
import shutil
from dataclasses import replace
from pathlib import Path

import jsonschema
import msgspec
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file

from msa_export.cli import main as msa_export
from msa_export.export import export
from msa_export.graph.builder import Builder
from msa_export.graph.fp16 import SAFE_PEAK, activation_peaks, fp16_graph
from msa_export.graph.lower import plain_graph, tuned_model
from msa_export.graph.tables import Int4Table
from msa_export.graph.trace import trace_module
from msa_export.int8.calibrate import InputStatistics
from msa_export.int8.group import Group
from msa_export.int8.rounding import can_saturate, column_steps, round_weights
from msa_export.precisions import Graphs
from msa_export.verify.parity import REDUCED_BOUNDS, Probes, check_graph
from msa_export.verify.saturation import saturating_layers
from msa_export.verify.unusual import unusual_texts
from msa_runtime import MsaError, Predictor, read
from msa_runtime.bundle import Bundle, manifest_schema
from msa_runtime.engines.cpu import CpuEngine
from msa_runtime.engines.session import open_session
from msa_runtime.scoring.batches import score_with
from msa_train.backbones.word_table import on_grid
from msa_train.layers import Attention
from msa_train.run import WEIGHTS, Run
from support import refusal, succeeds


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def computed(op, result):
    graph = onnx.helper.make_graph(op.nodes, "part", [], [onnx.ValueInfoProto(name=result)], op.constants)
    return open_session(tuned_model(graph).SerializeToString(), 1).run(None, {})[0]


@pytest.fixture(scope="module")
def graphs(run):
    return Graphs(run)


@pytest.fixture
def traced(graphs, monkeypatch):
    """Exports in this test reuse one trace."""
    monkeypatch.setattr("msa_export.export.Graphs", lambda _: graphs)


def broken(graph, name_part):
    tensor = max(
        (tensor for tensor in graph.graph.initializer if name_part in tensor.name),
        key=lambda tensor: len(tensor.raw_data),
    )
    tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor)[::-1].copy(), tensor.name))
    return graph


def test_int8_keeps_its_promises_on_real_data(real_bundle, aligned):
    exact = Predictor(real_bundle, device="cpu", precision="fp32").score(aligned)
    predictor = Predictor(real_bundle, device="cpu")
    scores = predictor.score(aligned)
    drift = np.abs(scores - exact)[[item.split != "train" for item in aligned]]
    assert predictor.graph.precision == "int8"
    assert predictor.graph.bytes < 25e6
    assert 0 < drift.mean() <= 0.03
    assert np.quantile(drift, 0.99) <= 0.15
    for options in ({"batch_size": 1}, {"batch_size": 229}, {"threads": 1}):
        assert np.abs(Predictor(real_bundle, device="cpu", **options).score(aligned) - scores).max() <= 0.01


def test_raw_features_score_as_their_z_scores_do(real_bundle, aligned):
    raw = aligned.with_items(
        replace(item, features={name: 7 * rows + 20 for name, rows in item.features.items()}) for item in aligned
    )
    predictor = Predictor(real_bundle, device="cpu", precision="fp32")
    np.testing.assert_allclose(predictor.score(raw), predictor.score(aligned), atol=2e-3)


def test_a_broken_weight_is_refused_and_the_previous_bundle_stays(run, bundle_copy, traced, monkeypatch):
    before, fp32 = contents(bundle_copy), Graphs.fp32
    monkeypatch.setattr(Graphs, "fp32", lambda self: broken(fp32(self), "layers.0.expand"))
    assert "does not match PyTorch" in refusal(msa_export, run.folder, "--out", bundle_copy)
    assert contents(bundle_copy) == before
    assert list(bundle_copy.parent.iterdir()) == [bundle_copy]


def test_an_interrupted_export_leaves_the_previous_bundle(run, bundle_copy, traced, monkeypatch):
    def interrupt(self):
        raise KeyboardInterrupt

    before = contents(bundle_copy)
    monkeypatch.setattr(Graphs, "int8", interrupt)
    with pytest.raises(KeyboardInterrupt):
        export(run, bundle_copy)
    assert contents(bundle_copy) == before


def test_an_int8_graph_that_misses_is_tightened_or_left_out(run, graphs, tmp_path, traced, monkeypatch):
    bad = (broken(next(graphs.int8())[0], "layers.0.expand"), [])
    careful = list(graphs.int8())[-1]
    monkeypatch.setattr(Graphs, "int8", lambda self: iter([bad, careful]))
    tightened = export(run, tmp_path / "tightened", ["int8"])
    assert (tightened.folder / "model.int8.onnx").read_bytes() == careful[0].SerializeToString()
    assert tightened.manifest.graphs[0].float_layers == careful[1]
    assert tightened.manifest.graphs[0].parity.mean < 0.004

    monkeypatch.setattr(Graphs, "int8", lambda self: iter([bad]))
    result = succeeds(msa_export, run.folder, "--out", tmp_path / "left", "--precision", "int8", "--precision", "fp32")
    assert "No int8 graph keeps the bounds" in result.stderr
    assert [path.name for path in (tmp_path / "left").glob("*.onnx")] == ["model.fp32.onnx"]


def test_export_deletes_no_one_elses_files(run, bundle_copy):
    (bundle_copy / "notes.txt").write_text("mine")
    with pytest.raises(MsaError, match=r"notes\.txt"):
        export(run, bundle_copy)


def test_the_fp32_graph_is_standard_and_old_enough(bundle):
    graph = onnx.load(bundle / "model.fp32.onnx")
    onnx.checker.check_model(graph, full_check=True)
    assert [(opset.domain, opset.version) for opset in graph.opset_import] == [("", 20)]
    assert graph.ir_version == 10
    assert [axis.dim_param for axis in graph.graph.input[0].type.tensor_type.shape.dim] == ["batch", "sequence"]


def test_onnx_runtime_leaves_the_int8_graph_as_tuned(bundle, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimised.onnx"), 3
    onnxruntime.InferenceSession(bundle / "model.int8.onnx", options, providers=["CPUExecutionProvider"])
    operators = [node.op_type for node in onnx.load(tmp_path / "optimised.onnx").graph.node]
    assert operators.count("Attention") == 2
    assert "MatMulIntegerToFloat" in operators
    assert not {"SkipLayerNormalization", "DynamicQuantizeLinear", "DynamicQuantizeMatMul"} & set(operators)


@pytest.mark.parametrize("precision", ["int8", "fp16", "fp32"])
def test_reference_vectors_replay_under_default_options(precision, bundle):
    reference = json.loads((bundle / "reference.json").read_text())
    session = onnxruntime.InferenceSession(bundle / f"model.{precision}.onnx", providers=["CPUExecutionProvider"])
    drifts = []
    for case in reference["cases"]:
        ids = np.array([case["input_ids"]])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        for name, width in (("audio", 13), ("visual", 11)):
            rows = np.array(case.get(name, [[None] * width] * len(case["words"])), np.float32).reshape(-1, width)
            # Whatever stands at the special tokens is ignored.
            inputs[name] = np.pad(rows.repeat(case["pieces_per_word"], 0), [(1, 1), (0, 0)], constant_values=1e30)[None]
        drifts.append(abs(session.run(None, inputs)[0][0] - case["score"]))
    assert np.mean(drifts) <= reference["tolerance"][precision]["mean"]
    assert max(drifts) <= reference["tolerance"][precision]["worst"]


def test_a_bundle_holds_no_data_and_no_paths(real_bundle, real_data, aligned, bundle, backbone):
    assert not {item.text for item in read(real_bundle / "example.npz")} & {item.text for item in aligned}
    for folder in (real_bundle, bundle):
        for name, content in contents(folder).items():
            for private in (str(real_data), backbone, "site-packages", "msa_train/", aligned.items[0].id):
                assert private.encode() not in content, name
    assert Bundle.open(bundle).manifest.provenance["data"] == "synthetic"
    assert Bundle.open(real_bundle).manifest.provenance["backbone_licence"] == "apache-2.0"


def test_a_mobile_bundle_scores_as_the_int8_graph_does(run, predictor, sample, tmp_path, traced):
    succeeds(msa_export, run.folder, "--out", tmp_path / "mobile", "--target", "mobile")
    assert [path.name for path in (tmp_path / "mobile").glob("model.*")] == ["model.int8.ort"]
    assert "MatMulIntegerToFloat" in (tmp_path / "mobile/required_operators.config").read_text()
    moved = shutil.move(tmp_path / "mobile", tmp_path / "elsewhere")
    np.testing.assert_allclose(Predictor(moved).score(sample), predictor.score(sample), atol=0.01)


@given(st.integers(0, 1000), st.integers(1, 150))
def test_rounded_weights_never_saturate(seed, inputs):
    generator = torch.Generator().manual_seed(seed)
    weights = torch.randn(inputs, 5, generator=generator) + seed % 3
    rows = torch.randn(200, 4, generator=generator) @ torch.randn(4, inputs, generator=generator)
    levels, _ = round_weights(weights, rows.T @ rows / 200, torch.randn(3, 5, generator=generator))
    pairs = np.pad(levels.numpy().astype(int), [(0, inputs % 2), (0, 0)]).reshape(-1, 2, 5)
    for activations in ([255, 255], [255, 0], [0, 255]):
        assert np.abs(np.array(activations) @ pairs).max() <= 32767


def test_making_up_for_errors_beats_plain_rounding():
    torch.manual_seed(0)
    weights, rows = torch.randn(200, 30), torch.randn(2000, 20) @ torch.randn(20, 200)
    levels, steps = round_weights(weights, rows.T @ rows / len(rows), torch.eye(30))
    plain = (weights / column_steps(weights)).round()
    assert (rows @ (levels * steps - weights)).std() < 0.6 * (rows @ (plain * steps - weights)).std()


def test_rounding_cancels_errors_along_the_gradients():
    torch.manual_seed(0)
    weights, gradients = torch.randn(100, 200), torch.randn(64, 4) @ torch.randn(4, 200)

    def error_in_scores(known_gradients):
        levels, steps = round_weights(weights, torch.eye(100), known_gradients)
        return ((levels * steps - weights) @ gradients.T).std()

    assert error_in_scores(gradients) < 0.6 * error_in_scores(torch.eye(200))


def test_each_coding_errs_as_predicted_and_the_dearer_ones_less():
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(64, 48).requires_grad_(False), torch.randn(500, 64)
    rows[:, :2] *= 30  # as in RoBERTa
    seen = InputStatistics.around(rows.mean(0))
    seen.add(rows)
    group, errors = Group({"layer": layer}, seen, torch.randn(100, 48)), []
    for coding in group.codings.all:
        form, op = group.forms(coding)["layer"], Builder()
        found = computed(op, form.emit(op, op("Identity", rows.numpy()), 2))
        factors = 1 if coding.smoothing is None else coding.smoothing
        predicted = (rows + coding.error(rows)) * factors @ (form.weights * form.steps) + form.bias
        if coding.loud is not None:
            predicted += rows[:, coding.loud] @ form.loud_weights
        # A value that lies between two levels may fall either way.
        assert np.median(np.abs(found - predicted.numpy())) < 1e-4
        assert not can_saturate(form.weights.numpy())
        errors.append((found - layer(rows).numpy()).std())
    uniform, smoothed, _, with_loud, _, two_bytes = errors
    assert uniform > 1.5 * smoothed > 3 * with_loud > 4 * two_bytes


def test_unusual_texts_are_checked_on_other_draws_than_calibrated(run, sample, bundle):
    rows = run.encoder.encode(sample.split("valid"))
    checking, calibrating = (unusual_texts(run.encoder, rows, use) for use in ("checking", "calibrating"))
    assert set(checking) == {"numbers", "repeated words", "other languages", "long texts"}
    assert all([x.token_ids for x in checking[kind]] != [x.token_ids for x in calibrating[kind]] for kind in checking)

    probes = Probes(run.encoder, rows, sample.split("valid").labels(), 3.0, rows[:2], checking)
    graph = bundle / "model.int8.onnx"
    expected = score_with(CpuEngine(graph, 1), run.encoder, probes.items)
    expected[probes.made_up["numbers"]] += 0.04
    misses = check_graph(graph, probes, expected, "itself", REDUCED_BOUNDS).misses
    assert misses == ["mean drift on numbers is 0.04, above 0.03"]


def test_a_table_on_the_grid_is_stored_exactly():
    torch.manual_seed(0)
    table = torch.randn(50, 384) * torch.linspace(0, 2, 50)[:, None]
    rounded, ids = on_grid(table), np.arange(50).reshape(5, 10)
    assert (rounded - table).norm() < 0.115 * table.norm()
    assert max(len(row.unique()) for row in rounded) <= 16
    op = Builder()
    found = computed(op, Int4Table.of(rounded).emit(op, op("Identity", ids), 2))
    np.testing.assert_array_equal(found, rounded.numpy()[ids])


@pytest.mark.slow
def test_four_bit_words_make_a_smaller_graph_within_the_bounds(run, bundle, tmp_path):
    record = msgspec.structs.replace(run.record, settings=run.record.settings | {"word_bits": 4})
    compact = Run(shutil.copytree(run.folder, tmp_path / "run"), record)
    weights = load_file(run.folder / WEIGHTS)
    table = weights["backbone.words.weight"] = on_grid(weights["backbone.words.weight"])
    save_file(weights, compact.folder / WEIGHTS)
    (graph,) = export(compact, tmp_path / "bundle", ["int8"], "mobile").manifest.graphs
    small, usual = next(Graphs(compact).int8())[0].ByteSize(), (bundle / "model.int8.onnx").stat().st_size
    assert graph.float_layers == []
    assert usual - small > table.numel() / 2 + 2 * weights["backbone.positions"].numel()


def test_the_saturation_check_reads_the_graphs_weights(graphs):
    assert can_saturate(np.array([[65], [64]], np.int8))
    assert not can_saturate(np.array([[127], [-128]], np.int8))
    graph = next(graphs.int8())[0]
    assert saturating_layers(graph) == []
    product = next(node for node in graph.graph.node if node.op_type == "MatMulIntegerToFloat")
    weights = next(tensor for tensor in graph.graph.initializer if tensor.name == product.input[1])
    weights.raw_data = bytes([100]) * len(weights.raw_data)
    assert saturating_layers(graph) == [product.name]


def test_no_fp16_tensor_comes_near_overflow(run, graphs, sample):
    inputs = run.encoder.collate(run.encoder.encode(sample.split("test")))
    wild = inputs | {"audio": inputs["audio"] * 1e12}
    half = fp16_graph(graphs.fp32(), activation_peaks(graphs.fp32(), [inputs]))
    names = [name for node in half.graph.node for name in node.output]
    half.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != "score")
    halves = [
        values for values in open_session(half.SerializeToString(), 1).run(None, wild) if values.dtype == np.float16
    ]
    assert len(halves) > 50
    assert max(np.abs(values).max() for values in halves) < SAFE_PEAK


@torch.no_grad()
def test_attention_with_no_mask_has_a_plain_graph():
    torch.manual_seed(0)
    layer, inputs = Attention(8, 2), {"queries": torch.randn(2, 3, 8), "context": torch.randn(2, 5, 8)}
    graph = plain_graph(trace_module(layer, inputs, dict.fromkeys(inputs), list(inputs), ["attended"]))
    (attended,) = open_session(graph.SerializeToString(), 1).run(None, {name: x.numpy() for name, x in inputs.items()})
    np.testing.assert_allclose(attended, layer(**inputs), atol=1e-5)


def test_the_published_schema_is_the_manifests(bundle):
    schema = json.loads((Path(__file__).parents[1] / "docs/manifest.schema.json").read_text())
    assert schema == manifest_schema(), "run: make schema"
    manifest = json.loads((bundle / "manifest.json").read_text())
    jsonschema.validate(manifest, schema)
    manifest["graphs"][0]["file"] = "../elsewhere"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(manifest, schema)
