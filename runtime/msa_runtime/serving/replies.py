"""From the JSON of requests to the JSON of their replies. Each gets what it would get alone."""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import msgspec
from fastapi import HTTPException

from msa_runtime.data.arrays import KEYS, from_arrays
from msa_runtime.data.utterances import Utterances
from msa_runtime.errors import MsaError
from msa_runtime.file_scoring import FileOptions, score_part
from msa_runtime.predictor import Predictor
from msa_runtime.scoring.records import Scored, ScoredFiles
from msa_runtime.serving.limits import MOST_UTTERANCES
from msa_runtime.serving.schemas import Keywords

_SOURCE = "the request"
_decode = msgspec.json.Decoder(Keywords).decode


@dataclass(frozen=True)
class _Request:
    utterances: Utterances
    without: frozenset[str]
    allow_unfamiliar: bool

    @property
    def can_share(self) -> bool:
        """Features are judged over a whole input, so another request's would change the verdict."""
        return bool(self.utterances) and not self.utterances.widths and self.utterances.tokenizer is None


def reply_to(predictor: Predictor, body: bytes) -> bytes:
    (reply,) = _scored_together(predictor, [_parsed(predictor, body)])
    return reply


def replies_to(predictor: Predictor, bodies: Sequence[bytes]) -> list[bytes | Exception]:
    """Texts share batches. Whatever fails there is done again alone, so that only its own sender gets the error."""
    groups: dict[frozenset[str], dict[int, _Request]] = defaultdict(dict)
    for place, body in enumerate(bodies):
        with suppress(Exception):
            if (request := _parsed(predictor, body)).can_share:
                groups[request.without][place] = request
    shared: dict[int, bytes] = {}
    for group in groups.values():
        with suppress(Exception):
            shared |= zip(group, _scored_together(predictor, list(group.values())), strict=True)
    return [shared.get(place) or _reply_or_error(predictor, body) for place, body in enumerate(bodies)]


def _reply_or_error(predictor: Predictor, body: bytes) -> bytes | Exception:
    try:
        return reply_to(predictor, body)
    except Exception as error:
        return error


def _parsed(predictor: Predictor, body: bytes) -> _Request:
    try:
        keywords = _decode(body.removeprefix(BOM_UTF8))  # which Windows puts before a file
    except msgspec.ValidationError as error:
        raise MsaError(
            f"Cannot read the request: {str(error)[:200]}. Expected an object such as "
            f'{{"text": ["I loved it"]}}, with keys from: {", ".join(Keywords.__struct_fields__)}.'
        ) from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        message = f'Cannot read the request ({error}). Send UTF-8 such as {{"text": "I loved it"}}, with null for NaN.'
        raise HTTPException(400, message) from error
    arrays = {key: value for key in KEYS if (value := getattr(keywords, key)) is not None}
    _check_count(arrays)
    _check_tokenizer(keywords.tokenizer, predictor.bundle.manifest.inputs.text.tokenizer)
    without = [keywords.without] if isinstance(keywords.without, str) else keywords.without
    return _Request(from_arrays(arrays, _SOURCE), frozenset(without), keywords.allow_unfamiliar)


def _check_count(arrays: dict[str, Any]) -> None:
    for key in ("text", "words", "input_ids"):
        if isinstance(rows := arrays.get(key), list) and len(rows) > MOST_UTTERANCES:
            message = f"'{key}' has {len(rows):,} entries, and the limit is {MOST_UTTERANCES:,}. Send them in parts."
            raise HTTPException(413, message)


def _check_tokenizer(named: str | None, own: str) -> None:
    """For another tokenizer's ids, `Predictor` may download a vocabulary. No request may cause that."""
    if named is not None and Path(named).name != Path(own).name:
        raise MsaError(f"This server takes the input_ids of {Path(own).name} only. Give 'text' or 'words' instead.")


def _scored_together(predictor: Predictor, requests: Sequence[_Request]) -> list[bytes]:
    manifest, first = predictor.bundle.manifest, requests[0]
    everything = first.utterances.with_items(item for request in requests for item in request.utterances)
    scored = score_part(predictor, everything, FileOptions(first.without, first.allow_unfamiliar))
    replies = []
    for start, end in pairwise(accumulate((len(request.utterances) for request in requests), initial=0)):
        own = ScoredFiles([_part_of(scored, slice(start, end))], [], manifest.label_scale, [], False)
        replies.append(msgspec.json.encode(list(own.records(own.columns(explained=False)))))
    return replies


def _part_of(scored: Scored, part: slice) -> Scored:
    return replace(
        scored,
        utterances=scored.utterances.with_items(scored.utterances.items[part]),
        scores=scored.scores[part],
        readable=scored.readable[part],
        modalities=scored.modalities and scored.modalities[part],
    )
