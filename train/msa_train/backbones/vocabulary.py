"""A backbone with fewer word pieces. In a small model, their table is most of the size."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from msgspec import structs
from tokenizers import Tokenizer

from msa_runtime.errors import MsaError
from msa_train.backbones.pretrained import Pretrained


def with_vocabulary(start: Pretrained, size: int, texts: Iterable[str]) -> Pretrained:
    """Keep the pieces that `texts` use most, and every single character, so that any word can still be spelt."""
    description = json.loads(start.tokenizer_json)
    model, text = description["model"], start.text
    if model["type"] != "WordPiece":
        raise MsaError(
            f"vocabulary={size} needs a WordPiece tokenizer, such as BERT's or MiniLM's, but {text.tokenizer} has a "
            f"{model['type']} one. Add --set vocabulary=0."
        )
    if size >= text.vocabulary_size:
        return start
    ids: dict[str, int] = model["vocab"]
    needed = {text.pad_id, text.start_id, text.end_id, ids[model["unk_token"]]}
    needed |= {ids[piece] for piece in ids if len(piece.removeprefix(model["continuing_subword_prefix"])) == 1}
    needed |= {token["id"] for token in description["added_tokens"]}
    if size < len(needed):
        raise MsaError(f"vocabulary={size} is too few: {text.tokenizer} needs {len(needed)} pieces for its characters.")

    encodings = Tokenizer.from_str(start.tokenizer_json).encode_batch(list(texts), add_special_tokens=False)
    uses = Counter(chain.from_iterable(encoding.ids for encoding in encodings))
    # Among the pieces that no text uses, a lower id is a commoner word. "[unused7]" and its like are no words at all.
    words = (number for piece, number in ids.items() if number not in needed and not piece.startswith("["))
    ranked = sorted(words, key=lambda number: (-uses[number], number))
    kept = sorted([*needed, *ranked[: size - len(needed)]])

    new_ids = {old: new for new, old in enumerate(kept)}
    model["vocab"] = {piece: new_ids[number] for piece, number in ids.items() if number in new_ids}
    for token in description["added_tokens"]:
        token["id"] = new_ids[token["id"]]
    description["post_processor"] = None  # it holds old ids, and the manifest names the start and end tokens
    return replace(
        start,
        shape=structs.replace(start.shape, vocabulary_size=len(kept)),
        weights=start.weights | {"words.weight": start.weights["words.weight"][kept]},
        text=structs.replace(
            text,
            tokenizer=f"{text.tokenizer}, cut to {len(kept)} pieces",  # so that no file's ids pass for its own
            vocabulary_size=len(kept),
            pad_id=new_ids[text.pad_id],
            start_id=new_ids[text.start_id],
            end_id=new_ids[text.end_id],
        ),
        tokenizer_json=json.dumps(description, ensure_ascii=False),
    )
