"""What captions say was said, and by whom: without names, marks, and notes about other sounds."""

import html
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msa_runtime.data.words import split_words
from msa_runtime.media.subtitles.captions import Caption, read_captions

_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?(?:\s+([^<>]*))?>")
# Broadcasters mark a new speaker with >>, and films with a dash that opens a line or follows a sentence.
_TURN_MARK = re.compile(r"(>>+|^[-–\u2010\u2014](?![-\d])|(?<=[.!?] )-(?= ?[A-Z]))", re.MULTILINE)
_PREFIX = re.compile(r"\s*([^:\uff1a!?\n]{1,60}?) ?(?::(?:\s+|$)|\uff1a)")
_ASIDE = re.compile(r"\s*[(\[][^()\[\]]*[)\]]")  # after a name: (she/her), (V.O.)
_NAME_PARTICLES = {"al", "bin", "da", "de", "del", "der", "di", "la", "le", "van", "von"}
_NEVER_SPOKEN = re.compile(r"\[[^\[\]]*\]|^\*[^*\n]+\*$|[♪♫♬\u200b\u200e\u200f\u202a-\u202e\ufeff]", re.MULTILINE)
_IN_PARENTHESES = re.compile(r"(^\W*?)?\(([^()]*)\)", re.MULTILINE)
_SOUND = re.compile(
    r"\b(?:applau|cheer|chuckl|clears throat|cough|cross ?talk|gasp|giggl|groan|inaudible|indistinct|laugh|music"
    r"|scoff|sigh|sniff|sob|unintelligible|whisper)"
)
_LONGEST_NOTE = 4  # words
_LONGEST_WORD = 100  # characters; a script with no spaces makes a whole cue one word


class Cue(NamedTuple):
    """What one speaker says in one caption."""

    start: float
    end: float
    words: list[str]
    speaker: str | None = None
    opens_turn: bool = False  # it is marked as a change of speaker, with or without a name


class _Part(NamedTuple):
    text: str
    mark: str = ""
    voice: str | None = None


def read_cues(path: Path) -> list[Cue]:
    """In time order."""
    captions = read_captions(path)
    parts_of = [list(_parts(caption)) for caption in captions]
    names = _names(parts_of)
    cues: list[Cue] = []
    speaker, speaker_goes_on = None, False
    for caption, parts in zip(captions, parts_of, strict=True):
        said = []
        for part in parts:
            text, name = part.text, _prefix(part.text)
            if part.voice:
                speaker, speaker_goes_on = part.voice, False
            elif name in names:
                # Films name a speaker, in capitals, only where the picture does not show who it is.
                speaker, speaker_goes_on = name, part.mark.startswith(">") or not name.isupper()
                text = _PREFIX.sub("", text, count=1)
            elif part.mark:
                speaker = None
            if words := _spoken_words(text):
                said.append(Cue(caption.start, caption.end, words, speaker, bool(part.mark)))
                if not speaker_goes_on and words[-1].endswith((".", "!", "?")):
                    speaker = None
        cues += _sharing_their_time(said)
    return cues


def _parts(caption: Caption) -> Iterator[_Part]:
    """The caption's text, divided wherever someone else may begin to speak."""
    unvoiced, *voiced = _VOICE.split("\n".join(caption.lines))
    for voice, text in zip([None, *voiced[::2]], [unvoiced, *voiced[1::2]], strict=True):
        voice = html.unescape(voice or "").strip() or None
        unmarked, *marked = _TURN_MARK.split(_unescaped(text))
        for mark, turn in zip(["", *marked[::2]], [unmarked, *marked[1::2]], strict=True):
            for place, piece in enumerate(_divided_at_prefixes(turn)):
                if piece.strip():
                    yield _Part(piece, "" if place else mark, voice)


def _unescaped(text: str) -> str:
    """Only whole references, since HTML would also read "R&D &notes" as holding some."""
    return re.sub(r"&#?\w+;", lambda reference: html.unescape(reference[0]), text)


def _divided_at_prefixes(text: str) -> list[str]:
    pieces: list[str] = []
    for line in text.strip().splitlines():
        if pieces and not _prefix(line):
            pieces[-1] += f"\n{line}"
        else:
            pieces.append(line)
    return pieces


def _prefix(text: str) -> str:
    """What comes before a colon at the start, which may be a name."""
    found = _PREFIX.match(text)
    if not found:
        return ""
    return _ASIDE.sub("", found[1]).strip() or found[1].strip("[]() ")


def _names(parts_of: list[list[_Part]]) -> set[str]:
    """The prefixes that name a speaker. "My verdict: awful" is speech, so one colon alone proves nothing."""
    unvoiced = [part for parts in parts_of for part in parts if not part.voice]
    counts = Counter(filter(None, (_prefix(part.text) for part in unvoiced)))
    openings = [_prefix(parts[0].text) for parts in parts_of if parts and not parts[0].voice]
    # Zoom puts whatever people call themselves before nearly every cue.
    nearly_all_are_named = sum(map(bool, openings)) >= max(2, 0.8 * len(parts_of))
    begins_with_a_name = bool(openings) and _looks_like_a_name(openings[0])
    names = set(filter(None, openings)) if nearly_all_are_named else set()
    for part in unvoiced:
        prefix = _prefix(part.text)
        stands_out = prefix.isupper() and not part.text.isupper()
        if _looks_like_a_name(prefix) and (begins_with_a_name or part.mark or stands_out or counts[prefix] > 1):
            names.add(prefix)
    return names


def _looks_like_a_name(prefix: str) -> bool:
    words = [word for word in prefix.split() if word not in _NAME_PARTICLES]
    return 0 < len(words) <= 4 and prefix[0].isalpha() and not any(word.islower() for word in words)


def _spoken_words(text: str) -> list[str]:
    text = _IN_PARENTHESES.sub(_unless_a_note, _NEVER_SPOKEN.sub(" ", text))
    words = [piece for word in split_words(text) if word != "-" for piece in _within_length(word)]
    is_only_punctuation = all(set(word) <= set(".,:;#*-") for word in words)
    return [] if is_only_punctuation else words


def _unless_a_note(found: re.Match[str]) -> str:
    """A note opens its line, is in capitals, or names a sound. "It was good (not great)" was said."""
    opens_line, inside = found[1] is not None, found[2]
    names_a_sound = len(inside.split()) <= _LONGEST_NOTE and _SOUND.search(inside.lower())
    return " " if opens_line or inside.isupper() or names_a_sound else found[0]


def _within_length(word: str) -> list[str]:
    return [word] if len(word) <= _LONGEST_WORD else textwrap.wrap(word, _LONGEST_WORD)


def _sharing_their_time(cues: list[Cue]) -> Iterator[Cue]:
    """The cues of one caption, one after another, each for as long as its share of the words."""
    total, done = sum(len(cue.words) for cue in cues), 0
    for cue in cues:
        seconds_a_word = (cue.end - cue.start) / total
        start = cue.start + done * seconds_a_word
        done += len(cue.words)
        yield cue._replace(start=start, end=cue.end - (total - done) * seconds_a_word)
