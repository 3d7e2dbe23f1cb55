import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from msa_runtime import MsaError, Predictor, read
from msa_runtime.data.arrays import from_arrays
from msa_runtime.data.screening import screen_features
from msa_runtime.engines.cores import usable_cores
from msa_runtime.spec import InputSpec
from msa_train.models.normalise import describe_features

WORDS = ["the", "soup", "was", "magnificent"]
AUDIO, VISUAL = (np.random.default_rng(width).normal(size=(4, width)) for width in (13, 11))
ONE = {"words": WORDS, "audio": AUDIO, "visual": VISUAL}


def test_scores_come_in_input_order(predictor, sample):
    test = sample.split("test")
    scores = predictor.score(test)
    assert (scores.dtype, scores.shape) == (np.float32, (120,))
    np.testing.assert_allclose(
        scores, [predictor.predict(words=item.words, **item.features)[0] for item in test], atol=0.01
    )


def test_predict_takes_the_keys_of_the_example_file(predictor, bundle):
    with np.load(bundle / "example.npz") as arrays:
        np.testing.assert_array_equal(predictor.predict(**arrays), predictor.score(read(bundle / "example.npz")))


def test_every_way_to_give_one_utterance_scores_alike(predictor):
    def padded(rows, value):
        return np.pad(rows, [(0, 3), (0, 0)], constant_values=value)[None]

    (encoded,) = predictor.encoder.encode(from_arrays(ONE, "test"))
    tokens = {name: values[0] for name, values in predictor.encoder.collate([encoded]).items()}
    forms = [
        {**ONE, "words": None, "text": " ".join(WORDS)},
        {"text": [" ".join(WORDS).upper()], "audio": padded(AUDIO, 0), "visual": padded(VISUAL, np.nan)},
        {"words": np.array([[*WORDS, "", "", ""]]), "audio": padded(AUDIO, 9), "visual": padded(VISUAL, 9)},
        {"words": [["", "", "", *WORDS]], "audio": np.roll(padded(AUDIO, 9), 3, 1), "visual": [VISUAL.tolist()]},
        {"words": [[*WORDS, "", "", ""]], "audio": np.roll(padded(AUDIO, 0), 3, 1), "visual": padded(VISUAL, 0)},
        {"words": [["", "", "", *WORDS]], "audio": padded(AUDIO, 0), "visual": padded(VISUAL, np.nan)},
        {"text": [" ".join(WORDS)], "audio": np.roll(padded(AUDIO, np.nan), 3, 1), "visual": [VISUAL]},
        {**tokens, "tokenizer": "bert"},
    ]
    assert [predictor.predict(**form).tolist() for form in forms] == [predictor.predict(**ONE).tolist()] * len(forms)


def test_one_row_per_utterance_goes_to_each_word(predictor):
    assert predictor.predict(**ONE | {"audio": AUDIO[0]}) == predictor.predict(**ONE | {"audio": AUDIO[[0] * 4]})


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0])
def test_non_finite_or_all_zero_features_are_missing(value, predictor):
    gone = predictor.predict(**ONE | {"audio": np.full_like(AUDIO, value)})
    assert gone == predictor.predict(**ONE, without=["audio"]) != predictor.predict(**ONE)


def test_a_score_is_always_finite(predictor):
    assert np.isfinite(predictor.predict(**ONE | {"audio": np.sign(AUDIO) * 3e38}, allow_unfamiliar=True))
    assert np.isfinite(predictor.predict(text=["", "\u200b", "😀"], without=["audio", "visual"])).all()
    assert predictor.predict(text=[]).shape == (0,)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"audio": np.zeros((4, 74))}, r"has 74 audio features, but this model was trained on 13 \(synthetic\).*DATA="),
        ({"visual": None}, "has no visual"),
        ({"words": None}, "has no 'words', 'text' or 'input_ids'"),
        ({"audio": AUDIO[:3]}, "has 3 rows for 4 words"),
        ({"audio": np.vstack([AUDIO, AUDIO])}, "has 8 rows for 4 words"),
        ({"audio_set": "covarep"}, "features from covarep"),
        ({"words": ["the soup", "was good"]}, "sentences, not single words"),
        ({"audio": [["loud"]]}, "Cannot read 'audio'"),
        ({"audoi": AUDIO}, "does not take audoi"),
        ({"without": ["text"]}, "Cannot leave out text"),
        ({"words": None, "input_ids": [2, 9, 9, 3]}, "without 'attention_mask' or 'tokenizer'"),
        (
            {"words": None, "input_ids": [2, 9, 9, 3], "attention_mask": [1] * 4, "tokenizer": "gpt2"},
            "tokenised by gpt2",
        ),
        (
            {"words": None, "input_ids": [2, 9, 99999, 3], "attention_mask": [1] * 4, "tokenizer": "bert"},
            "are not from bert",
        ),
    ],
)
def test_bad_input_gets_a_clear_message(change, message, predictor):
    with pytest.raises(MsaError, match=message):
        predictor.predict(**ONE | change)


