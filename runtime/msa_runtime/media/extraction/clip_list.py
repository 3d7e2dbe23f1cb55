"""Extracting a list of clips in parallel. Each result is kept, so a second attempt takes up where the first stopped."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from msa_runtime.data.utterances import MODALITIES, Utterance, Utterances
from msa_runtime.errors import MsaError
from msa_runtime.files import whole_file
from msa_runtime.media.extraction.extractor import Extractor
from msa_runtime.media.front_end import cache_folder
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.subtitles import subtitles_beside


def extract_clips(clips: Utterances, request: FeatureRequest, jobs: int) -> tuple[Utterances, list[str]]:
    """The clips that could be read, and a message for each that could not."""
    # The clips are spread over the cores here, so each has one.
    extractor = Extractor(request, 1, openface=any("openface" in item.files for item in clips))
    (cache := cache_folder() / "clips").mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds what people said

    def attempt(item: Utterance) -> Utterance | str:
        try:
            return _kept_or_extracted(item, extractor, cache)
        except (MsaError, OSError) as error:
            return f"{item.id}: {error}"

    with ThreadPoolExecutor(jobs) as pool:
        results = list(tqdm(pool.map(attempt, clips), "Extracting", len(clips), leave=False, unit="clip", disable=None))
    kept = clips.with_items(result for result in results if isinstance(result, Utterance))
    return extractor.described(kept), [result for result in results if isinstance(result, str)]


def _kept_or_extracted(item: Utterance, extractor: Extractor, cache: Path) -> Utterance:
    if "file" not in item.files:
        raise MsaError("it names no recording under 'file'.")
    path, openface = item.files["file"], item.files.get("openface")
    sources = [
        path,
        subtitles_beside(path),
        (openface or path.with_suffix(".csv")) if extractor.sessions.openface else None,
    ]
    stamps = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in sources if file]
    key = repr((stamps, list(item.words), sorted(extractor.feature_sets.items()), extractor.sessions.recogniser_name))
    kept = cache / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"
    if not kept.exists():
        done = extractor.clip(item, path, openface)
        with whole_file(kept) as draft:
            np.savez(
                draft, allow_pickle=False, words=np.array(done.words), times=np.asarray(done.times), **done.features
            )
    with np.load(kept) as arrays:
        features = {name: arrays[name] for name in MODALITIES if name in arrays}
        return replace(item, words=arrays["words"].tolist(), times=arrays["times"], features=features)
