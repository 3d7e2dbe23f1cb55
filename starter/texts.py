"""The text that the starter learns from, as tables for msa-train."""

import csv
import random
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from msa_runtime.data.labels import for_conversion
from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.files import whole_file
from msa_runtime.load import read
from msa_train.data.augment import augmented

SENTENCES = Path(__file__).with_name("sentences.csv")  # model-labelled, and for training
# Model-labelled as neutral. The other sentences teach that negating a bad thing is good, which "don't forget" is not.
REMINDERS = Path(__file__).with_name("reminders.txt")
EVERYDAY = Path(__file__).with_name("everyday.csv")  # model-labelled, and never trained on

TEACHER_SENTENCES = 5987  # it is slow, and needs fewer examples than the student

_TABLES = {
    "mosi": "mosi/label.csv",
    "mosei": "mosei/label.csv",
    "sst": "text/sst.csv",
    "products": "text/products.csv",
    "editorials": "text/editorials.csv",
}
_MELD = {"train": "meld/train_sent_emo.csv", "valid": "meld/dev_sent_emo.csv"}
_VALIDATED = 150  # rows of each set, by which an epoch is chosen
_SPOKEN_SHARE = 0.25
_LONGEST = 60  # words; longer rows are few, and cost much
_LONGEST_UNLABELLED = 25
_LONGEST_SPEECH_LIKE = 40
_FRAGMENT = (4, 16)  # words, at least and at most
_MARKS = re.compile(r"[^\w\s']|(?<!\w)'|'(?!\w)")


def labelled_sets(data: Path) -> dict[str, Utterances]:
    """Each set with its own splits, and with scores for labels."""
    sets = {name: read(data / path) for name, path in _TABLES.items()}
    meld = {split: for_conversion(read(data / path), None) for split, path in _MELD.items()}
    sets["meld"] = meld["train"].with_items(replace(item, split=split) for split in meld for item in meld[split])
    written = read(SENTENCES)
    # The teacher reads only the first sentences, so the validation rows come from the rest.
    is_valid = (number >= TEACHER_SENTENCES and number % 13 == 0 for number in range(len(written)))
    splits = ("valid" if flag else "train" for flag in is_valid)
    sets["written"] = written.with_items(
        replace(item, split=split) for item, split in zip(written, splits, strict=True)
    )
    return sets


def as_spoken(text: str, apostrophes: bool = True) -> str:
    """As a recogniser writes it. Some, like MOSI's transcripts, leave out apostrophes too."""
    words = " ".join(_MARKS.sub(" ", text.lower().replace("’", "'")).split())
    return words if apostrophes else words.replace("'", "")


def plain_sentences(written: Utterances) -> list[Utterance]:
    """Facts, requests and greetings, half of them as a recogniser writes them."""
    rng = random.Random(2)
    plain = [item for item in written if item.label == 0]
    if written.items[0].split == "train":
        plain += [replace(item, label=0.0) for item in read(REMINDERS)] * 4
    return [replace(item, words=_typed_or_spoken(item.text, rng, share=0.5).split()) for item in plain]


def write_labelled(sets: dict[str, Utterances], path: Path) -> None:
    rng, held_out = random.Random(0), _held_out(sets)
    rows: list[tuple[str, object, str]] = []
    for name, utterances in sets.items():
        # MOSI is small, and is the only speech that was rated on the whole scale.
        for item in _training_rows(utterances, held_out) * (2 if name == "mosi" else 1):
            rows.append((_typed_or_spoken(item.text, rng), item.label, "train"))
        valid = [item for item in utterances if item.split == "valid"]
        rows += [(item.text, item.label, "valid") for item in rng.sample(valid, min(_VALIDATED, len(valid)))]
    write_table(path, ["text", "label", "split"], rows)


def write_transfer(sets: dict[str, Utterances], data: Path, path: Path, film_sentences: int) -> None:
    """Text for the teacher to score: film sentences, and other forms of the sets that have too few rows."""
    rng, held_out = random.Random(1), _held_out(sets)
    film = (data / "text/film-sentences.txt").read_text(encoding="utf-8").splitlines()
    short = [text for text in film if len(text.split()) <= _LONGEST_UNLABELLED]
    texts = [_typed_or_spoken(text, rng, share=0.5) for text in short[:film_sentences]]
    for name, copies in {"mosi": 4, "products": 2}.items():
        train = sets[name].with_items(_training_rows(sets[name], held_out))
        texts += [item.text for item in augmented(train, copies, seed=0)]
    unseen = (text for text in dict.fromkeys(texts) if text and _bare(text) not in held_out)
    write_table(path, ["text"], ([text] for text in unseen))


def write_speech_like(sets: dict[str, Utterances], data: Path, path: Path) -> None:
    """Transfer text in the form of MOSI's transcripts, which are short, and often begin or end in mid-sentence."""
    rng, held_out = random.Random(3), _held_out(sets)
    film = (data / "text/film-sentences.txt").read_text(encoding="utf-8").splitlines()
    mosei = [item.text for item in sets["mosei"].split("train")]
    sentences = [_bare(text).split() for text in (*film, *mosei)]
    texts = [" ".join(words) for words in sentences if len(words) <= _LONGEST_SPEECH_LIKE]
    for words in sentences:
        if len(words) > _FRAGMENT[0] * 2:
            length = rng.randint(_FRAGMENT[0], min(_FRAGMENT[1], len(words) - 2))
            start = rng.randint(0, len(words) - length)
            texts.append(" ".join(words[start : start + length]))
    texts += [_bare(item.text) for item in augmented(sets["mosi"].split("train"), copies=24, seed=0)]
    rng.shuffle(texts)
    write_table(path, ["text"], ([text] for text in dict.fromkeys(texts) if text and text not in held_out))


def write_table(path: Path, columns: list[str], rows: Iterable[Iterable[object]]) -> None:
    with whole_file(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", *columns])
        writer.writerows([f"{path.stem}-{number}", *row] for number, row in enumerate(rows))


def _typed_or_spoken(text: str, rng: random.Random, share: float = _SPOKEN_SHARE) -> str:
    if rng.random() >= share:
        return text
    return as_spoken(text, apostrophes=rng.random() < 0.6) or text


def _training_rows(utterances: Utterances, held_out: set[str]) -> list[Utterance]:
    train = (item for item in utterances if item.split == "train" and len(item.words) <= _LONGEST)
    return [item for item in train if _bare(item.text) not in held_out]


def _held_out(sets: dict[str, Utterances]) -> set[str]:
    """Replies of a word or two, such as "yeah", recur by chance and may be trained on; an everyday one may not."""
    others = (item for part in sets.values() for item in part if item.split != "train" and len(item.words) > 2)
    return {_bare(item.text) for item in (*others, *read(EVERYDAY))}


def _bare(text: str) -> str:
    return as_spoken(text, apostrophes=False)
