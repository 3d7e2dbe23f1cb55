"""The starter, as a newcomer meets it: exported with no data, and scored through msa-run."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from msa_export.cli import main as msa_export
from msa_export.publish import replacing_bundle
from msa_runtime import MsaError, Predictor, read
from msa_runtime.cli import main as msa_run
from msa_runtime.data.labels import for_conversion
from msa_train.cli import main as msa_train
from msa_train.run import Run
from msa_train.scoring import score_run
from msa_train.starter.packing import packed_change, with_change
from msa_train.starter.stored import FILES, STARTER_MODELS, starter_run
from starter import texts
from starter.measure import wrong_ones
from support import records, refusal, succeeds


@pytest.fixture(autouse=True)
def at_home(starter_home, monkeypatch):
    monkeypatch.chdir(starter_home)
    monkeypatch.setenv("XDG_CACHE_HOME", str(starter_home / "cache"))
    monkeypatch.delenv("MSA_BUNDLE", raising=False)


def predicted(*arguments):
    return records(succeeds(msa_run, "predict", *arguments, "--format", "jsonl"))


def everyday():
    return for_conversion(read(texts.EVERYDAY), None)


def test_make_export_gives_the_starter_with_its_card_and_fetches_no_front_end():
    assert Path("bundles/latest").resolve().name == "gfmam-starter"
    assert Path("bundles/latest/README.md").read_bytes() == (FILES / "README.md").read_bytes()
    assert not Path("front-end").exists()
    warm, flat, cross = predicted("features.npz")
    assert warm["score"] > 1 and abs(flat["score"]) < 0.5 and cross["score"] < -1
    assert warm["modalities"] == ["text", "audio", "visual"]


@pytest.mark.parametrize("form", [str, texts.as_spoken])
def test_everyday_sentences_come_out_right_typed_or_spoken(form):
    sentences = everyday()
    scores = Predictor().predict(text=[form(item.text) for item in sentences])
    assert len(wrong_ones(list(scores), sentences)) <= len(sentences) / 5


def test_no_everyday_sentence_is_among_the_taught_ones():
    taught = {texts.as_spoken(item.text, apostrophes=False) for item in read(texts.SENTENCES)}
    assert taught.isdisjoint(texts.as_spoken(item.text, apostrophes=False) for item in everyday())


def test_telling_words_outweigh_the_voice_and_face():
    warm, _, cross = example = read("features.npz")
    filthy, lovely = ["the", "room", "was", "filthy"], ["what", "a", "lovely", "evening"]
    scores = Predictor().score(example.with_items([replace(warm, words=filthy), replace(cross, words=lovely)]))
    assert scores[0] < -1 < 1 < scores[1]


def test_a_row_for_each_word_is_averaged():
    example = read("features.npz")
    warm, _, cross = (item.features["audio"] for item in example)
    rows = [np.concatenate([warm, cross]), (warm + cross) / 2]
    items = [replace(example.items[0], words=["on", "tuesday"], features={"audio": each}) for each in rows]
    by_word, averaged = Predictor(precision="fp32").score(example.with_items(items))
    assert by_word == pytest.approx(averaged, abs=1e-4)


def test_the_fields_features_are_refused_with_the_way_forward():
    np.savez("covarep.npz", text=["fine"], audio=np.ones((1, 74)), visual=np.ones((1, 47)))
    assert "--without audio --without visual" in refusal(msa_run, "predict", "covarep.npz")
    assert predicted("covarep.npz", "--without", "audio", "--without", "visual")[0]["modalities"] == ["text"]


def test_tmmda_has_a_starter_on_the_same_backbone():
    sentences, run = everyday(), starter_run("tmmda")
    assert len(wrong_ones(list(score_run(run, sentences)), sentences)) <= len(sentences) / 5
    warm, flat, cross = score_run(run, read(run.folder / "example.npz"))
    assert warm > flat + 0.5 > cross + 1
    assert "only of gfmam and tmmda" in refusal(msa_export, "starter", "--model", "mult")


def test_the_stored_files_are_within_eight_megabytes():
    assert {path.stem for path in FILES.glob("*.safetensors")} == {"backbone", *STARTER_MODELS}
    assert sum(path.stat().st_size for path in FILES.iterdir()) <= 8e6


@pytest.mark.slow
def test_from_starter_learns_a_users_own_sense_of_a_word():
    things = [
        "door",
        "cable",
        "lid",
        "seat",
        "strap",
        "lens",
        "hinge",
        "case",
        "frame",
        "wheel",
        "pump",
        "valve",
        "clip",
        "dial",
        "knob",
        "base",
    ]
    with Path("own.csv").open("w", newline="") as file:
        rows = [(f"the {thing} is {word}", label) for thing in things for word, label in (("amber", -2), ("teal", 2))]
        csv.writer(file).writerows([("text", "label"), *rows])
    succeeds(msa_train, "fit", "--from", "starter", "--data", "own.csv", "--out", "own")
    unseen = everyday()
    unseen = unseen.with_items(
        replace(unseen.items[0], words=text.split()) for text in ("the pin is amber", "the pin is teal", "it was awful")
    )
    amber, teal, awful = score_run(Run.open(Path("own")), unseen)
    assert amber < -0.5 < 0.5 < teal and awful < -1
    assert not Run.open(Path("own")).record.is_starter


def test_export_replaces_its_own_card_but_not_one_that_the_user_wrote(tmp_path):
    for name in ("manifest.json", "README.md"):
        shutil.copy(Path("bundles/latest", name), tmp_path / name)
    card = (tmp_path / "README.md").read_text()
    (tmp_path / "README.md").write_text(card + "My notes")
    with pytest.raises(MsaError, match=r"README\.md"), replacing_bundle(tmp_path):
        pass
    (tmp_path / "README.md").write_text(card)
    with replacing_bundle(tmp_path):
        pass
    assert not any(tmp_path.iterdir())


def test_other_weights_under_the_backbones_name_are_refused(tmp_path):
    files = shutil.copytree(FILES, tmp_path / "files")
    save_file(load_file(FILES / "backbone.safetensors"), files / "backbone.safetensors", {"published": "other"})
    with pytest.raises(MsaError, match="not those that the starter was made from"):
        starter_run("gfmam", files)


def test_a_packed_change_keeps_nearly_all_of_it():
    torch.manual_seed(0)
    published = {"matrix": torch.randn(50, 37), "bias": torch.randn(50)}
    trained = {name: value + 0.01 * torch.randn_like(value) for name, value in published.items()}
    trained["matrix"][3] = published["matrix"][3]
    restored = with_change(published, packed_change(trained, published))
    for name, value in trained.items():
        assert (restored[name] - value).norm() < 0.22 * (published[name] - value).norm()
    assert restored["matrix"][3].equal(published["matrix"][3])


def test_real_talk_is_not_moved_by_its_voices_and_an_angry_clip_is(real_data, front_end):
    call = predicted(real_data / "conversations/call.flac", "--explain")
    assert np.mean([abs(record["audio_influence"]) for record in call]) <= 0.35
    assert np.mean([record["score"] for record in call]) > -0.1
    happy, neutral, angry = (
        predicted(real_data / f"clips/1001_DFA_{emotion}_XX.flv")[0]["score"] for emotion in ("HAP", "NEU", "ANG")
    )
    assert happy > neutral > angry and angry < 0
