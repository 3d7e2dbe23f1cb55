"""How many words of a recording go to the right speaker, when they are told apart on one channel."""

from collections.abc import Hashable, Sequence
from itertools import permutations
from pathlib import Path

from benchmarks.sound import samples_of
from msa_runtime.media.extraction.hearing import in_windows
from msa_runtime.media.recognise import Recogniser
from msa_runtime.media.speakers.clustering import find_turns
from msa_runtime.media.speakers.rttm import read_turns


def speakers_of_words(recogniser: Recogniser, path: Path) -> tuple[list[str | None], list[str | None]]:
    """Those that are found in a two-person recording, and the true ones from reference/NAME.rttm."""
    samples = samples_of(path)
    true = read_turns(path.parent / "reference" / f"{path.stem}.rttm", path, 0)
    found = find_turns(recogniser, in_windows([samples]), 2)
    spans = [span for span in recogniser.listen(samples).times.tolist() if true.speaker_during(*span)]
    return [found.speaker_during(*span) for span in spans], [true.speaker_during(*span) for span in spans]


def words_right(found: Sequence[Hashable], true: Sequence[Hashable]) -> int:
    """Under the best naming of the speakers that were found. One too many gets no name."""
    labels = list(set(found))
    names = [*set(true), *[object()] * (len(labels) - len(set(true)))]
    namings = (dict(zip(labels, order, strict=True)) for order in permutations(names, len(labels)))
    return max(sum(naming[one] == other for one, other in zip(found, true, strict=True)) for naming in namings)
