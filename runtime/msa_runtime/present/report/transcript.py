"""Each utterance with its score and what moved it, and the key that says how to read that."""

from collections.abc import Sequence
from html import escape

from msa_runtime.data.words import join_words
from msa_runtime.present.report.lines import MODALITY_NAMES, Line
from msa_runtime.present.report.markup import coloured_score, place_of, range_of, signed
from msa_runtime.present.report.speakers import Speakers
from msa_runtime.scoring.explain import EXACT_WORDS, MEASURED_WORDS
from msa_runtime.scoring.records import UNKNOWN

# Shares of the scale by which a word must move the score.
_MARKED = 0.1
_STRONGEST_TINT = 0.5
_ESTIMATES = (
    f" In an utterance of more than {EXACT_WORDS} words, the figures of all but {MEASURED_WORDS} are estimates."
)


def transcript(lines: Sequence[Line], speakers: Speakers, scale: float) -> str:
    rows = "\n".join(_row(line, speakers, scale) for line in lines)
    return f'<ol class="transcript">{rows}</ol>'


def key(lines: Sequence[Line], scale: float) -> str:
    """It names only what these scores really used."""
    used = [f"the {name}" for name in MODALITY_NAMES.values() if any(name in line.modality_moves for line in lines)]
    sources = _listed(["the words", *used]) if used else "the words alone"
    return (
        f"Scores run from about −{scale:g} to +{scale:g}, and come from {sources}. "
        f"{_listed(['Each word', *used])} {'were' if used else 'was'} left out in turn, to see how far it moved the "
        f"score {_word('up', scale / 3, scale)} or {_word('down', -scale / 3, scale)}. "
        f"Words that moved it by less than {scale * _MARKED:g} are not marked."
        f"{'' if all(line.is_exact for line in lines) else _ESTIMATES}"
    )


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _row(line: Line, speakers: Speakers, scale: float) -> str:
    score = '<b class="neutral">?</b>' if line.sentiment == UNKNOWN else coloured_score(line.score, scale)
    speaker = [f"<strong>{speakers.label(line.speaker)}</strong>"] if line.speaker else []
    moves = [f"{name}&nbsp;{signed(move)}" for name, move in line.modality_moves.items()]
    details = " · ".join([*speaker, range_of([line]) if line.is_timed else place_of(line), line.sentiment, *moves])
    words = _words(line, scale) or f"<small>({'not made out' if line.is_timed else 'no words'})</small>"
    said = f'<div><small>{details}</small> <p dir="auto">{words}</p></div>'
    return f'<li class="line" id="{line.anchor}">{score} {said}</li>'


def _words(line: Line, scale: float) -> str:
    words, previous = "", ""
    for word, move in line.word_moves:
        if previous and " " in join_words([previous, word]):  # Chinese has none
            words += " "
        words += _word(word, move, scale)
        previous = word
    return words


def _word(word: str, move: float, scale: float) -> str:
    """The style sheet writes the figure after the word, so that it stays out of text that is copied."""
    share = abs(move) / scale
    if share < _MARKED:
        return escape(word)
    side, tint = "up" if move > 0 else "down", min(1, share / _STRONGEST_TINT)
    return f'<mark class="{side}" style="--share:{tint:.0%}" data-move="{signed(move, 1)}">{escape(word)}</mark>'
