"""Who speaks when, from an RTTM file, as pyannote, NeMo and Kaldi write it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from msa_runtime.errors import MsaError, some_of
from msa_runtime.files import read_text_file

_OTHER_RECORDS = "A/P CB EDIT FILLER IP LEXEME NO_RT_METADATA NON-LEX NON-SPEECH NOSCORE SEGMENT SPKR-INFO SU"
_EMPTY_FIELDS = ("<NA>", "NA")
_REACH = 1.0  # seconds outside a turn at which a word still belongs to it


class Turn(NamedTuple):
    start: float
    end: float
    speaker: str


class Turns:
    def __init__(self, turns: Sequence[Turn]) -> None:
        self._speakers = [turn.speaker for turn in turns]
        self._starts, self._ends = np.array([turn[:2] for turn in turns]).reshape(-1, 2).T

    def speaker_during(self, start: float, end: float) -> str | None:
        """Where turns overlap, the one whose edges are farthest away, so that a "yeah" takes no one else's words."""
        middle = (start + end) / 2
        depths = np.minimum(middle - self._starts, self._ends - middle)
        return self._speakers[depths.argmax()] if depths.max(initial=-math.inf) > -_REACH else None


def read_turns(path: Path, recording: Path, seconds: float) -> Turns:
    """`seconds` is the recording's length, or 0 if that is not known."""
    turns = _turns_of(recording, path)
    if seconds and turns and min(turn.start for turn in turns) > seconds:
        raise MsaError(
            f"{path} does not match {recording}: its first turn begins after the recording's end at {seconds:.1f} s. "
            "Correct it, or move it away."
        )
    return Turns(turns)


def _turns_of(recording: Path, path: Path) -> list[Turn]:
    by_recording: dict[str, list[Turn]] = defaultdict(list)
    for number, line in enumerate(read_text_file(path).splitlines(), 1):
        fields = line.lstrip("\ufeff").split()
        if not fields or fields[0].startswith((";", "#")) or fields[0] in _OTHER_RECORDS.split():
            continue
        try:
            name, turn = _turn(fields)
        except ValueError as error:
            raise MsaError(
                f"Line {number} of {path} is {line.strip()[:80]!r}, and not a turn with its start and length, such as "
                "'SPEAKER talk 1 6.69 0.43 <NA> <NA> Ann <NA> <NA>'. Correct it, or move the file away."
            ) from error
        by_recording[name].append(turn)
    # Tools often write a stand-in such as "waveform" for the name, so it counts only where there is a choice.
    if len(by_recording) <= 1:
        return next(iter(by_recording.values()), [])
    for name in (recording.stem, recording.stem.replace(" ", "_"), recording.name):
        if name in by_recording:
            return by_recording[name]
    raise MsaError(
        f"{path} has the turns of {some_of(list(by_recording))}, and none of {recording.stem}. "
        "Keep only this recording's lines."
    )


def _turn(fields: list[str]) -> tuple[str, Turn]:
    """SPEAKER recording channel start length <NA> <NA> speaker <NA> <NA>, where both names may hold spaces."""
    first_empty = next((place for place in range(5, len(fields)) if fields[place].upper() in _EMPTY_FIELDS), 5)
    kind, *name, _, start_field, length_field = fields[:first_empty]
    start, length = (float(field.replace(",", ".")) for field in (start_field, length_field))
    speaker, *more = fields[first_empty + 2 :]
    if kind.upper() != "SPEAKER" or not (math.isfinite(start) and 0 <= length < math.inf):
        raise ValueError("not a turn")
    # Two fields follow the speaker, or one in older files.
    rest_of_name = [field for field in more[:-2] if field.upper() not in _EMPTY_FIELDS]
    return " ".join(name), Turn(start, start + length, " ".join([speaker, *rest_of_name]))
