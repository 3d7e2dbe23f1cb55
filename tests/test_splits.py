"""A held-out figure must be one."""

import json
import random
import shutil
from contextlib import nullcontext, suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from msa_export.export import export
from msa_runtime import MsaError, Utterance, Utterances, read
from msa_runtime.cli import main as msa_run
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.splits import divide, for_evaluation
from msa_runtime.spec import TrainedOn
from msa_train.cli import main as msa_train
from msa_train.data.splits import training_splits
from msa_train.studies.runner import run_study
from msa_train.training.fit import fit
from support import quick, records, succeeds

LONG = "this is a sentence that nobody would say twice by chance"


def clips(name="v{0}[{1}]", speaker=None, groups=20):
    items = [
        Utterance(
            name.format(group, clip, 5 * group + clip),
            [f"g{group}", f"c{clip}"],
            label=clip - 2.0,
            speaker=speaker and speaker.format(group),
        )
        for group in range(groups)
        for clip in range(5)
    ]
    return Utterances(items, "test")


def trained_on(splits):
    return TrainedOn([], 3.0, None, splits.method, splits.divisions, "")


def texts(utterances):
    return {item.text for item in utterances}


def changed(data, name, **values):
    return data.with_items(replace(item, **values) if item.id == name else item for item in data)


@pytest.mark.parametrize(
    ("name", "speaker", "unit"),
    [
        ("v{0}[{1}]", None, "video"),
        ("v{0}$_${1}", None, "video"),
        ("-v_{0}_{1}", None, "video"),
        ("{2}", "s{0}", "speaker"),
    ],
)
def test_data_without_splits_is_divided_by_video_or_speaker(name, speaker, unit):
    splits = training_splits([clips(name, speaker)])
    groups = [{item.words[0] for item in part} for part in (splits.train, splits.valid, splits.test)]
    assert splits.method == f"valid and test held out by {unit}"
    assert [len(group) for group in groups] == [14, 3, 3]
    assert len(set.union(*groups)) == 20


