"""Where the text of subtitles says that a sentence begins."""

import re
from collections.abc import Iterator, Sequence

from msa_runtime.media.sentences import english
from msa_runtime.media.subtitles.speech import Cue

_SENTENCE_END = re.compile(r"[.!?…\u3002\uff01\uff1f\u061f\u0964][\"'”’»)]*$")
_ABBREVIATION = re.compile(r"(?i:Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sr|Gov|Sen|Lt|Sgt|vs|(?:[a-z]\.)+[a-z])\.|[B-HJ-Z]\.")
_MOST_WORDS_A_SENTENCE = 40  # on average, in a file that has punctuation


def openings(cues: Sequence[Cue]) -> Iterator[list[bool | None]]:
    """For each word of each cue, whether a sentence begins with it. None where the text does not tell."""
    words = [word for cue in cues for word in cue.words]
    is_punctuated = sum(map(_ends_sentence, words)) * _MOST_WORDS_A_SENTENCE >= len(words)
    before = ""
    for cue in cues:
        opens: list[bool | None] = []
        for place, word in enumerate(cue.words):
            if place == 0 and cue.opens_turn:
                opens.append(True)
            elif _ends_sentence(before):
                opens.append(_may_follow_a_sentence(word, before))
            elif is_punctuated:
                opens.append(False)
            elif place == 0 and _is_capitalised_as_an_opening(word, before):
                opens.append(True)
            else:
                opens.append(None)
            if _has_letters(word) or not _ends_sentence(before):  # an emoji or a bracket stays with its sentence
                before = word
        yield opens


def _has_letters(word: str) -> bool:
    return any(map(str.isalnum, word))


def _ends_sentence(word: str) -> bool:
    return bool(_SENTENCE_END.search(word)) and not _ABBREVIATION.fullmatch(word)


def _may_follow_a_sentence(word: str, before: str) -> bool:
    """After an ellipsis or a closing quotation mark, only a capital does. Some files have no capitals at all."""
    if before.endswith(("..", "…", '"', "”")) and (word.startswith(("..", "…")) or word.islower()):
        return False
    return _has_letters(word)


def _is_capitalised_as_an_opening(word: str, before: str) -> bool:
    if word.isupper() or word.startswith(("I'", "I’")) or before.endswith(",") or english.needs_more(before):
        return False
    return word[0].isupper()
