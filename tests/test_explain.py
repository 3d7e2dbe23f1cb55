"""Exact explanations of short utterances, and estimated ones of long utterances."""

import numpy as np
import pytest

from msa_runtime import Utterance, Utterances
from msa_runtime.cli import main as msa_run
from msa_runtime.scoring.explain import explanation_of
from support import records, succeeds

WEIGHTS = {"superb": 2.0, "dull": -1.0, "好": 1.5}


def explained(item):
    """By a model that adds up its words' weights and its rows. Also the number of words that it had to read."""
    lengths = []

    def score(utterances, without):
        lengths.extend(len(each.text.split()) for each in utterances)
        said = [sum(each.text.count(word) * weight for word, weight in WEIGHTS.items()) for each in utterances]
        heard = [sum(rows.sum() for rows in each.features.values()) for each in utterances]
        return np.add(said, heard, dtype=np.float32)

    utterances = Utterances([item], "test")
    return explanation_of(score, utterances, score(utterances, ()), np.array([True]), []), sum(lengths)


@pytest.mark.parametrize("count", [64, 65, 400])
def test_the_strong_words_and_rows_are_found_at_any_length(count):
    words, rows = ["so"] * count, np.zeros((count, 1), np.float32)
    words[3], words[-1], rows[40] = "dull", "superb", 0.5
    explanation, words_read = explained(Utterance("long", words, {"audio": rows}))
    moves = {place: move for place, (_, move) in enumerate(explanation.words[0]) if move}
    assert moves == {3: -1, 40: 0.5, count - 1: 2}
    assert explanation.estimated == (set() if count == 64 else {0})
    assert words_read <= {64: 64 * 64, 65: 64 * 64, 400: 400 * 400 / 10}[count]


def test_the_words_that_are_not_measured_are_scaled_to_those_that_are():
    explanation, _ = explained(Utterance("long", ["so", "so", "dull", "so"] * 50))
    assert [move for _, move in explanation.words[0]] == pytest.approx([0, 0, -1, 0] * 50)


def test_a_long_run_of_chinese_is_explained_by_character():
    explanation, _ = explained(Utterance("long", ["电影" * 40 + "好" + "看" * 9]))
    assert len(explanation.words[0]) == 90
    assert [pair for pair in explanation.words[0] if pair[1]] == [("好", 1.5)]


def test_the_command_says_which_rows_are_estimated(bundle, predictor, sample, tmp_path):
    words = [word for item in sample for word in item.words if len(word) <= 6][:80]
    (tmp_path / "texts.csv").write_text(f'id,text\nshort,so good\nlong,"{" ".join(words)}"\n')
    options = ["--bundle", bundle, "--without", "audio", "--without", "visual", "--format", "jsonl"]
    done = succeeds(msa_run, "predict", tmp_path / "texts.csv", "--explain", "--report", tmp_path / "a.html", *options)
    short, long = records(done)
    assert (short["exact_influence"], long["exact_influence"]) == (True, False)
    assert "is an estimate. That applies to the ids long" in done.stderr
    assert "are estimates" in (tmp_path / "a.html").read_text(encoding="utf-8")

    moves = np.array([move for _, move in long["word_influence"]])
    strongest = int(np.abs(moves).argmax())
    (shortened,) = predictor.predict(words=words[:strongest] + words[strongest + 1 :], without=["audio", "visual"])
    assert moves[strongest] == pytest.approx(long["score"] - shortened, abs=0.01)
