"""What labels mean, in training, evaluation and conversion."""

import json
import re

import numpy as np
import pytest

from msa_export.export import export
from msa_runtime import MsaError, read
from msa_runtime.cli import main as msa_run
from msa_runtime.data.arrays import from_arrays
from msa_runtime.data.labels import LabelMapping, for_model, for_training
from msa_runtime.spec import TrainedOn
from msa_train.cli import main as msa_train
from msa_train.run import Run
from support import WORDS_ONLY, as_options, quick, records, refusal, succeeds

STARS, CENTRED, UNIT = [1, 2, 3, 4, 5], [-3, -1.5, 0, 1.5, 3], [-1, -0.5, 0, 0.5, 1]


def labelled(labels):
    return from_arrays(
        {"text": ["so so"] * len(labels), "label": labels, "id": [f"r{n}" for n in range(len(labels))]}, "a"
    )


def trained(*files, option=None):
    found = for_training([labelled(labels) for labels in files], option and LabelMapping.parse(option))
    return [file.labels().tolist() for file in found.files], found.scale


def evaluated(labels, scale=3, remembered=None, option=None):
    model = TrainedOn([], scale, remembered, "", [], "")
    return for_model(labelled(labels), model, option and LabelMapping.parse(option)).labels().tolist()


@pytest.mark.parametrize(
    ("labels", "option", "scores", "scale"),
    [
        (CENTRED, None, CENTRED, 3),
        (UNIT, None, UNIT, 1),
        ([-5, -2, 0, 4], None, [-5, -2, 0, 4], 5),
        (["Positive", " NEUTRAL", "negative"], None, [2, 0, -2], 3),
        (["positive", "neutral"], "0=neutral,1=positive,2=negative", [2, 0], 3),
        (STARS, "1..5", CENTRED, 3),
        (STARS, "5..1", CENTRED[::-1], 3),
        ([0, 1, 2], "0=neutral,1=Positive,2=negative", [0, 2, -2], 3),
        ([-1, 0, 1], "-1=negative,0=neutral,1=positive", [-2, 0, 2], 3),
        ([True, False], "true=positive,false=negative", [2, -2], 3),
        (["Awful", "meh", "great"], "awful=-3, meh=neutral, great=2.5", [-3, 0, 2.5], 3),
        (np.float32([0.2, 0.8]), "0.2..0.8", [-3, 3], 3),
        (UNIT, "-1..1", CENTRED, 3),
        (CENTRED, "1..5", CENTRED, 3),
        ([1, 2], "-3..3", [1, 2], 3),
    ],
)
def test_labels_become_scores(labels, option, scores, scale):
    (found,), found_scale = trained(labels, option=option)
    assert (found, found_scale) == (pytest.approx(scores, abs=1e-6), scale)


@pytest.mark.parametrize("labels", [STARS, [0, 1, 2], [0, 1], [0, 0.3, 0.9, 1], [-4, -3, -1, 0], [10, 55, 70, 100]])
def test_labels_on_one_side_are_refused_with_options_that_work(labels):
    with pytest.raises(MsaError, match="Say what they mean") as refused:
        trained(labels)
    option = re.search(r"--labels (\S+)", str(refused.value))[1]
    (scores,), _ = trained(labels, option=option)
    assert min(scores) < 0 < max(scores)


@pytest.mark.parametrize(
    ("labels", "option", "message"),
    [
        ([*CENTRED, -99], None, r"utterance r5 has a label unlike the rest \(-99\)"),
        ([*CENTRED, 99, -99], None, "utterances r5, r6 have"),
        ([*CENTRED, "n/a"], None, "utterance r5 has"),
        ([*[0, 1] * 40, -1], None, "utterance r80 has"),
        ([*STARS, -9, -8], None, "utterances r5, r6 have"),
        ([*CENTRED, -99, -98, -97], None, "utterances r5, r6, r7 have"),
        ([*STARS, -1], None, "utterance r5 has"),
        ([*STARS, -99], "1..5", "utterance r5 has"),
        ([*STARS, 7], "1..5", r"utterance r5 has a label that does not fit --labels 1\.\.5"),
        ([*[0, 1, 2] * 10, -1], "0=neutral,1=positive,2=negative", "utterance r30 has"),
        ([*["positive", "negative"] * 15, "postive"], None, "utterance r30 has"),
        (["good", "bad", "neutral"], None, r"--labels 'good=\?,bad=\?,neutral=neutral'"),
    ],
)
def test_an_odd_label_is_refused_by_id(labels, option, message):
    with pytest.raises(MsaError, match=message):
        trained(labels, option=option)


@pytest.mark.parametrize(
    "option", ["1-5", "3..3", "a..b", "1..inf", "0=bad", "0=neutral,0=positive", "1=7", "=neutral"]
)
def test_a_mapping_that_cannot_be_read_is_refused(option):
    with pytest.raises(MsaError, match="Cannot read --labels"):
        LabelMapping.parse(option)


