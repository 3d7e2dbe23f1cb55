"""One split of the MMSA toolkit's aligned_50.pkl or unaligned_50.pkl, or what MMSA-FET writes: a dict of columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from msa_runtime.data.limits import MAX_UTTERANCES, check_limit
from msa_runtime.data.pooling import pool_evenly
from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.data.values import as_label, as_text
from msa_runtime.data.word_pieces import UNNAMED_TOKENIZER
from msa_runtime.data.words import split_words

_KEYS = {"audio": "audio", "visual": "vision"}


def from_mmsa(columns: Mapping[str, Any], source: str) -> Utterances:
    """Aligned rows stay per word piece, until `as_words` is given a vocabulary to join them with."""
    if np.ndim(columns["text_bert"]) == 2:  # MMSA-FET's features of one video
        columns = {key: [value] for key, value in columns.items()}
    tokens = np.asarray(columns["text_bert"])  # (N, 3, 50): ids, mask, segment
    check_limit(len(tokens), MAX_UTTERANCES, "utterances", source)
    tracks = {name: np.asarray(columns[key]) for name, key in _KEYS.items() if key in columns}
    ids = columns.get("id", range(len(tokens)))
    texts, labels = (columns.get(key, [None] * len(tokens)) for key in ("raw_text", "regression_labels"))
    if any(len(column) != len(tokens) for column in (*tracks.values(), ids, texts, labels)):
        raise ValueError("its columns differ in length")
    # The toolkit's unaligned files give lengths, and have more frames than tokens.
    aligned = all(track.shape[1] == tokens.shape[2] for track in tracks.values()) and "audio_lengths" not in columns
    is_tokenised = aligned or "raw_text" not in columns
    on_the_left = {name: _is_padded_on_the_left(track) for name, track in tracks.items()}
    items = []
    for index, (token_ids, mask, _) in enumerate(tokens):
        item = Utterance(as_text(ids[index]), split_words(as_text(texts[index])), label=as_label(labels[index]))
        if is_tokenised:
            item.token_ids = token_ids[mask > 0].astype(int).tolist()
        for name, track in tracks.items():
            if aligned:
                item.features[name] = track[index][mask > 0].astype(np.float32)
            else:
                lengths = columns.get(f"{_KEYS[name]}_lengths")
                frames = _real_frames(track[index], 0 if lengths is None else int(lengths[index]), on_the_left[name])
                item.features[name] = pool_evenly(frames, len(item.words if item.token_ids is None else item.token_ids))
        items.append(item)
    return Utterances(
        items,
        source,
        widths={name: track.shape[2] for name, track in tracks.items()},
        tokenizer=UNNAMED_TOKENIZER if is_tokenised else None,
        layout=f"MMSA pickle, {'aligned' if aligned else 'unaligned'}",
    )


def _is_padded_on_the_left(track: NDArray[Any]) -> bool:
    return bool(track[:, -1:].any((1, 2)).sum() > track[:, :1].any((1, 2)).sum())


def _real_frames(frames: Floats, stated_length: int, padded_on_the_left: bool) -> Floats:
    """Zeros pad the frames, and also stand where the face was lost. The stated length may end at the first loss."""
    frames = frames[::-1] if padded_on_the_left else frames
    is_used = (frames != 0).any(1)
    length = int(np.flatnonzero(is_used).max(initial=-1)) + 1
    if stated_length < len(frames):  # a length of all the frames says nothing
        length = max(length, stated_length)
    real = np.where(is_used[:length, None], frames[:length], np.nan)
    return real[::-1] if padded_on_the_left else real
