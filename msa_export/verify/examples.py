"""Made-up utterances for reference.json and example.npz. A bundle gets shipped, so it holds no one's data."""

from typing import Any

import numpy as np

from msa_export.verify.parity import FP32_BOUNDS, REDUCED_BOUNDS
from msa_runtime.data.encoding import Encoded, Encoder
from msa_runtime.data.utterances import Floats, Utterance, Utterances
from msa_runtime.spec import InputSpec
from msa_train.data.sample import template_sentence

EXAMPLES = 4  # the first few are plain, and make example.npz
_PLAIN = 16
# Text that each language's tokenizer must cut the same way.
_AWKWARD = (
    "I DIDN'T like it, honestly: 3/10!",
    "a naïve but lovely café scene",
    "the 电影 was great 😀",
    "unbelievably overcomplicated [SEP] storytelling",
    "superb",
    "",
)
# Text on either side of what a model can read, with no voice or face to go on.
_DOUBTFUL = ("", "\u200b", "😡", "😡!!", "?", "good 😡", "good 😡 😡", "这部电影太好看了")


def example_utterances(spec: InputSpec) -> Utterances:
    rng = np.random.default_rng(0)
    sentences = [template_sentence(rng)[0] for _ in range(_PLAIN)] + [text.split() for text in _AWKWARD]
    items = []
    for index, words in enumerate(sentences):
        features: dict[str, Floats] = {}
        for place, (name, feature) in enumerate(spec.features.items()):
            mean, std = feature.moments
            rows = mean + 0.7 * std * rng.normal(size=(1 if feature.per_utterance else len(words), feature.width))
            # Four digits keep reference.json small, and the values exact in every language.
            features[name] = rows = np.char.mod("%.4g", rows).astype(np.float32)
            if index >= EXAMPLES and index % 4 == place:
                del features[name]
            elif index >= EXAMPLES and index % 4 == 3 and len(words) > 1:
                rows[0, ::3] = rows[1:][-1:] = np.nan
        items.append(Utterance(f"example-{index}", words, features))
    widths: dict[str, int] = {name: feature.width for name, feature in spec.features.items()}
    sets: dict[str, str] = {name: part.feature_set for name, part in spec.features.items() if part.feature_set}
    return Utterances(items, "the made-up examples", widths, sets)


def at_token_limit(item: Encoded, spec: InputSpec) -> Encoded:
    """An utterance repeated until it is as long as any can be."""
    assert item.pieces_per_word is not None
    inner = np.resize(np.arange(len(item) - 2), spec.text.token_limit - 2)
    token_ids = [item.token_ids[0], *np.array(item.token_ids[1:-1])[inner].tolist(), item.token_ids[-1]]
    features = {
        name: rows if len(rows) == 1 else rows.repeat(item.pieces_per_word, axis=0)[inner]
        for name, rows in item.features.items()
    }
    return Encoded(token_ids, [1] * len(inner), features)


def reference_vectors(encoder: Encoder, utterances: Utterances, scores: Floats) -> dict[str, Any]:
    """The content of reference.json. A missing value is null, and a modality that is left out has no key."""
    cases = [
        {
            "words": list(item.words),
            **{name: rows.astype(str).astype(float).tolist() for name, rows in item.features.items()},
            "input_ids": list(tokens.token_ids),
            "pieces_per_word": tokens.pieces_per_word,
            "score": float(score),
        }
        for item, tokens, score in zip(utterances, encoder.encode(utterances), scores, strict=True)
        if encoder.can_read(tokens)
    ]
    doubtful = Utterances([Utterance("", text.split()) for text in _DOUBTFUL], utterances.source)
    readability = [
        {"words": list(item.words), "input_ids": list(tokens.token_ids), "readable": encoder.can_read(tokens)}
        for item, tokens in zip(doubtful, encoder.encode(doubtful), strict=True)
    ]
    bounds = {"fp32": FP32_BOUNDS, "fp16": REDUCED_BOUNDS, "int8": REDUCED_BOUNDS}
    return {
        "tolerance": {name: {"mean": bound.mean, "worst": bound.worst} for name, bound in bounds.items()},
        "cases": cases,
        "readability": readability,
    }