def test_a_mapping_applies_only_to_the_files_that_it_is_meant_for():
    assert trained(STARS, CENTRED, option="1..5") == ([CENTRED, CENTRED], 3)
    assert trained([-2, 1], CENTRED) == ([[-2, 1], CENTRED], 3)
    assert trained(UNIT, CENTRED, option="-1..1") == ([CENTRED, CENTRED], 3)
    assert trained([-5, 0, 5], CENTRED, option="-5..5") == ([[-3, 0, 3], CENTRED], 3)
    for odd, option in ((UNIT, r"-1\.\.1"), ([-10, -6, 7], r"-10\.\.10")):
        with pytest.raises(MsaError, match=f"cannot train together.*--labels {option}"):
            trained(CENTRED, odd)


def test_evaluation_puts_labels_on_the_models_scale_or_asks():
    assert evaluated(STARS, remembered="1..5") == evaluated(CENTRED, remembered="1..5") == CENTRED
    assert evaluated(UNIT, remembered="-1..1") == evaluated(UNIT, option="-1..1") == CENTRED
    assert evaluated(UNIT, option="-3..3") == evaluated(UNIT, scale=1) == UNIT
    assert evaluated(STARS, scale=1, option="1..5") == evaluated(CENTRED, scale=1, option="-3..3") == UNIT
    for labels, scale, remembered in ((UNIT, 3, None), (UNIT, 3, "-5..5"), (CENTRED, 1, None)):
        with pytest.raises(MsaError, match="Say which scale"):
            evaluated(labels, scale, remembered)


@pytest.mark.parametrize(("labels", "scale"), [([-1, 0, 1], 2), ([-1, 0, 1], 5), ([0, 0.5, 0.7, 1], 1), ([0, 1, 2], 2)])
def test_the_advice_for_labels_that_are_scores_already_leaves_them_as_they_are(labels, scale):
    with pytest.raises(MsaError) as refused:
        evaluated(labels, scale)
    option = re.search(r"--labels (\S+) if they are", str(refused.value))[1]
    assert evaluated(labels, scale, option=option) == pytest.approx(labels, abs=1e-6)


def test_two_wide_scales_are_not_one():
    with pytest.raises(MsaError, match="cannot train together"):
        trained([-5, -3, 4], [-100, -70, 80])


def test_stars_train_the_model_that_centred_labels_do_and_the_bundle_remembers(sample, backbone, tmp_path):
    def fitted(name, label_of, *options):
        rows = [f"{item.id},{item.text},{label_of(item.label)},{item.split}" for item in sample]
        (data := tmp_path / f"{name}.csv").write_text("\n".join(["id,text,label,split", *rows]))
        arguments = ["fit", "--model", "text", "--data", data, "--out", tmp_path / name, *as_options(quick(backbone))]
        if options:
            assert "--labels 1..7" in refusal(msa_train, *arguments)
        succeeds(msa_train, *arguments, *options)
        bundle = export(Run.open(tmp_path / name), tmp_path / f"{name}-bundle", ["fp32"]).folder
        version = json.loads((bundle / "manifest.json").read_text())["format_version"]
        return version, records(succeeds(msa_run, "eval", data, "--bundle", bundle, "--format", "jsonl"))[0]

    stars, centred = fitted("stars", lambda label: label + 4, "--labels", "1..7"), fitted("centred", float)
    assert (stars[0], centred[0]) == (2, 1)
    assert stars[1] == pytest.approx(centred[1], abs=1e-4)


def test_inspect_converts_labels(tmp_path):
    (tmp_path / "a.csv").write_text("Review,Points\ndull,1\nfine,3\nsuperb,5\n")
    succeeds(
        msa_run, "inspect", tmp_path / "a.csv", "--column", "label=Points", "--labels", "1..5", "-o", tmp_path / "a.npz"
    )
    assert read(tmp_path / "a.npz").labels().tolist() == [-3, 0, 3]
    (tmp_path / "b.csv").write_text("text,label\ndull,Bad\nsuperb,good\n")
    assert "bad 1, good 1" in succeeds(msa_run, "inspect", tmp_path / "b.csv", "-o", tmp_path / "b.npz").stdout
    assert [item.label for item in read(tmp_path / "b.npz")] == ["bad", "good"]


def test_predict_never_stumbles_on_a_label(bundle):
    labels = ["great", -99, [1, 2], {"a": 1}, None, True, "1e999", [["x"]], 10**400]
    lines = "".join(json.dumps({"text": "good", "label": label, "labels": 1}) + "\n" for label in labels)
    for content in (lines, lines.replace('"labels"', '"other"')):
        result = succeeds(msa_run, "predict", "-", "--bundle", bundle, "--format", "jsonl", *WORDS_ONLY, stdin=content)
        assert len(records(result)) == len(labels)
