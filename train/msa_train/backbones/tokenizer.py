"""A backbone's tokenizer as a bundle's tokenizer.json, which is given one word at a time."""

import json
from typing import Any

_NEVER = -1e4  # as the log-probability of a piece


def word_tokenizer(tokenizer: Any, lowercase: bool) -> str:
    """It holds every choice about text, so that no runtime has to make one."""
    description = json.loads(tokenizer.backend_tokenizer.to_str())
    description["truncation"] = description["padding"] = None
    _make_special_tokens_unspeakable(description)
    _space_each_word(description)
    if lowercase:
        _lower_case(description)
    return json.dumps(description, ensure_ascii=False)


def _make_special_tokens_unspeakable(description: dict[str, Any]) -> None:
    """Someone who says "[SEP]" has said a word, not ended the utterance."""
    model, added = description["model"], description["added_tokens"]
    description["added_tokens"] = [token for token in added if not token["special"]]
    # All join the vocabulary. The library numbers any others afresh, and would give them the special tokens' ids.
    if model["type"] == "Unigram":
        special = {token["content"] for token in added if token["special"]}
        model["vocab"] = [[piece, _NEVER if piece in special else score] for piece, score in model["vocab"]]
        model["vocab"] += [[token["content"], _NEVER] for token in added if token["id"] >= len(model["vocab"])]
    else:
        model["vocab"] |= {token["content"]: token["id"] for token in added}


def _space_each_word(description: dict[str, Any]) -> None:
    splitter = description["pre_tokenizer"] or {}
    if splitter.get("type") == "ByteLevel":
        splitter["add_prefix_space"] = True
    elif any(step["type"] == "ByteLevel" for step in splitter.get("pretokenizers", ())):
        _add_normalizer(description, {"type": "Prepend", "prepend": " "})  # the step itself would space every part


def _lower_case(description: dict[str, Any]) -> None:
    normalizer = description["normalizer"]
    if normalizer and normalizer["type"] == "BertNormalizer":
        if normalizer["strip_accents"] is None:  # unset, it follows `lowercase`, and a cased model knows accents
            normalizer["strip_accents"] = normalizer["lowercase"]
        normalizer["lowercase"] = True
    else:
        _add_normalizer(description, {"type": "Lowercase"})


def _add_normalizer(description: dict[str, Any], step: dict[str, str]) -> None:
    earlier = [description["normalizer"]] if description["normalizer"] else []
    description["normalizer"] = {"type": "Sequence", "normalizers": [*earlier, step]}
