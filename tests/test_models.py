"""Every registered model, from training to prediction; then what is particular to TMMDA."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from scipy.spatial.distance import jensenshannon

from msa_export.export import export
from msa_export.precisions import Graphs
from msa_runtime import Predictor
from msa_train.models.normalise import Track
from msa_train.models.tmmda import jensen_shannon
from msa_train.registry import MODELS
from msa_train.scoring import score_run, tensors
from msa_train.training.fit import fit
from msa_train.training.optimisers import optimisers_for
from support import quick

TRAINING_ONLY = {"misa": {"decode"}, "self-mm": {"project", "heads"}, "mmim": {"predictors", "recover"}}


def train_export_predict(model, data, backbone, folder, **settings):
    run = fit(model, [data], folder / "run", overrides=quick(backbone, epochs=4, **settings))
    history = run.record.outcome.history
    assert history[-1].losses["task"] < history[0].losses["task"]
    bundle = export(run, folder / "bundle")
    assert {graph.precision for graph in bundle.manifest.graphs} >= {
        "fp32",
        "fp16",
        *["int8"] * MODELS[model].reads_text,
    }
    test = data.split("test")
    for without in ([], ["audio"], ["audio", "visual"]):
        expected = score_run(run, test, without)
        exact = Predictor(bundle.folder, device="cpu", precision="fp32").score(test, without=without)
        np.testing.assert_allclose(exact, expected, atol=1e-4, rtol=0)
        assert np.abs(Predictor(bundle.folder).score(test, without=without) - expected).mean() <= 0.03
    return run, bundle


@pytest.mark.parametrize("model", MODELS)
def test_every_model_trains_exports_and_predicts(model, sample, backbone, tmp_path):
    _, bundle = train_export_predict(model, sample, backbone, tmp_path)
    assert list(bundle.manifest.inputs.features) == list(MODELS[model].modalities)
    modules = {
        node.name.split("/")[0].split(".")[0] for node in onnx.load(bundle.folder / "model.fp32.onnx").graph.node
    }
    assert "head" in modules
    assert not modules & TRAINING_ONLY.get(model, set())


@pytest.mark.parametrize(
    ("model", "family", "lacking"), [("tmmda", "roberta", ["visual"]), ("gfmam", "distilbert", ["audio", "visual"])]
)
@pytest.mark.slow
def test_other_backbones_with_fewer_modalities(model, family, lacking, sample, backbones, tmp_path):
    train_export_predict(model, sample.without(lacking), backbones[family], tmp_path, pooling="mean")


def test_the_page_on_adding_a_model_works(sample, backbone, tmp_path, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/adding-a-model.md").read_text()
    namespace = {"__name__": "gated"}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], namespace)
    monkeypatch.setitem(MODELS, "gated", namespace["Gated"])
    run, _ = train_export_predict("gated", sample, backbone, tmp_path)
    assert len(optimisers_for(run.new_model())) == 2


@pytest.fixture(scope="module")
def tmmda_run(sample, backbone, tmp_path_factory):
    return fit(
        "tmmda",
        [sample],
        tmp_path_factory.mktemp("tmmda"),
        overrides=quick(backbone, dropout=0, modality_dropout=0, feature_noise=0),
    )


def inputs_of(run, utterances, length=0):
    return tensors(run.encoder.collate(run.encoder.encode(utterances.with_items(utterances.items[:8])), length=length))


def test_tmmdas_graph_holds_no_discriminator_and_nothing_random(tmmda_run):
    graphs = Graphs(tmmda_run)
    fp32 = graphs.fp32()
    stored = {np.sort(onnx.numpy_helper.to_array(tensor), axis=None).tobytes() for tensor in fp32.graph.initializer}

    def is_stored(module):
        return [np.sort(weight.numpy(), axis=None).tobytes() in stored for weight in module.parameters()]

    assert all(is_stored(graphs.model.generators))
    assert not any(is_stored(graphs.model.discriminators))
    for graph in (fp32, next(graphs.int8())[0]):
        assert not [node.name for node in graph.graph.node if "discriminator" in node.name]
        assert not [
            node.op_type for node in graph.graph.node if re.search("Random|Bernoulli|Multinomial|Dropout", node.op_type)
        ]


def test_generator_and_discriminator_pull_against_each_other(tmmda_run, sample):
    model = tmmda_run.trained_model().train()
    inputs = inputs_of(tmmda_run, sample)

    def losses():
        torch.manual_seed(0)
        return model(inputs, torch.zeros(8))

    def reached_by(term):
        model.zero_grad()
        losses()[term].backward()
        return {name.split(".")[0] for name, weight in model.named_parameters() if weight.grad is not None}

    assert reached_by("discriminator") == {"discriminators"}
    assert "discriminators" not in reached_by("task") | reached_by("jsd") | reached_by("generator")
    before = losses()
    with torch.no_grad():
        for weight in model.generators.parameters():
            weight -= 0.05 * weight.grad
    after = losses()
    assert after["generator"] < before["generator"]
    assert after["discriminator"] > before["discriminator"]


@torch.no_grad()
def test_padding_reaches_none_of_tmmdas_losses(tmmda_run, sample):
    model = tmmda_run.trained_model().train()
    clean = inputs_of(tmmda_run, sample, length=40)
    padding = clean["attention_mask"] == 0
    noisy = {name: values if name == "attention_mask" else values.clone() for name, values in clean.items()}
    noisy["input_ids"][padding], noisy["audio"][padding], noisy["visual"][padding] = 9, 50.0, -50.0
    results = []
    for inputs in (clean, noisy):
        torch.manual_seed(0)
        results.append(model(inputs, torch.ones(8)))
    assert list(results[0]) == ["task", "text", "jsd", "generator", "discriminator"]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("name", "shares"), [("text", [0.4, 0.1, 0.5]), ("visual", [0.2, 0.6, 0.2]), ("audio", [0.6, 0.3, 0.1])]
)
def test_mixup_draws_each_modality_by_its_thresholds(name, shares, tmmda_run):
    model = tmmda_run.new_model()
    model.settings = type(model.settings)(
        rho_lv=0.1, rho_la=0.5, rho_vl=0.2, rho_va=0.8, rho_al=0.6, rho_av=0.7, noise=0
    )
    present = torch.ones(100, 100, dtype=torch.bool)
    raw = {
        key: Track(torch.full((100, 100, 1), float(code)), present)
        for code, key in enumerate(("text", "visual", "audio"))
    }
    torch.manual_seed(0)
    drawn = model.sampled_mixup(raw, name).long().flatten().bincount() / 10_000
    np.testing.assert_allclose(drawn, shares, atol=0.02)


def test_jensen_shannon_equals_scipys():
    first, second = torch.randn(2, 5, 7, generator=torch.Generator().manual_seed(0))
    expected = jensenshannon(first.softmax(-1), second.softmax(-1), axis=-1) ** 2
    np.testing.assert_allclose(jensen_shannon(first, second), expected, atol=1e-6)
