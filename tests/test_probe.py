"""Wide features, made up: one direction carries the label, or none does, and each speaker has an offset."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch

from msa_export.export import export
from msa_export.graph.lower import plain_graph
from msa_export.graph.trace import trace_module
from msa_runtime import Predictor
from msa_runtime.data.arrays import from_arrays
from msa_train.data.augment import augmented
from msa_train.models.normalise import Normaliser, describe_features
from msa_train.training.fit import fit
from msa_train.training.probe import fit_probe
from support import quick


def wide(signal, count=400):
    rng = np.random.default_rng(0)
    speakers = np.arange(count) % 20
    labels = rng.uniform(-2, 2, count) + rng.uniform(-1, 1, 20)[speakers]
    rows = rng.normal(size=(count, 3, 300)) + 0.3 * rng.normal(size=(20, 1, 300))[speakers]
    rows += signal * labels[:, None, None] * rng.normal(size=300)
    rows[::7, 1] = np.nan
    arrays = {"text": ["it was there"] * count, "audio": rows, "label": labels, "speaker": speakers.astype(str)}
    return from_arrays(arrays, "made up")


def probed(train):
    normaliser = Normaliser(describe_features(train, "audio"), probe_above=256)
    fit_probe(normaliser, train, "audio")
    rows = torch.tensor(np.array([item.features["audio"] for item in train]))
    return normaliser(rows, torch.ones(len(rows), 3, dtype=torch.bool)).values.mean(1)


def test_a_probe_is_large_only_where_it_carries_over_to_other_speakers():
    assert probed(wide(signal=0.1))[:, 0].std() > 2
    assert probed(wide(signal=0))[:, 0].std() < 0.4


def test_augmented_copies_do_not_make_noise_look_like_signal():
    noise = wide(signal=0, count=200)
    labels = {item.id: item.label for item in noise}
    copies = [replace(item, label=labels[item.id.partition("+")[0]]) for item in augmented(noise, copies=4, seed=0)]
    normaliser = Normaliser(describe_features(noise, "audio"), probe_above=256)
    fit_probe(normaliser, noise, "audio")
    alone, normaliser = normaliser.probe, Normaliser(describe_features(noise, "audio"), probe_above=256)
    fit_probe(normaliser, noise.with_items([*noise, *copies]), "audio")
    torch.testing.assert_close(normaliser.probe, alone)


@pytest.mark.parametrize("count", [1, 2])
def test_a_modality_that_hardly_occurs_gets_a_finite_probe(count):
    assert probed(wide(signal=0.1, count=count)).isfinite().all()


def test_a_bundle_scores_unseen_speakers_from_raw_wide_features(backbone, tmp_path):
    data = wide(signal=0.1)
    seen, unseen = (
        data.with_items(item for item in data if (int(item.speaker) < 16) == side) for side in (True, False)
    )
    run = fit("gfmam", [seen], tmp_path / "run", overrides=quick(backbone, epochs=15))
    scores = Predictor(export(run, tmp_path / "bundle", ["fp32"]).folder).score(unseen)
    assert run.trained_model().widths == {"audio": 2}
    assert np.corrcoef(scores, unseen.labels())[0, 1] > 0.8


@pytest.mark.parametrize("model", ["gfmam", "mag"])
def test_a_shift_learns_to_use_the_voice_at_the_papers_rates(model, backbone, tmp_path):
    """The words are all the same, so without the voice the error is above 1."""
    settings = {"backbone": backbone, "probe_above": 256, "epochs": 15, "mixed_precision": "no"}
    assert fit(model, [wide(signal=0.1)], tmp_path, "paper", settings).record.outcome.valid["mae"] < 0.95


def outputs(normaliser, utterances, offset=0.0):
    rows = torch.tensor(np.array([item.features["audio"] for item in utterances]) + offset, dtype=torch.float32)
    return normaliser(rows, torch.ones(len(rows), 3, dtype=torch.bool)).values.mean(1)[:, 0]


def test_sound_unlike_the_training_data_counts_for_less_and_new_speakers_do_not():
    data = wide(signal=0.1)
    seen, unseen = (data.where((int(item.speaker) < 16) == side for item in data) for side in (True, False))
    plain, wary = (Normaliser(describe_features(seen, "audio"), 256, discount) for discount in (False, True))
    for normaliser in (plain, wary):
        fit_probe(normaliser, seen, "audio")
    microphone = np.random.default_rng(1).normal(size=300)
    assert outputs(wary, unseen).std() > 0.9 * outputs(plain, unseen).std()
    assert outputs(wary, unseen, microphone).abs().mean() < 0.2 * outputs(plain, unseen, microphone).abs().mean()


def test_a_probe_goes_on_to_a_new_corpus_but_not_on_a_handful_of_rows():
    first = wide(signal=0.1)
    other = first.with_items(
        replace(item, features={"audio": item.features["audio"][:, ::-1].copy()}) for item in first
    )
    normaliser = Normaliser(describe_features(first, "audio"), 256, discount_unfamiliar=True)
    fit_probe(normaliser, first, "audio")
    before = normaliser.probe
    fit_probe(normaliser, other.with_items(other.items[:10]), "audio")
    assert normaliser.probe is before
    fit_probe(normaliser, other.with_items(other.items[:300]), "audio")
    for corpus in (first, other):
        held_out = corpus.with_items(corpus.items[300:])
        assert np.corrcoef(outputs(normaliser, held_out), held_out.labels())[0, 1] > 0.7


def test_padding_does_not_change_a_bit_of_the_discount():
    """One int8 rounding can turn on the last bit."""
    normaliser = Normaliser(describe_features(wide(signal=0.1), "audio"), probe_above=256, discount_unfamiliar=True)
    normaliser.probe, normaliser.reach = torch.eye(300, 2), torch.tensor(1.0)
    rows = 2 + torch.randn(20, 70, 300, generator=torch.Generator().manual_seed(0))
    inputs = {"raw": rows, "is_word": torch.arange(70).repeat(20, 1) < 23}
    sequence = torch.export.Dim("sequence")
    free = {name: {1: sequence} for name in inputs}
    graph = plain_graph(trace_module(normaliser, inputs, free, list(inputs), ["values", "present"]))
    session = onnxruntime.InferenceSession(graph.SerializeToString())

    def values(length):
        return session.run(["values"], {name: part[:, :length].numpy() for name, part in inputs.items()})[0][:, :23]

    for length in (24, 32, 70):
        np.testing.assert_array_equal(values(length), values(23))
