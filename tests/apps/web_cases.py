"""Words and feature files for the browser's tests, each with what Python makes of it."""

import json
from pathlib import Path

import numpy as np

from msa_runtime import MsaError, Predictor
from msa_runtime.data.utterances import Utterance, Utterances

_WORDS = ["ΟΔΥΣΣΕΥΣ", "ΤΕΛΟΣ.", "τέλος", "a𠮷b", "good𠀀𪜀film", "x\U0002b820y", "İstanbul", "ǅ", "a\u200bb", "🙂ok"]
_SENTENCE = "the film was really wonderful"


def write_tokens(bundles: list[Path], path: Path) -> None:
    words = Utterances([Utterance("", _WORDS)], "the words")
    ids = [list(Predictor(bundle, device="cpu").encoder.encode(words)[0].token_ids) for bundle in bundles]
    path.write_text(json.dumps({"words": _WORDS, "ids": ids}))


def write_feature_files(bundle: Path, folder: Path) -> None:
    """NAME.npz for each case, and verdicts.json with its scores or its refusal."""
    predictor, verdicts = Predictor(bundle, device="cpu"), {}
    for name, arrays in _feature_files(predictor).items():
        np.savez(folder / f"{name}.npz", **arrays)
        try:
            verdicts[name] = {"scores": [record["score"] for record in predictor.predict_file(folder / f"{name}.npz")]}
        except MsaError as error:
            verdicts[name] = {"refusal": str(error)}
    (folder / "verdicts.json").write_text(json.dumps(verdicts))


def _feature_files(predictor: Predictor) -> dict[str, dict]:
    rng, features = np.random.default_rng(0), predictor.bundle.manifest.inputs.features

    def rows(name, *shape, spread=1.0, offset=0.0):
        mean, std = features[name].moments
        return (mean + std * (offset + spread * rng.normal(size=(*shape, len(mean))))).astype(np.float32)

    def file(count, **audio):
        return {"text": [_SENTENCE] * count, "audio": rows("audio", count, 5, **audio), "visual": rows("visual", count)}

    few = file(6, spread=2.0)
    return {
        "many": file(300),
        "aliases": {"Sentence": few["text"], "acoustic": few["audio"], "vision": few["visual"]},
        "video-names": few | {"video": ["clip"] * 6},
        "left-padded": few | {"audio": np.pad(few["audio"], ((0, 0), (2, 0), (0, 0)))},
        "single": {"words": _SENTENCE.split(), "audio": few["audio"][0], "visual": few["visual"][0]},
        "markup": file(1) | {"text": ["<b>bold</b> <img src=x> is\x1cwonderful"]},
        "few-shifted": file(6, offset=4.0),
        "many-shifted": file(40, offset=4.0),
        "flat": file(40, spread=0.005),
        "far": file(2, spread=100.0),
        "too-few-rows": few | {"audio": few["audio"][:, :3]},
        "narrow": few | {"audio": few["audio"][..., :3]},
    }
