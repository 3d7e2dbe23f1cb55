"""One split of the MMSA toolkit's aligned_50.pkl or unaligned_50.pkl: a dict of columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from msa_runtime.data.limits import MAX_UTTERANCES, check_limit
from msa_runtime.data.pooling import pool_evenly
from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.data.values import as_label, as_text
from msa_runtime.data.word_pieces import per_word

_KEYS = {"audio": "audio", "visual": "vision"}


def from_mmsa(columns: Mapping[str, Any], source: str) -> Utterances:
    tokens = np.asarray(columns["text_bert"])  # (N, 3, 50): ids, mask, segment
    check_limit(len(tokens), MAX_UTTERANCES, "utterances", source)
    tracks = {name: np.asarray(columns[key]) for name, key in _KEYS.items() if key in columns}
    labels = columns.get("regression_labels", [None] * len(tokens))
    if any(len(column) != len(tokens) for column in (*tracks.values(), columns["id"], columns["raw_text"], labels)):
        raise ValueError("its columns differ in length")
    # The toolkit's unaligned files give lengths, and have more frames than tokens.
    aligned = all(track.shape[1] == tokens.shape[2] for track in tracks.values()) and "audio_lengths" not in columns
    items = []
    for index, (token_ids, mask, _) in enumerate(tokens):
        item = Utterance(as_text(columns["id"][index]), as_text(columns["raw_text"][index]).split())
        item.label = as_label(labels[index])
        if aligned:
            item.features = {name: track[index][mask > 0].astype(np.float32) for name, track in tracks.items()}
            item = per_word(item, token_ids[mask > 0].astype(int).tolist())
        else:
            lengths = {name: columns.get(f"{_KEYS[name]}_lengths") for name in tracks}
            item.features = {
                name: pool_evenly(
                    _unpadded(tracks[name][index], None if known is None else int(known[index])), len(item.words)
                )
                for name, known in lengths.items()
            }
        items.append(item)
    widths = {name: track.shape[2] for name, track in tracks.items()}
    return Utterances(items, source, widths, layout=f"MMSA pickle, {'aligned' if aligned else 'unaligned'}")


def _unpadded(frames: Floats, length: int | None) -> Floats:
    """The real frames. Zeros pad them, on one side or the other."""
    used = np.flatnonzero((frames != 0).any(1))
    if not len(used):
        return frames[:0]
    if length is None:
        return frames[used[0] : used[-1] + 1]
    padded_on_the_left = used[-1] >= length and used[0] >= len(frames) - length
    return frames[len(frames) - length :] if padded_on_the_left else frames[:length]
