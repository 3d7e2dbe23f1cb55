"""Utterances from subtitles: their words are aligned to the sound, and what they leave out is recognised."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from msa_runtime.data.utterances import Floats, Utterance
from msa_runtime.errors import MsaError, some_of
from msa_runtime.media.decode import RATE
from msa_runtime.media.extraction.beside import Recording
from msa_runtime.media.extraction.hearing import Fit, Hearing
from msa_runtime.media.extraction.left_out import left_out
from msa_runtime.media.parallel import map_in_order
from msa_runtime.media.segment import Tape
from msa_runtime.media.sentences.cutting import Passage, Word, evenly, sentences, span_of
from msa_runtime.media.sentences.punctuation import openings
from msa_runtime.media.speakers.attribution import Speakers
from msa_runtime.media.subtitles.speech import Cue, read_cues

# All in seconds.
_SLACK = 0.5  # by which a cue's times may miss its words
_LONGEST_GROUP = 12  # of cues that are aligned together
_LONGEST_CUE = 300


@dataclass(frozen=True)
class _Group:
    """Cues that follow each other closely. They are aligned together, so the times between them need not be exact."""

    words: list[Word]
    is_interjection: bool = False  # said while someone else goes on talking
    fit: Fit = Fit.GOOD

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return max(word.end for word in self.words)


def read_along(
    recording: Recording,
    sound: Callable[[], Iterable[Floats]] | None,
    seconds: float,
    hearing: Hearing,
    speakers: Speakers,
) -> tuple[list[Utterance], list[str]]:
    """The utterances, in no order, and remarks. `sound` plays the recording from its start, if it has any."""
    assert recording.subtitles
    groups = _groups(read_cues(recording.subtitles))
    if not groups:
        return [], [f"{recording.subtitles.name} has no spoken lines. Move it away to have any speech recognised"]
    if sound:
        groups = _aligned(groups, Tape(sound()), hearing)
    elif seconds:
        groups = [replace(group, fit=Fit.PAST_THE_END) if group.start >= seconds else group for group in groups]
    _refuse_if_mostly([Fit.PAST_THE_END, Fit.OTHER_WORDS], groups, recording)
    written = _sentences(groups, speakers)
    heard = left_out(written, sound(), hearing, speakers) if sound else []
    if any(item.words for item in heard):  # so the speech is there, but not where the cues are
        _refuse_if_mostly([Fit.PAST_THE_END, Fit.OTHER_WORDS, Fit.NO_SPEECH], groups, recording)
    return [*map_in_order(hearing.utterance, written, hearing.jobs), *heard], list(
        _remarks(groups, heard, recording.subtitles.name)
    )


def _groups(cues: Sequence[Cue]) -> list[_Group]:
    """In the order of their starts."""
    in_turn, interjections = _apart_from_interjections(cues)
    runs: list[list[Word]] = []
    for words in _words_by_cue(in_turn):
        follows_closely = runs and words[0].start - runs[-1][-1].end < 2 * _SLACK
        if follows_closely and words[-1].end - runs[-1][0].start <= _LONGEST_GROUP:
            runs[-1] += words
        else:
            runs.append(words)
    groups = [_Group(words) for words in runs]
    groups += [_Group(words, is_interjection=True) for words in _words_by_cue(interjections)]
    return sorted(groups, key=lambda group: group.start)


def _apart_from_interjections(cues: Sequence[Cue]) -> tuple[list[Cue], list[Cue]]:
    in_turn: list[Cue] = []
    interjections = []
    for cue in cues:
        before = in_turn[-1] if in_turn else None
        if before and cue.speaker != before.speaker and (cue.start + cue.end) / 2 < before.end:
            interjections.append(cue)
            continue
        if before and before.start < cue.start < before.end:  # a line stays on screen while the next is spoken
            in_turn[-1] = before._replace(end=cue.start)
        in_turn.append(cue)
    return in_turn, interjections


def _words_by_cue(cues: Sequence[Cue]) -> Iterator[list[Word]]:
    for cue, opens in zip(cues, openings(cues), strict=True):
        words = zip(evenly(cue.words, cue.start, cue.end), opens, strict=True)
        yield [replace(word, speaker=cue.speaker, opens_sentence=is_opening) for word, is_opening in words]


def _aligned(groups: Sequence[_Group], tape: Tape, hearing: Hearing) -> list[_Group]:
    def with_its_sound(group: _Group) -> tuple[_Group, Floats, float]:
        start = max(0, group.start - _SLACK)
        return group, tape.samples(start, min(group.end + _SLACK, start + _LONGEST_CUE)), start

    def align(work: tuple[_Group, Floats, float]) -> _Group:
        group, samples, start = work
        if start + len(samples) / RATE <= group.start:
            return replace(group, fit=Fit.PAST_THE_END)
        placed, fit = hearing.align(samples, start, [word.text for word in group.words])
        words = []
        for word, found in zip(group.words, placed, strict=True):
            timed_by = found if fit is Fit.GOOD else word  # otherwise the cue's times are the better guess
            words.append(replace(word, start=timed_by.start, end=timed_by.end, voice=found.voice, sound=found.sound))
        return replace(group, words=words, fit=fit)

    return list(map_in_order(align, map(with_its_sound, groups), hearing.jobs))


def _sentences(groups: Sequence[_Group], speakers: Speakers) -> list[list[Word]]:
    """Interjections are taken apart, so that they do not cut the sentence that they fall into."""
    found: list[list[Word]] = []
    for is_interjection in (False, True):
        chosen = (group for group in groups if group.is_interjection == is_interjection)
        words = [word for group in chosen if group.fit is not Fit.PAST_THE_END for word in group.words]
        found += sentences([Passage(_with_speakers(words, speakers), math.inf)])
    return found


def _with_speakers(words: list[Word], speakers: Speakers) -> list[Word]:
    """For those with no name. A written sentence has one speaker, the one that most of its words fall to."""
    runs: list[list[Word]] = []
    for word in words:
        if runs and word.opens_sentence is False and word.start - runs[-1][-1].end < 2 * _SLACK:
            runs[-1].append(word)
        else:
            runs.append([word])
    attributed = []
    for run in runs:
        ((speaker, _),) = Counter(speakers.during(word.start, word.end) for word in run).most_common(1)
        attributed += [replace(word, speaker=word.speaker or speaker) for word in run]
    return attributed


def _refuse_if_mostly(fits: Collection[Fit], groups: Sequence[_Group], recording: Recording) -> None:
    unfit = [group for group in groups if group.fit in fits]
    unfit_words, all_words = (sum(len(group.words) for group in chosen) for chosen in (unfit, groups))
    if unfit_words > all_words / 2:
        first = unfit[0]
        raise MsaError(
            f"{recording.subtitles} does not match {recording.path}: {unfit_words} of its {all_words} words are not "
            f"said at their times. At {_clock(first.start)}, where the first of them are due, {first.fit.value}. "
            "Correct its times or text, or move it away to have the speech recognised."
        )


def _remarks(groups: Sequence[_Group], heard: Sequence[Utterance], name: str) -> Iterator[str]:
    def starts_of(*fits: Fit) -> list[str]:
        return [_clock(group.start) for group in groups if group.fit in fits and not group.is_interjection]

    if late := starts_of(Fit.PAST_THE_END):
        yield f"The cues of {name} from {late[0]} on lie past the end of the recording, and are left out"
    if unfit := starts_of(Fit.OTHER_WORDS, Fit.NO_SPEECH, Fit.DOUBTFUL):
        yield f"The words of {name} are used as given, but may not match the sound at {some_of(unfit)}"
    if added := [_clock(span_of(item)[0]) for item in heard if item.words]:
        yield f"Speech that {name} leaves out was recognised at {some_of(added)}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
