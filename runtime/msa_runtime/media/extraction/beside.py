"""The files that lie beside a recording and belong to it."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from msa_runtime.errors import MsaError, some_of
from msa_runtime.media.request import is_recording

# What may stand between a recording's name and .srt or .vtt: languages as yt-dlp writes them, and kinds of subtitles.
_TAGS = re.compile(r"(?:\.(?:[a-z]{2,3}(?:[-_][\w-]+)?|auto|default|english|transcript))+")
_ENGLISH = re.compile(r"\.(?:en|eng|english)\b")
_ZOOM_VIEW = re.compile(r"(?<=_recording)(?:_[a-z]+)?_\d+x\d+$")  # only its videos have this in their names


@dataclass(frozen=True)
class Recording:
    path: Path
    subtitles: Path | None = None
    rttm: Path | None = None
    openface: Path | None = None

    @property
    def files_beside(self) -> list[Path]:
        return [path for path in (self.subtitles, self.rttm, self.openface) if path]


class Neighbours:
    """It lists each folder once, since one may hold many thousands of clips. Names may be in either case."""

    def __init__(self) -> None:
        self._listings: dict[Path, _Listing] = {}

    def rttm_of(self, recording: Path) -> Path | None:
        return self._named_after(recording, ".rttm").get("")

    def subtitles_of(self, recording: Path) -> Path | None:
        by_tags = self._named_after(recording, ".vtt") | self._named_after(recording, ".srt")
        original = [tags for tags in by_tags if tags.endswith("-orig")]  # yt-dlp's mark for what is no translation
        english = [tags for tags in by_tags if _ENGLISH.search(tags)]
        if "" in by_tags:
            return by_tags[""]
        if english and all(tags in english for tags in original):
            return by_tags[min(english, key=len)]
        if original:
            return by_tags[original[0]]
        if ".transcript" in by_tags:  # Zoom's has names, and its .cc has none
            return by_tags[".transcript"]
        if len(by_tags) > 1:
            raise MsaError(
                f"{recording} has several subtitle files: {some_of([path.name for path in by_tags.values()])}. "
                f"Name the one that is in the spoken language {recording.stem}.srt or {recording.stem}.vtt."
            )
        return next(iter(by_tags.values()), None)

    def _named_after(self, recording: Path, suffix: str) -> dict[str, Path]:
        """The files with this suffix, by the tags in their names."""
        if recording.parent not in self._listings:
            self._listings[recording.parent] = _Listing(recording.parent)
        listing, own_stem = self._listings[recording.parent], recording.stem.lower()
        found: dict[str, Path] = {}
        for stem in (recording.name.lower(), own_stem, _ZOOM_VIEW.sub("", own_stem)):
            for path in listing.by_stem.get(stem, []):
                tags = path.stem.lower().removeprefix(stem)
                has_known_tags = not tags or (_TAGS.fullmatch(tags) and not is_recording(f"{stem}{tags}"))
                # talk.old.srt belongs to talk.old.wav where there is one, and not to talk.wav.
                longer_stems = (other for other in _stems(path) if len(other) > len(own_stem))
                if path.suffix.lower() == suffix and has_known_tags and listing.recordings.isdisjoint(longer_stems):
                    found.setdefault(tags, path)
        return found


class _Listing:
    def __init__(self, folder: Path) -> None:
        self.recordings: set[str] = set()  # their stems
        self.by_stem: dict[str, list[Path]] = defaultdict(list)  # the files that may belong to one
        for path in sorted(folder.glob("*")):
            if is_recording(path):
                self.recordings.add(path.stem.lower())
            elif path.suffix.lower() in (".srt", ".vtt", ".rttm") and path.is_file():
                for stem in _stems(path):
                    self.by_stem[stem].append(path)


def _stems(path: Path) -> list[str]:
    """Of talk.en.srt, they are talk and talk.en."""
    return list(accumulate(path.stem.lower().split("."), "{}.{}".format))
