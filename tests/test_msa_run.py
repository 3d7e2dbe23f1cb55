import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from msa_runtime.cli import main as msa_run
from msa_runtime.present.tables import table, write_records
from support import WORDS_ONLY, invoke, records, refusal, succeeds


@pytest.fixture(autouse=True)
def default_bundle(bundle, monkeypatch):
    monkeypatch.setenv("MSA_BUNDLE", str(bundle))


def test_predict_gives_records_in_order_and_names_what_it_ran(sample_file, sample, predictor):
    result = succeeds(msa_run, "predict", sample_file, "--split", "test", "--format", "jsonl", "--device", "cpu")
    found, test = records(result), sample.split("test")
    assert list(found[0]) == ["id", "text", "score", "sentiment"]
    assert [(record["id"], record["text"]) for record in found] == [(item.id, item.text) for item in test]
    np.testing.assert_allclose([record["score"] for record in found], predictor.score(test), atol=1e-6)
    assert "trained on synthetic data), model.int8.onnx, on cpu" in result.stderr


def test_eval_gives_one_record_or_the_worst_errors(sample_file):
    (metrics,) = records(succeeds(msa_run, "eval", sample_file, "--format", "jsonl"))
    errors = [
        abs(record["error"])
        for record in records(succeeds(msa_run, "eval", sample_file, "--format", "jsonl", "--worst", 999))
    ]
    assert metrics["n"] == len(errors) == 120
    assert errors == sorted(errors, reverse=True)
    assert metrics["mae"] == pytest.approx(np.mean(errors), abs=1e-5)


