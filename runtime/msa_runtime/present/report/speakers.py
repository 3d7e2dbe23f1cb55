"""Who speaks in a file. Colour stands for sentiment, so speakers are told apart by a shape and a lane."""

from collections.abc import Sequence

from msa_runtime.present.report.lines import Line
from msa_runtime.present.report.markup import isolated

_SHAPES = "●■◆★○□"


class Speakers:
    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines_of: dict[str, list[Line]] = {}  # in order of appearance; "" has the lines that name nobody
        for line in lines:
            self.lines_of.setdefault(line.speaker, []).append(line)
        named = [name for name in self.lines_of if name]
        busiest = sorted(named, key=lambda name: -len(self.lines_of[name]))[: len(_SHAPES)]
        self.are_named = bool(named)
        self.shapes = dict(zip((name for name in named if name in busiest), _SHAPES, strict=False))

    def label(self, name: str) -> str:
        shape = f'<span aria-hidden="true">{self.shapes[name]}</span> ' if name in self.shapes else ""
        return shape + isolated(name) if name else "No speaker named"

    def lanes(self, lines: Sequence[Line]) -> list[tuple[str, list[Line]]]:
        """A label and the lines for each speaker who has a shape, then for all the others together."""
        lanes = [(self.label(name), [line for line in lines if line.speaker == name]) for name in self.shapes]
        lanes.append(("Others" if self.are_named else "", [line for line in lines if line.speaker not in self.shapes]))
        return [(label, own) for label, own in lanes if own]
