import numpy as np
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from msa_runtime import MsaError, Utterance, Utterances
from msa_runtime.data import encoding
from msa_runtime.data.batching import length_batches
from msa_runtime.data.encoding import Encoder
from msa_runtime.spec import FeatureSpec, InputSpec
from msa_train.backbones.pretrained import load_pretrained

AWKWARD = ["naïve", "😀", "电影", "\u200b", "[SEP]", "</s>", "DIDN'T", "a b", "хорошо", "\x00"]
WORDS = st.lists(st.text(min_size=1, max_size=4) | st.sampled_from(AWKWARD), max_size=6)


@pytest.fixture(scope="module", params=["bert", "roberta"])
def parts(request, backbones, tmp_path_factory):
    pretrained = load_pretrained(backbones[request.param])
    path = tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"
    path.write_text(pretrained.tokenizer_json, encoding="utf-8")
    spec = InputSpec(pretrained.text, {"audio": FeatureSpec(1, None, "training", [0.0], [1.0])})
    return Encoder(path, spec), Tokenizer.from_file(str(path)), backbones[request.param]


def numbered(*sentences):
    items = [
        Utterance(f"u{n}", words, {"audio": np.arange(len(words), dtype=np.float32)[:, None]})
        for n, words in enumerate(sentences)
    ]
    return Utterances(items, "test", {"audio": 1})


@given(st.lists(WORDS, min_size=1, max_size=4))
def test_each_token_gets_its_own_words_row(parts, sentences):
    encoder, tokenizer, _ = parts
    inputs = encoder.collate(encoder.encode(numbered(*sentences)))
    for row, words in enumerate(sentences):
        expected = tokenizer.encode(words, is_pretokenized=True)
        count = len(expected.ids)
        assert inputs["attention_mask"][row].sum() == count
        assert inputs["input_ids"][row, :count].tolist() == expected.ids
        np.testing.assert_array_equal(inputs["audio"][row, :count, 0], np.array(expected.word_ids, float))
        assert not {encoder.spec.text.start_id, encoder.spec.text.end_id} & set(expected.ids[1:-1])


def test_words_get_the_tokens_of_the_lower_case_sentence(parts):
    encoder, _, backbone = parts
    (encoded,) = encoder.encode(numbered(["THE", "Soup", "WAS", "MAGNIFICENT"]))
    assert (
        encoded.token_ids
        == transformers.AutoTokenizer.from_pretrained(backbone)(" the soup was magnificent")["input_ids"]
    )


def test_an_utterance_past_the_token_limit_is_refused_by_id(parts):
    with pytest.raises(MsaError, match=r"Utterance u1 in test has [0-9]+ tokens"):
        parts[0].encode(numbered(["good"], ["good"] * 200))


@pytest.mark.parametrize(("count", "letters"), [(1_100, 4), (100, 60)])
def test_remembering_words_changes_no_tokens_and_is_bounded(parts, count, letters, monkeypatch):
    monkeypatch.setattr(encoding, "_REMEMBERED_WORDS", 1_000)
    monkeypatch.setattr(encoding, "_REMEMBERED_LETTERS", 5_000)
    encoder, tokenizer, _ = parts
    sentences = [["unheard", str(number).zfill(letters)] for number in range(count)]
    expected = [tokenizer.encode(words, is_pretokenized=True).ids for words in sentences]
    for _ in range(2):
        assert [item.token_ids for item in encoder.encode(numbered(*sentences))] == expected
        assert len(encoder._remembered) <= 1_000
        assert sum(map(len, encoder._remembered)) <= 5_000


def test_half_an_emoji_is_refused(parts):
    with pytest.raises(MsaError, match="half a character"):
        parts[0].encode(numbered(["good\ud83d"]))


@given(st.lists(st.integers(2, 300)), st.none() | st.integers(1, 9))
def test_batches_hold_everything_once_within_their_limits(lengths, size):
    batches = length_batches(lengths, 256, size)
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for batch in batches:
        assert len(batch) == 1 or len(batch) * max(lengths[index] for index in batch) <= 256
        assert len(batch) <= (size or 256)
