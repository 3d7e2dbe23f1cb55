"""Tables in each format, and their columns."""

import pandas as pd
import pytest

from msa_runtime import MsaError, read
from msa_runtime.cli import main as msa_run
from support import WORDS_ONLY, records, refusal, succeeds

FRAME = pd.DataFrame(
    {
        "ID": [7, 8, 9, 10],
        "What they said": ["It’s a “masterpiece”, café and all", 'bad\nand "dull"', None, "100"],
        "Stars": [5, 1, None, 3],
        "=Shop": ["North", "=1+1", "East", "West"],
        "score": ["a", "b", "c", "d"],
    }
)
SAVERS = {
    "utf-8.csv": lambda path: FRAME.to_csv(path, index=False),
    "utf-16.csv": lambda path: FRAME.to_csv(path, index=False, encoding="utf-16"),
    "windows.csv": lambda path: FRAME.to_csv(path, sep=";", encoding="cp1252"),
    "a.tsv": lambda path: FRAME.to_csv(path, sep="\t", index=False),
    "a.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "a.xlsx": lambda path: FRAME.replace("=1+1", "x").to_excel(path, index=False, startrow=2, startcol=1),
    "a.parquet": lambda path: FRAME.astype({"=Shop": "category"}).to_parquet(path),
}
NAMED = ["--column", "text=what they said"]


@pytest.fixture(autouse=True)
def default_bundle(bundle, monkeypatch):
    monkeypatch.setenv("MSA_BUNDLE", str(bundle))


@pytest.mark.parametrize("name", SAVERS)
def test_one_table_gives_the_same_records_in_every_format_and_from_pandas(name, predictor, tmp_path):
    SAVERS[name](path := tmp_path / name)
    found = records(succeeds(msa_run, "predict", path, *NAMED, "--keep", "score", "--format", "jsonl", *WORDS_ONLY))
    expected = predictor.predict(text=FRAME["What they said"], without=["audio", "visual"])
    assert [(record["id"], record["input_score"]) for record in found] == list(
        zip(["7", "8", "9", "10"], "abcd", strict=True)
    )
    assert [record["text"] for record in found] == ["It’s a “masterpiece”, café and all", 'bad and "dull"', "", "100"]
    assert [record["score"] for record in found] == pytest.approx(expected.tolist(), abs=1e-5)
    assert found[2]["sentiment"] == "unknown"
    assert "3, from 1 to 5" in succeeds(msa_run, "inspect", path, *NAMED).stdout
    assert "--column text=NAME" in refusal(msa_run, "inspect", path)


@pytest.mark.parametrize("dtype", [object, "str", "string", "category", "string[pyarrow]"])
def test_a_pandas_column_with_gaps_and_its_own_index(dtype, predictor):
    column = pd.Series(["good", None, "bad", pd.NA], index=[9, 3, 3, 1]).astype(dtype)
    scores = predictor.predict(
        text=column, label=pd.Series([1, None, 2, 3], dtype="Int64"), without=["audio", "visual"]
    )
    assert scores.tolist() == predictor.predict(text=["good", "", "bad", ""], without=["audio", "visual"]).tolist()


def test_kept_columns_come_last_and_stay_text(tmp_path):
    SAVERS["utf-8.csv"](path := tmp_path / "a.csv")
    shown = succeeds(msa_run, "predict", path, *NAMED, "--keep", "=Shop", "--format", "csv", *WORDS_ONLY).stdout
    header, _, second, *_ = shown.splitlines()
    assert header == 'id,text,score,sentiment,"\'=Shop"'
    assert second.endswith(',"\'=1+1"')


def test_a_named_column_must_be_in_one_of_the_inputs(tmp_path):
    SAVERS["utf-8.csv"](first := tmp_path / "a.csv")
    (second := tmp_path / "b.csv").write_text("Utterance,Speaker\ngood,Ann\n")
    found = records(succeeds(msa_run, "predict", first, second, *NAMED, "--format", "jsonl", *WORDS_ONLY))
    assert [(record["file"], record["speaker"]) for record in found[-2:]] == [(str(first), None), (str(second), "Ann")]
    for option in (NAMED, ["--keep", "Shop"]):
        assert "has a column named" in refusal(msa_run, "predict", second, *option, *WORDS_ONLY)
    assert "ROLE=NAME" in refusal(msa_run, "predict", second, "--column", "Review", *WORDS_ONLY)


def test_a_workbook_is_read_from_its_one_sheet_of_text(tmp_path):
    def saved(**sheets):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
            for name, columns in sheets.items():
                pd.DataFrame(columns).to_excel(writer, sheet_name=name, index=False)
        return read(tmp_path / "a.xlsx")

    assert [item.text for item in saved(About={"Made by": ["us"]}, Data={"Review": ["good", 5]})] == ["good", "5"]
    with pytest.raises(MsaError, match="'May' and 'June'"):
        saved(May={"text": ["good"]}, June={"text": ["bad"]})


def test_meld_and_ch_sims_as_published(real_data):
    meld, sims = read(real_data / "meld/dev_sent_emo.csv"), read(real_data / "sims/label.csv")
    second = meld.items[1]
    assert (len(meld), second.id, second.split, second.label) == (1109, "valid-dia0_1", "valid", "negative")
    assert [len(sims.split(name)) for name in ("train", "valid", "test")] == [1368, 456, 457]
    assert (sims.labels().min(), sims.labels().max()) == (-1, 1)
