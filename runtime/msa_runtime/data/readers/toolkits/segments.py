"""MAG, MISA and MMIM: a list of (inputs, label, id), which differ only in their inputs."""

from collections import Counter
from typing import Any

import numpy as np

from msa_runtime.data.limits import MAX_UTTERANCES, MAX_WORDS, check_limit
from msa_runtime.data.pooling import pool_evenly
from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.data.values import as_label, as_text, malformed, no_words_error
from msa_runtime.errors import MsaError

# By the number of inputs: the layout, and where it keeps the words. Visual is always second, and acoustic third.
_LAYOUTS = {3: ("MAG", 0), 4: ("MISA", 3), 6: ("MMIM", 3)}


def from_segments(segments: Any, source: str, split: str | None) -> Utterances:
    check_limit(len(segments), MAX_UTTERANCES, "utterances", source)
    items, widths, layout = [], dict[str, int](), "MISA"
    for index, segment in enumerate(segments):
        with malformed(
            f"entry {index} of {source}", "((words, visual, acoustic), label, id), or MISA's or MMIM's form"
        ):
            inputs, label, name = segment
            if len(inputs) not in _LAYOUTS:
                raise ValueError(f"it has {len(inputs)} inputs")
            layout, place = _LAYOUTS[len(inputs)]
            check_limit(len(inputs[place]), MAX_WORDS, "words in one utterance", source)
            if len(inputs[place]) and not isinstance(inputs[place][0], str | bytes):
                raise no_words_error(source)
            words, features = [as_text(word) for word in inputs[place]], {}
            for modality, values in (("visual", inputs[1]), ("audio", inputs[2])):
                rows = np.asarray(values, np.float32)
                if rows.ndim != 2 or widths.setdefault(modality, rows.shape[1]) != rows.shape[1]:
                    raise ValueError(f"its {modality} has the shape {rows.shape}, unlike (rows, the file's one width)")
                if layout != "MMIM" and len(rows) != len(words):
                    raise MsaError(
                        f"Utterance {as_text(name)} in {source} has {len(rows)} {modality} rows for {len(words)} "
                        f"words. {layout}'s layout has one row per word; unaligned frames belong in MMIM's."
                    )
                features[modality] = pool_evenly(rows, len(words)) if layout == "MMIM" else rows
            items.append(Utterance(as_text(name), words, features, as_label(label), split))
    if len({item.id for item in items}) < len(items):
        _number_clips(items)
    return Utterances(items, source, dict(sorted(widths.items())), layout=f"{layout} pickle")


def _number_clips(items: list[Utterance]) -> None:
    """MMIM's MOSEI gives every clip its video's name alone."""
    seen: Counter[str] = Counter()
    for item in items:
        if not item.id.endswith("]"):
            video = item.id
            item.id = f"{video}[{seen[video]}]"
            seen[video] += 1