def test_standard_input_and_an_empty_file(tmp_path):
    found = records(succeeds(msa_run, "predict", "-", "--format", "jsonl", *WORDS_ONLY, stdin="good\nbad\n"))
    assert [record["text"] for record in found] == ["good", "bad"]
    (tmp_path / "empty.csv").touch()
    assert succeeds(msa_run, "predict", tmp_path / "empty.csv", "--format", "csv").stdout == "id,text,score,sentiment\n"


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(tmp_path):
    lines = 'id,text\n-3g5yACwYnA,=1+1;=2\n@x,"\x1b[31m so, red"\n'
    succeeds(msa_run, "predict", "-", "-o", tmp_path / "out.csv", *WORDS_ONLY, stdin=lines)
    rows = list(csv.reader((tmp_path / "out.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [rows[1][:2], rows[2][0]] == [["'-3g5yACwYnA", "'=1+1;=2"], "'@x"]
    assert all(abs(float(row[2])) < 5 for row in rows[1:])
    assert "\x1b" not in succeeds(msa_run, "predict", "-", *WORDS_ONLY, stdin=lines).stdout


def test_an_output_file_appears_whole_or_not_at_all(tmp_path):
    def failing():
        yield {"id": 1}
        raise KeyboardInterrupt

    (path := tmp_path / "out.jsonl").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_records(failing(), ["id"], "jsonl", path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_a_closed_pipe_ends_quietly(sample_file):
    command = [Path(sys.executable).with_name("msa-run"), "predict", *[sample_file] * 4, "--device", "cpu"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert [line[:6] for line in process.stderr] == ["Bundle"]


def test_output_is_utf_8_whatever_the_locale():
    command = [Path(sys.executable).with_name("msa-run"), "predict", "-", *WORDS_ONLY]
    done = subprocess.run(
        command, input="café 😀".encode(), capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert "café 😀" in done.stdout.decode()


def test_mistakes_get_one_message(sample_file, tmp_path):
    (words := tmp_path / "words.csv").write_text("text\ngood\n")
    np.savez(real := tmp_path / "real.npz", text=["good"], audio=np.zeros((1, 74)), visual=np.zeros((1, 47)))
    assert "DATA=" in refusal(msa_run, "predict", real)
    assert "has no audio" in refusal(msa_run, "predict", words)
    assert "--without audio" in refusal(msa_run, "predict", words)
    assert "does not exist" in refusal(msa_run, "predict", tmp_path / "absent.npz")
    assert "no 'test' split" in refusal(msa_run, "predict", words, "--split", "test")
    assert "no finite label for 0" in refusal(msa_run, "eval", words, *WORDS_ONLY)
    assert "would destroy it" in refusal(msa_run, "predict", words, "-o", words)
    assert "Cannot tell a format" in refusal(msa_run, "predict", words, "-o", tmp_path / "out.xlsx")
    assert "make export" in refusal(msa_run, "predict", sample_file, "--bundle", tmp_path)


def test_non_finite_values_are_counted(tmp_path):
    np.savez(tmp_path / "a.npz", text=["so good"], audio=[[np.nan, -np.inf, *[0] * 11]], visual=np.zeros((1, 11)))
    assert "has 2 audio values that are NaN or infinite" in succeeds(msa_run, "predict", tmp_path / "a.npz").stderr


def test_inspect_a_file(tmp_path):
    np.savez(
        tmp_path / "a.npz",
        id=["a", "a", "b"],
        text=["x", "x y z", "x y"],
        split=["train", "test", "dev"],
        label=[3, -3, 2.9],
        audio=[[np.inf], [1], [2]],
    )
    lines = [" ".join(line.split()) for line in succeeds(msa_run, "inspect", tmp_path / "a.npz").stdout.splitlines()]
    assert lines[2:6] == [
        "splits train 1, valid 1, test 1",
        "words 1 to 3, median 2",
        "audio 1 wide, one row per utterance, 1 non-finite values",
        "ids in two splits a",
    ]
    assert lines[-1] == "+3 2 " + "#" * 40


def test_inspect_a_bundle_checks_every_file(bundle_copy):
    shown = succeeds(msa_run, "inspect", bundle_copy).stdout
    assert all(part in shown for part in ("13 wide (synthetic)", "data_hash", "model.fp16.onnx", "mean drift"))
    (bundle_copy / "reference.json").write_text("")
    assert "reference.json does not match" in refusal(msa_run, "inspect", bundle_copy)


def test_profile_reports_every_section_and_writes_a_trace(tmp_path):
    shown = succeeds(msa_run, "profile", "--device", "cpu", "--seconds", 0, "--trace", tmp_path / "trace.json").stdout
    assert all(part in shown for part in ("p99 ms", "utterances/s", "tokenising", "MatMul", "Best for throughput: --"))
    assert any(event.get("cat") == "Node" for event in json.loads((tmp_path / "trace.json").read_text()))


def test_explain_gives_what_leaving_each_part_out_does(bundle, predictor, sample_file, sample):
    item = sample.split("test").items[-1]
    record = records(succeeds(msa_run, "predict", sample_file, "--split", "test", "--explain", "--format", "jsonl"))[-1]
    shortened = predictor.predict(words=item.words[1:], **{name: rows[1:] for name, rows in item.features.items()})
    voiceless = predictor.predict(words=item.words, **item.features, without=["audio"])
    assert [word for word, _ in record["word_influence"]] == item.words
    assert record["word_influence"][0][1] == pytest.approx(record["score"] - shortened[0], abs=0.01)
    assert record["audio_influence"] == pytest.approx(record["score"] - voiceless[0], abs=0.01)


def test_text_stays_text_in_the_report(tmp_path):
    lines = 'id,text\n<i>,"<script>alert(1)</script> $title ""quoted"""\nempty,\n'
    succeeds(msa_run, "predict", "-", "--report", tmp_path / "page.html", *WORDS_ONLY, stdin=lines)
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("&lt;script&gt;alert(1)", "$title", "&lt;i&gt;"))
    assert not any(part in page for part in ("<script", "<i>", "://"))


@pytest.mark.parametrize("form", ["table", "csv", "jsonl"])
def test_escape_codes_and_half_characters_are_written_out(form, tmp_path):
    record = {"id": "a\x1b[2J\x9b\ud83d", "text": "good \x1b]0;title\x07"}
    (path := tmp_path / os.fsdecode(b"caf\xe9.jsonl")).write_text(json.dumps(record))
    shown = succeeds(msa_run, "predict", path, "--format", form, "--report", tmp_path / "page.html", *WORDS_ONLY).stdout
    assert shown.replace("\n", "").isprintable()
    assert json.loads(shown)["id"] == record["id"] if form == "jsonl" else r"a\x1b[2J\x9b\ud83d" in shown
    assert r"caf\udce9.jsonl" in (tmp_path / "page.html").read_text(encoding="utf-8")
    succeeds(msa_run, "inspect", path, "-o", tmp_path / "a.npz")
    succeeds(msa_run, "inspect", tmp_path / "a.npz")


def test_escape_codes_do_not_reach_the_terminal_through_a_message():
    result = invoke(msa_run, "eval", "-", *WORDS_ONLY, stdin='{"id": "a\\u001b]0;x\\u0007", "text": "good"}')
    assert r"a\x1b]0;x\x07" in result.stderr


def test_no_output_destroys_an_input_or_another_output(sample_file, bundle, tmp_path):
    (tmp_path / "Raw").mkdir()
    for name in ("label.csv", "call.wav", "call.srt"):
        (tmp_path / name).write_text("video_id,clip_id,text\nv,1,good\n")
    (tmp_path / "clips.csv").write_text("file,text,openface\ncall.wav,good,label.csv\n")
    for source, option, output in [
        (tmp_path / "clips.csv", "-o", tmp_path / "label.csv"),
        (tmp_path, "-o", tmp_path / "label.csv"),
        (tmp_path / "call.wav", "--report", tmp_path / "call.srt"),
        (tmp_path / "label.csv", "--report", tmp_path / "call.wav"),
        (sample_file, "--report", bundle / "manifest.json"),
    ]:
        assert "would destroy it" in refusal(msa_run, "predict", source, option, output, *WORDS_ONLY)
    both = tmp_path / "both.txt"
    assert "named for two results" in refusal(msa_run, "predict", sample_file, "-o", both, "--report", both)


@pytest.mark.parametrize("name", ["scores.csv", "scores.jsonl", "scores.txt"])
def test_an_earlier_result_among_the_inputs_is_replaced(name, tmp_path):
    (tmp_path / "Raw").mkdir()
    (tmp_path / "label.csv").write_text("video_id,clip_id,text\nv,1,good\n")
    for _ in range(2):
        succeeds(msa_run, "predict", tmp_path, "-o", tmp_path / name, "--report", tmp_path / "page.html", *WORDS_ONLY)


def test_a_bad_input_is_named_and_spoils_no_other(tmp_path):
    (tmp_path / "good.txt").write_text("good\n")
    (tmp_path / "long.txt").write_text("good " * 200)
    paths = [tmp_path / name for name in ("absent.csv", "good.txt", "long.txt")]
    result = invoke(msa_run, "predict", *paths, "--format", "jsonl", *WORDS_ONLY)
    assert (result.exit_code, [record["file"] for record in records(result)]) == (1, [str(paths[1])])
    assert all(part in result.stderr for part in ("2 files were left out", "absent.csv does not exist", "202 tokens"))


def test_predict_file_gives_the_commands_records(predictor, tmp_path):
    (path := tmp_path / "a.csv").write_text("Said,Shop\nso good,North\n😡,South\n", encoding="utf-8")
    options = ["--column", "text=Said", "--keep", "Shop", "--explain", "--format", "jsonl", "--device", "cpu"]
    found = predictor.predict_file(
        path, without=["audio", "visual"], explain=True, columns={"text": "Said"}, keep="Shop"
    )
    assert json.loads(json.dumps(found)) == records(succeeds(msa_run, "predict", path, *options, *WORDS_ONLY))


def test_a_table_lines_up_under_wide_characters():
    shown = table([{"text": "很好", "score": 1.0}, {"text": "so so", "score": -0.5}], ["text", "score"])
    assert shown.splitlines() == ["text    score", "很好    1.000", "so so  -0.500"]
