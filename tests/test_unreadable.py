"""Text that the model cannot read, and Chinese for a model that can."""

import numpy as np
import pytest
import transformers

from msa_export.export import export
from msa_runtime import MsaError, Predictor
from msa_runtime.cli import main as msa_run
from msa_runtime.data.arrays import from_arrays
from msa_runtime.data.words import join_words, split_words
from msa_train.training.fit import fit
from support import WORDS_ONLY, quick, records, refusal, succeeds

NONVERBAL = ["audio", "visual"]
CHINESE = [
    f"{subject}{verdict}" for subject in ("这部电影", "这家酒店", "他的表演") for verdict in ("很好", "很差")
] * 20


def chinese():
    labels, splits = [0.8, -0.8] * 60, ["train"] * 96 + ["valid"] * 24
    return from_arrays({"text": CHINESE, "label": labels, "split": splits}, "chinese")


def test_what_the_model_cannot_read_scores_zero_and_says_so(predictor):
    texts = ["", " \u200b", "😡", "😡!!", "电影太好", "good 😡", "the soup was bad"]
    readable = predictor.can_read(text=texts, without=NONVERBAL)
    assert readable.tolist() == [False] * 5 + [True] * 2
    assert ((predictor.predict(text=texts, without=NONVERBAL) != 0) == readable).all()


def test_a_voice_is_something_to_go_on(predictor):
    rows = np.array([np.ones(13), -np.ones(13), np.ones(13), np.zeros(13), np.full(13, np.nan)])
    given = {"text": ["", "", "😡", "😡", "😡"], "audio": rows, "without": ["visual"]}
    warm, cross, emoji, *voiceless = predictor.predict(**given)
    assert predictor.can_read(**given).tolist() == [True, True, True, False, False]
    assert 0 != emoji == warm != cross
    assert voiceless == [0, 0]


def test_unknown_rows_are_marked_explain_nothing_and_stay_out_of_metrics(bundle):
    def run(command, rows, *options):
        arguments = [command, "-", "--bundle", bundle, "--format", "jsonl", *WORDS_ONLY, *options]
        return records(succeeds(msa_run, *arguments, stdin=f"text,label\ngood,3\nbad,-3\n{rows}"))

    *_, emoji, empty = run("predict", "😡,-3\n,3\n", "--explain")
    assert (emoji["sentiment"], emoji["score"], emoji["word_influence"]) == ("unknown", 0, [["😡", 0]])
    assert (empty["sentiment"], empty["score"]) == ("unknown", 0)
    assert run("eval", "😡,-3\n,3\n") == [run("eval", "")[0] | {"unknown": 2}]


def test_a_file_that_is_mostly_unreadable_is_refused(bundle, backbone, tmp_path):
    predict = ["predict", "-", "--bundle", bundle, *WORDS_ONLY]
    assert "bert-base-chinese" in refusal(msa_run, *predict, stdin="\n".join(CHINESE))
    assert "--column text=NAME" in refusal(msa_run, *predict, stdin="id,text\n" + "1,\n" * 9 + "2,good\n")
    assert succeeds(msa_run, *predict, "--allow-unfamiliar", stdin="\n".join(CHINESE)).stdout.count("unknown") == 120
    with pytest.raises(MsaError, match="--backbone google-bert/bert-base-chinese"):
        fit("text", [chinese()], tmp_path / "run", overrides=quick(backbone))
    assert not (tmp_path / "run").exists()


def test_training_goes_without_the_few_rows_that_it_cannot_read(sample, backbone, tmp_path):
    few = chinese().with_items(chinese().items[92:100])
    for item in few:
        item.label *= 3
    run = fit("text", [sample, few], tmp_path, overrides=quick(backbone))
    assert run.record.outcome.valid["n"] == 96


def test_each_chinese_character_is_a_word():
    text = "我不想 use iPhone15\uff0c好吗"
    assert split_words(text) == ["我", "不", "想", "use", "iPhone15", "\uff0c", "好", "吗"]
    assert [join_words(split_words("我不想 go")), join_words(["我", "不想"])] == ["我不想 go", "我 不想"]


@pytest.mark.parametrize(("text", "count"), [("我不想", 3), ("我 不想", 2), ("我 不想", 3)])
def test_chinese_takes_a_row_for_each_character_or_for_each_run(text, count):
    (item,) = from_arrays({"text": [text], "audio": np.pad(np.ones((1, count, 2)), [(0, 0), (0, 4), (0, 0)])}, "a")
    assert len(item.words) == len(item.features["audio"]) == count


def test_chinese_from_training_to_an_explanation(backbone, tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *sorted(set("".join(CHINESE)))]
    transformers.BertTokenizer({token: index for index, token in enumerate(tokens)}).save_pretrained(tmp_path / "zh")
    config = transformers.AutoConfig.from_pretrained(backbone, vocab_size=len(tokens))
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "zh")
    run = fit("text", [chinese()], tmp_path / "run", overrides=quick(str(tmp_path / "zh"), epochs=15))
    bundle = export(run, tmp_path / "bundle", ["fp32"]).folder

    result = succeeds(
        msa_run, "predict", "-", "--bundle", bundle, "--explain", "--format", "jsonl", stdin="这部电影很差"
    )
    (record,) = records(result)
    influence = dict(record["word_influence"])
    assert (record["text"], record["sentiment"], "".join(influence)) == ("这部电影很差", "negative", "这部电影很差")
    assert min(influence, key=influence.get) == "差"
    assert influence["电"] == pytest.approx(record["score"] - Predictor(bundle).predict(text="这部影很差")[0], abs=1e-3)
    assert run.record.outcome.valid["acc2"] == 100
