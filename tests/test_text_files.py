import pytest

from msa_runtime import MsaError, read

EXPECTED = [("-3g5_10", "Très bon, 😀", 1.5, "train"), ("128059_2", 'a "so-so" film', -0.25, "valid")]
CLEAN = """video_id,clip_id,text,label,annotation,mode
-3g5,10,"Très bon, 😀",1.5,P,train
128059,2,"a ""so-so"" film",-0.25,N,valid
"""
SAVED = {
    "clean.csv": CLEAN,
    "windows.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "totals.csv": CLEAN.replace(",10,", ",10.0,") + "Total,,,1.25,,\n",
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "titled.csv": "Text, labelled by us,,,\n\n" + CLEAN.replace("train\n", "train\n,,,,,\n\n") + "\n\n",
    "german.csv": "sep=;\nVideo ID; Clip ID; TEXT; Label; Mode\n"
    '\'-3g5;10;Très bon, 😀;+1,5;Train\n128059;2;"a ""so-so"" film";−0,25;dev\n',
    "script.tsv": 'id\ttext\tlabel\tsplit\n-3g5_10\tTrès bon, 😀\t1.5\ttrain\n128059_2\ta "so-so" film\t-0.25\tval\n',
    "excel.txt": "id\ttext\tlabel\tsplit\n-3g5_10\tTrès bon, 😀\t1.5\ttrain\n"
    '128059_2\t"a ""so-so"" film"\t-0.25\tval\n',
    "lines.jsonl": '{"ID": "-3g5_10", "text": "Très bon, 😀", "label": 1.5, "split": "train"}\n\n'
    '{"id": "128059_2", "words": ["a", "\\"so-so\\"", "film"], "label": "-0.25", "mode": "valid"}',
}


def read_saved(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read(folder / name)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(name, tmp_path):
    assert [
        (item.id, item.text, item.label, item.split) for item in read_saved(tmp_path, name, SAVED[name])
    ] == EXPECTED


def test_plain_text_is_numbered_by_line_and_has_no_header(tmp_path):
    data = read_saved(tmp_path, "a.txt", 'text\n\nwell, "fine"\u2028then\n')
    assert [(item.id, item.text) for item in data] == [("1", "text"), ("3", 'well, "fine" then')]


def test_quotes_and_commas_in_files_that_never_quote(tmp_path):
    assert [item.text for item in read_saved(tmp_path, "a.tsv", 'text\tlabel\n"Great" he said\t1\n')] == [
        '"Great" he said'
    ]
    assert [item.text for item in read_saved(tmp_path, "a.csv", "text\nwell, fine\n")] == ["well, fine"]


def test_json_lines_can_carry_features(tmp_path):
    data = read_saved(tmp_path, "a.jsonl", '{"text": "so good", "audio": [[1, null], [3, NaN]]}\n{"text": "bad"}')
    assert (data.widths, data.items[0].features["audio"][:, 0].tolist(), data.items[1].features) == (
        {"audio": 2},
        [1, 3],
        {},
    )


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", ""), ("a.csv", "id,text\n"), ("a.jsonl", "\n"), ("a.txt", "\ufeff")]
)
def test_an_empty_file_has_no_utterances(name, content, tmp_path):
    assert len(read_saved(tmp_path, name, content)) == 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text\n很好".encode("gbk"), "is not UTF-8"),
        ("a.csv", "text\nok".encode("utf-16-le"), "not UTF-8"),
        ("a.csv", "good,1\n", "no header with a 'text' column"),
        ("a.csv", "text,label\nwell, fine,1\n", "Line 2 .* has 3 cells, but its header has 2"),
        ("a.csv", "text,label\nfine,1,5\n", "Line 2 .* has 3 cells"),
        ("a.csv", 'text,label\n"open,1\nnext,2\n', "row at line 2"),
        ("a.csv", "id,text,notes\n1,I liked it, but not much\n", "line 2 .* may go on past the ','"),
        ("a.csv", "text,label\nwell, fine\n", "line 2 .* may go on"),
        ("a.csv", "id,text,label\n1,a line\nand its end,2\n", "Line 2 .* has 2 cells"),
        ("a.csv", "great,2\nreview,1\nawful,-2\n", "Line 2 .* looks like a header, but line 1"),
        ("a.txt", "I loved it\ntext,label\nawful,bad\n", "Line 2 .* looks like a table's header"),
        ("a.tsv", 'text\n"Great\nso so\nit is 55"\n', "double quote that opens line 2"),
        ("a.csv", "Review,Sentence\na,b\n", "'Review' and 'Sentence'. Choose with --column text=NAME"),
        ("a.csv", "text,split\nfine,holdout\n", "'holdout' is not train, valid or test"),
        ("a.csv", "text,Transcript\na,b\n", "More than one column"),
        ("a.jsonl", '{"text": "a"}\n{"text": \n', "Line 2 .* is not JSON"),
        ("a.jsonl", '{"body": "a"}\n', "no 'text', only body"),
        ("a.txt", "word " * 10_001, "the limit is 10,000"),
        ("a.xlsx", "", "not a readable workbook"),
        ("a.parquet", "PAR1", "not a readable Parquet"),
        ("a.docx", "", "Cannot tell what"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(name, content, message, tmp_path):
    with pytest.raises(MsaError, match=message):
        read_saved(tmp_path, name, content)


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.tsv", 'text\tlabel\n"Big\t1\nso so\t0\nit is 55"\t2\nbad\t-1\n', ['"Big', "so so", 'it is 55"', "bad"]),
        ("a.tsv", 'text\tlabel\n"two\nlines"\t1\n', ["two lines"]),
        ("a.csv", 'id,text\n1,"Hello\nthanks, bye"\n', ["Hello thanks, bye"]),
        ("a.csv", "text,label\ngood film, 2\nbad film, Negative\n", ["good film", "bad film"]),
        ("a.csv", "text\ntext\nTotal\n", ["text", "Total"]),
        (
            "a.txt",
            "fine\ncheck font, text, label\nnice, very nice\n",
            ["fine", "check font, text, label", "nice, very nice"],
        ),
        ("a.txt", "nice, text\nwell, yes\n", ["nice, text", "well, yes"]),
        ("piped", "review_id,text\n17,I loved it\n", ["I loved it"]),
        ("a.jsonl", '{"text": "so good", "words": null}\n{"text": "bad", "words": 1}', ["so good", "bad"]),
        ("a.csv", "text\nHe\x92ll go\nHeâ€™ll go\n", ["He’ll go"] * 2),
        ("a.csv", ",text,channel,type\n0,nice,audio,review\n1,bad,web,post\n", ["nice", "bad"]),
        ("a.csv", "id,text,label,notes\n1,nice,2\n2,bad,-2,late\n", ["nice", "bad"]),
        ("a.csv", "text,mode\nnice,online\n", ["nice"]),
        ("a.csv", "text\nso ———————— dear\n".encode("cp1252"), ["so ———————— dear"]),
        ("a.tsv", 'text\tlabel\n"Big\t1\t\nit is 55"\t2\n', ['"Big', 'it is 55"']),
        ("a.csv", "Review,text,Rating\n7,good,1\n", ["good"]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_no_rule_loses_text(name, content, texts, tmp_path):
    assert [item.text for item in read_saved(tmp_path, name, content)] == texts