@given(
    st.sampled_from([("v{0}[{1}]", None), ("{2}", "s{0}"), ("{2}", None), ("v{0}_{1}", "s{0}")]),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_no_training_row_is_held_out_however_the_file_is_reordered_or_thinned(kind, has_second_file, seed):
    rng, data = random.Random(seed), clips(*kind)
    for item in rng.sample(data.items, 8):
        item.speaker = None
    other = data.with_items(Utterance(str(n), [f"other{n}"], label=n % 5 - 2.0) for n in range(50))
    splits = training_splits([data, other] if has_second_file else [data])
    gone = f"g{rng.randrange(20)}"
    kept = [item for item in rng.sample(data.items, 90) if item.words[0] != gone]
    renumbered = [replace(item, id=str(n)) if item.id.isdigit() else item for n, item in enumerate(kept)]
    changed_files = [data.with_items(renumbered), data.with_items([*renumbered, *other])][: 1 + has_second_file]
    for file in changed_files:
        with suppress(MsaError) if has_second_file else nullcontext():  # few rows fall in two test parts
            evaluated = for_evaluation(file, None, trained_on(splits))
            assert texts(evaluated) <= texts(splits.test)
            assert has_second_file or len(evaluated) >= len(texts(splits.test) & texts(kept)) - 8


def test_each_of_two_files_is_known_in_any_order_but_not_once_it_has_lost_its_ids():
    first = clips()
    second = first.with_items(Utterance(str(n), [f"other{n}"], label=n % 5 - 2.0) for n in range(50))
    splits = training_splits([first, second])
    for file in (first, second):
        evaluated = for_evaluation(file.with_items(file.items[::-1]), None, trained_on(splits))
        assert texts(evaluated) == texts(splits.test) & texts(file)
    with pytest.raises(MsaError, match="divided by video"):
        for_evaluation(clips("{2}"), None, trained_on(splits))


@pytest.mark.parametrize("name", ["video{0}x", "{0}"])
def test_an_id_that_rows_share_holds_them_together(name):
    splits = training_splits([clips(name)])
    assert [len({item.id for item in part}) for part in (splits.train, splits.valid, splits.test)] == [14, 3, 3]
    assert len(splits.train) == 70


def test_other_texts_under_the_same_ids_are_no_overlap_where_we_divide_or_numbers_start_again(sample):
    first = clips("R{2}")
    second = first.with_items(replace(item, words=["other", *item.words]) for item in first)
    assert len(training_splits([first, second]).train) == 140
    parts = (sample.split(name) for name in ("train", "valid", "test"))
    restarting = sample.with_items(replace(item, id=str(n)) for part in parts for n, item in enumerate(part))
    restarting = restarting.where(
        item.split == "train" or item.text != sample.items[int(item.id)].text for item in restarting
    )
    assert len(training_splits([restarting]).train) == 384


def test_the_division_does_not_depend_on_the_order_of_the_rows():
    data = clips("{2}")
    forward, backward = (divide([file]) for file in (data, data.with_items(data.items[::-1])))
    assert forward.divisions == backward.divisions
    assert forward.files[0].items == backward.files[0].items[::-1]


def test_a_sentence_that_many_say_does_not_hold_them_together():
    items = [Utterance(f"take{n}", ["kids" if n < 16 else f"other{n}"], label=n % 3 - 1.0) for n in range(20)]
    splits = training_splits([Utterances(items, "test")])
    assert (len(splits.train), len(splits.valid), len(splits.test)) == (14, 3, 3)


def test_a_blank_speaker_leaves_speakers_and_videos_whole():
    data = clips(speaker="s{0}")
    splits = training_splits(
        [data.with_items(replace(item, speaker=None) if "[3]" in item.id else item for item in data)]
    )
    assert splits.method.endswith("by speaker")
    assert sum(len({item.words[0] for item in part}) for part in (splits.train, splits.valid, splits.test)) == 20


def test_a_file_that_lacks_what_training_was_divided_by_is_not_called_held_out():
    trained = trained_on(training_splits([clips("{2}", "s{0}")]))
    with pytest.raises(MsaError, match=r"divided by speaker.*--split all"):
        for_evaluation(clips("{2}"), None, trained)
    assert len(for_evaluation(clips("{2}"), "all", trained)) == 100


def test_eval_gives_the_rows_that_training_held_out_and_the_bundle_names_none(sample, backbone, tmp_path):
    unsplit = sample.with_items(replace(item, split=None) for item in sample)
    run = fit("text", [unsplit], tmp_path / "run", overrides=quick(backbone))
    bundle = export(run, tmp_path / "bundle", ["fp32"]).folder
    write_npz(unsplit.with_items(unsplit.items[::-1]), data := tmp_path / "reversed.npz")
    splits = training_splits([unsplit])
    for command in ([msa_train, "eval", run.folder, "--data", data], [msa_run, "eval", data, "--bundle", bundle]):
        found = {record["id"] for record in records(succeeds(*command, "--format", "jsonl", "--worst", 999))}
        assert found == {item.id for item in splits.test}
        assert 90 <= len(found) < 100
        assert found.isdisjoint(item.id for item in read(run.folder / "calibration.npz"))
    manifest = json.loads((bundle / "manifest.json").read_text())
    assert manifest["format_version"] == 2  # version 1's eval would divide the file in another way
    assert [sorted(division) for division in manifest["divisions"]] == [
        ["file_hash", "test_below", "unit", "valid_below"]
    ]


def test_a_file_of_validation_rows_is_evaluated_unasked_and_one_of_training_rows_is_not(sample):
    trained = trained_on(training_splits([sample]))
    assert len(for_evaluation(sample.split("valid"), None, trained)) == 96
    with pytest.raises(MsaError, match="no 'test' split"):
        for_evaluation(sample.split("train"), None, trained)


def test_a_study_validates_on_what_its_runs_did(sample, backbone, tmp_path):
    files = [sample.with_items(sample.items[200::4]), sample.with_items(sample.items[:100])]
    table = run_study("inference", files, tmp_path, seeds=1, overrides=quick(backbone))
    assert "valid split (24 utterances)" in table


@pytest.mark.parametrize(("name", "side"), [("synthetic-599", "test"), ("synthetic-400", "validation")])
def test_an_id_on_two_sides_stops_training(name, side, sample):
    leaked = changed(sample, name, id="synthetic-3")
    for files in ([leaked], [leaked.split(name) for name in ("train", "valid", "test")]):
        with pytest.raises(MsaError, match=f"synthetic-3 is in both the training and the {side} split"):
            training_splits(files)


def test_the_same_features_under_two_ids_stop_training(sample):
    first = sample.items[0]
    with pytest.raises(MsaError, match=r"synthetic-0 \(as synthetic-599\) is in both"):
        training_splits([changed(sample, "synthetic-599", words=first.words, features=first.features)])


def test_the_same_recording_under_two_names_stops_training(sample, tmp_path):
    (tmp_path / "a.wav").write_bytes(b"sound")
    data = changed(sample, "synthetic-0", files={"file": tmp_path / "a.wav"})
    data = changed(data, "synthetic-599", files={"file": shutil.copy(tmp_path / "a.wav", tmp_path / "b.wav")})
    with pytest.raises(MsaError, match="is in both"):
        training_splits([data])


def test_with_no_ids_a_long_text_on_two_sides_is_overlap_and_a_short_one_is_not(tmp_path):
    def saved(text):
        (tmp_path / "a.csv").write_text(f"text,label,split\n{text},2,train\nbad,-2,train\n{text.upper()},2,valid\n")
        return read(tmp_path / "a.csv")

    assert len(training_splits([saved("yeah")]).train) == 2
    with pytest.raises(MsaError, match="is in both"):
        training_splits([saved(LONG)])


def test_overlap_that_our_own_division_makes_is_left_out_of_training():
    data = clips("{2}", "s{0}")
    splits = training_splits(
        [data.with_items(replace(item, words=[LONG]) if item.label == 2 else item for item in data)]
    )
    assert (LONG in texts(splits.train), LONG in texts(splits.test), len(splits.train)) == (False, True, 14 * 4)


def test_the_real_files_have_no_overlap(real_data):
    names = [
        "mosi/utterances.npz",
        "mosei/label.csv",
        "meld/train_sent_emo.csv",
        "meld/dev_sent_emo.csv",
        "text/sst.csv",
    ]
    files = [read(real_data / name) for name in names]
    splits = training_splits(files)
    assert (splits.method, splits.label_scale) == ("as given", 3)
    assert len(splits.train) + len(splits.valid) + len(splits.test) == sum(map(len, files))
    assert np.unique(training_splits(files[2:4]).valid.labels()).tolist() == [-2, 0, 2]
