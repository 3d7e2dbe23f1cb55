"""The files that lie beside a recording and belong to it."""

import re
from collections import defaultdict
from dataclasses import dataclass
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
        self._listings: dict[Path, dict[str, list[Path]]] = {}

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
        own_stem = recording.stem.lower()
        found: dict[str, Path] = {}
        for stem in (recording.name.lower(), own_stem, _ZOOM_VIEW.sub("", own_stem)):
            similar = self._listing(recording.parent).get(stem.partition(".")[0], [])
            others = [path for path in similar if is_recording(path) and path.stem != recording.stem]
            for path in similar:
                if path.suffix.lower() != suffix or not path.stem.lower().startswith(stem):
                    continue
                tags = path.stem.lower().removeprefix(stem)
                is_anothers = any(_is_closer(other, recording, path) for other in others) or is_recording(f"a{tags}")
                if (not tags or _TAGS.fullmatch(tags)) and not is_anothers and path.is_file():
                    found.setdefault(tags, path)
        return found

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        """By the part of the name before the first dot."""
        if folder not in self._listings:
            listing = defaultdict(list)
            for path in sorted(folder.glob("*")):
                listing[path.name.lower().partition(".")[0]].append(path)
            self._listings[folder] = listing
        return self._listings[folder]


def _is_closer(other: Path, recording: Path, file: Path) -> bool:
    """talk.old.srt belongs to talk.old.wav where there is one, and not to talk.wav."""
    return file.name.startswith(f"{other.stem}.") and len(other.stem) >= len(recording.stem)
