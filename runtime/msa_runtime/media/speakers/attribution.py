"""All that is known of who speaks when in one recording."""

from dataclasses import dataclass

from msa_runtime.media.speakers.channels import Sources
from msa_runtime.media.speakers.rttm import Turns


@dataclass(frozen=True)
class Speakers:
    """An RTTM file was put there on purpose, so its names come before the channels' numbers."""

    sources: Sources | None = None
    turns: Turns | None = None
    place: int | None = None  # of the source that is being heard, or None for all of them mixed

    def on_source(self, place: int) -> Speakers:
        return Speakers(self.sources, self.turns, place)

    def is_echo(self, start: float, end: float) -> bool:
        return self.sources is not None and self.place is not None and self.sources.is_echo(self.place, start, end)

    def during(self, start: float, end: float) -> str | None:
        if self.turns:
            return self.turns.speaker_during(start, end)
        if not self.sources:
            return None
        return self.sources.speaker_during(start, end) if self.place is None else self.sources.each[self.place].name
