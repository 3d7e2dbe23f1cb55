"""The one place that chooses between a reader and the media front end, which runs neural networks."""

from dataclasses import replace
from pathlib import Path

from msa_runtime.data.readers import read_stored
from msa_runtime.data.readers.tables.columns import Columns
from msa_runtime.data.utterances import Utterances
from msa_runtime.engines.cores import usable_cores
from msa_runtime.errors import MsaError
from msa_runtime.media.request import FeatureRequest, is_recording

_BAD_CLIPS_SHOWN = 10


def read(
    path: str | Path,
    request: FeatureRequest | None = None,
    split: str = "all",
    jobs: int | None = None,
    columns: Columns | None = None,
) -> Utterances:
    """Read a data file, a folder of them, a recording, a clip list, or standard input if `path` is "-"."""
    data, bad_clips = read_what_can_be(Path(path), request or FeatureRequest(), split, jobs or usable_cores(), columns)
    if bad_clips:
        listed = "\n".join(bad_clips[:_BAD_CLIPS_SHOWN])
        raise MsaError(
            f"{len(bad_clips)} of the clips in {path} cannot be read:\n{listed}\n"
            f"Mend or remove them, or keep the others with: msa-run extract {path} -o features.npz"
        )
    return data


def read_what_can_be(
    path: Path, request: FeatureRequest, split: str, jobs: int, columns: Columns | None = None
) -> tuple[Utterances, list[str]]:
    """The utterances, and a message for each clip that was left out."""
    if is_recording(path) and path.exists():
        request.check_available(str(path))
        from msa_runtime.media.extraction.extractor import Extractor  # needs the media extra

        return request.declared_in(Extractor.for_recording(path, request, jobs).recording(path)).split(split), []
    data = read_stored(path, columns).split(split)
    has_recordings = any("file" in item.files and is_recording(item.files["file"]) for item in data)
    if not has_recordings or (not request.modalities and all(item.words for item in data)):
        return data, []
    request.check_available(str(path))
    from msa_runtime.media.extraction.clip_list import extract_clips

    extracted, bad_clips = extract_clips(replace(data, layout="clip list"), request, jobs)
    return request.declared_in(extracted), bad_clips