@pytest.mark.parametrize("distort", [lambda rows: rows * 100, lambda rows: rows + 6, lambda rows: rows / 1000])
def test_features_of_another_kind_are_refused_unless_allowed(distort, predictor, sample):
    other = sample.with_items(
        replace(item, features=item.features | {"audio": distort(item.features["audio"])}) for item in sample
    )
    with pytest.raises(MsaError, match=r"not what this model was trained on.*--allow-unfamiliar"):
        predictor.score(other)
    assert np.isfinite(predictor.score(other, allow_unfamiliar=True)).all()


def test_no_real_utterance_is_unfamiliar_when_alone_but_another_extractors_is(real_data):
    mosi = read(real_data / "mosi/utterances.npz")
    spec = InputSpec(None, {"audio": describe_features(mosi.split("train"), "audio")})
    for item in mosi:
        screen_features(mosi.with_items([item]), spec, (), allow_unfamiliar=False)
        with pytest.raises(MsaError, match="not what this model"):
            screen_features(
                mosi.with_items([replace(item, features={"audio": 100 * item.features["audio"]})]), spec, (), False
            )


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "manifest.json").read_text())
    edit(manifest)
    (folder / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "manifest.json").unlink(), "There is no bundle"),
        (lambda folder: (folder / "manifest.json").write_text('{"format_ver'), "is damaged"),
        (lambda folder: (folder / "manifest.json").write_text('{"format_version": 4}'), "format version 4.*Upgrade"),
        (lambda folder: (folder / "model.int8.onnx").unlink(), "model.int8.onnx is missing"),
        (lambda folder: (folder / "model.int8.onnx").write_bytes(b"cut"), "does not match its hash"),
        (lambda folder: (folder / "tokenizer.json").write_text("{}"), "tokenizer.json does not match"),
        (
            lambda folder: edit_manifest(folder, lambda manifest: manifest.pop("inputs")),
            "missing required field `inputs`",
        ),
        (
            lambda folder: edit_manifest(folder, lambda manifest: manifest["graphs"][0].update(file="../x")),
            "is damaged.*file",
        ),
        (
            lambda folder: edit_manifest(folder, lambda manifest: manifest["files"].update({"/etc/passwd": ""})),
            "is damaged",
        ),
    ],
)
def test_a_damaged_bundle_is_refused(damage, message, bundle_copy):
    damage(bundle_copy)
    with pytest.raises(MsaError, match=message):
        Predictor(bundle_copy, device="cpu")


def test_a_bundle_that_is_replaced_on_disk_changes_no_score(bundle_copy, predictor, sample):
    used, unused = (Predictor(bundle_copy, device="cpu", threads=2) for _ in range(2))
    used.predict(**ONE)
    (bundle_copy / "model.fp32.onnx").replace(bundle_copy / "model.int8.onnx")
    np.testing.assert_array_equal(used.score(sample), predictor.score(sample))
    with pytest.raises(MsaError, match="has changed on disk"):
        unused.predict(**ONE)


def test_one_predictor_serves_many_threads(bundle, sample):
    predictor = Predictor(bundle)
    requests = [sample.with_items(sample.items[start : start + size]) for start in range(30) for size in (1, 150)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(predictor.score, requests))
    for request, scores in zip(requests, together, strict=True):
        np.testing.assert_array_equal(scores, predictor.score(request))


@pytest.mark.parametrize(
    "files",
    [
        {"cpu.max": "100000 100000\n"},
        {"pod/cpu.max": "50000 100000\n", "pod/app/cpu.max": "max 100000\n"},
        {"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"},
    ],
)
def test_a_containers_cpu_limit_is_respected(files, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)), raising=False)
    (tmp_path / "membership").write_text("0::/pod/app\n")
    assert usable_cores(tmp_path, tmp_path / "membership") == 64
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path, tmp_path / "membership") == 1


def test_the_runtime_imports_neither_torch_nor_transformers(bundle):
    script = f"""
import sys
from msa_runtime.cli import main
main(["predict", "{bundle}/example.npz", "--bundle", "{bundle}"], standalone_mode=False)
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
