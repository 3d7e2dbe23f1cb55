"""Why a score is what it is: how far it moves when each word, the voice or the face is left out."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from msa_runtime.data.utterances import MODALITIES, Flags, Floats, Utterance, Utterances
from msa_runtime.data.words import has_chinese, split_words
from msa_runtime.errors import some_of

log = logging.getLogger(__name__)

# Scores utterances with these modalities missing.
Scorer = Callable[[Utterances, Collection[str]], Floats]
_ItemScorer = Callable[[Iterable[Utterance]], Floats]

# Leaving out each word in turn costs the square of their number. Past this many, only the likeliest are left out.
EXACT_WORDS = 64
MEASURED_WORDS = 20
_PHRASE_WORDS = 12
_CHUNK = 64  # an utterance makes as many variants as it has words


@dataclass(frozen=True)
class Explanation:
    """Each figure is the score less the score without that part, so a positive one pushed the score up."""

    words: list[list[tuple[str, float]]]
    modalities: dict[str, Floats]
    estimated: frozenset[int] = frozenset()  # the places of the utterances in which most words' figures are estimates


class _Part(NamedTuple):
    """A word, or one character of a word that is Chinese with no spaces."""

    text: str
    place: int  # of its word
    character: int | None = None


def explanation_of(
    score: Scorer, utterances: Utterances, scores: Floats, readable: Flags, used: Collection[str]
) -> Explanation:
    """`used` names the modalities that went into `scores`. Nothing moved the score of what could not be read."""
    without = [name for name in MODALITIES if name not in used]
    modalities = {name: np.where(readable, scores - score(utterances, [*without, name]), 0) for name in used}

    def score_items(items: Iterable[Utterance]) -> Floats:
        return score(utterances.with_items(items), without)

    items, places = utterances.items, np.flatnonzero(readable).tolist()
    words = [[(word, 0.0) for word in split_words(item.text)] for item in items]
    estimated = []
    for start in range(0, len(places), _CHUNK):
        parts_at = {place: list(_parts_of(items[place])) for place in places[start : start + _CHUNK]}
        short = [place for place, parts in parts_at.items() if len(parts) <= EXACT_WORDS]
        shortened_scores = iter(score_items(_less(items[place], part) for place in short for part in parts_at[place]))
        for place, parts in parts_at.items():
            if place in short:
                moves = [float(scores[place] - next(shortened_scores)) for _ in parts]
            else:
                moves = _estimated_moves(score_items, items[place], parts, scores[place]).tolist()
                estimated.append(place)
            words[place] = [(part.text, move) for part, move in zip(parts, moves, strict=True)]
    if estimated:
        ids = some_of([items[place].id for place in estimated])
        message = "%s: past %d words, the influence of all but %d is an estimate. That applies to the ids %s"
        log.info(message, utterances.source, EXACT_WORDS, MEASURED_WORDS, ids)
    return Explanation(words, modalities, frozenset(estimated))


def _estimated_moves(score: _ItemScorer, item: Utterance, parts: Sequence[_Part], whole_score: float) -> Floats:
    """The likeliest parts are left out of the whole utterance. Their moves set the scale of the others' guesses."""
    guesses = _guessed_moves(score, item, parts)
    likeliest = np.argsort(-np.abs(guesses), kind="stable")[:MEASURED_WORDS]
    measured = whole_score - score(_less(item, parts[number]) for number in likeliest.tolist())
    # Under a least-squares scale, no estimate can exceed the strongest move that was measured.
    (scale,), *_ = np.linalg.lstsq(guesses[likeliest, None], measured)
    moves: Floats = guesses * np.float32(max(scale, 0))
    moves[likeliest] = measured
    return moves


def _guessed_moves(score: _ItemScorer, item: Utterance, parts: Sequence[_Part]) -> Floats:
    """How far each part moves its own phrase, plus its score alone, which shows a word that a neighbour repeats."""
    count = -(-len(parts) // _PHRASE_WORDS)
    phrases = [parts[len(parts) * number // count : len(parts) * (number + 1) // count] for number in range(count)]
    phrase_scores = score(_only(item, phrase) for phrase in phrases).repeat(list(map(len, phrases)))
    shortened = ([other for other in phrase if other is not part] for phrase in phrases for part in phrase)
    in_phrase = phrase_scores - score(_only(item, rest) for rest in shortened)
    alone = score(_only(item, [part]) for part in parts)
    guesses: Floats = in_phrase + alone - np.median(alone)
    return guesses


def _parts_of(item: Utterance) -> Iterator[_Part]:
    for place, word in enumerate(item.words):
        characters = split_words(word) if has_chinese(word) else [word]
        if len(characters) > 1:
            yield from (_Part(text, place, number) for number, text in enumerate(characters))
        else:
            yield _Part(word, place)


def _less(item: Utterance, part: _Part) -> Utterance:
    before, after = item.words[: part.place], item.words[part.place + 1 :]
    if part.character is not None:  # its word keeps its row
        characters = split_words(item.words[part.place])
        del characters[part.character]
        return replace(item, words=[*before, "".join(characters), *after])
    rows_left = {
        name: rows if len(rows) == 1 else np.delete(rows, part.place, 0) for name, rows in item.features.items()
    }
    return replace(item, words=[*before, *after], features=rows_left)


def _only(item: Utterance, parts: Sequence[_Part]) -> Utterance:
    places = [part.place for part in parts]
    rows_kept = {name: rows if len(rows) <= 1 else rows[places] for name, rows in item.features.items()}
    return replace(item, words=[part.text for part in parts], features=rows_kept)
