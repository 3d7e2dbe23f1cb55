"""A small synthetic data set, so that the whole pipeline runs before any real data is at hand.

The sentences come from templates. The voice and face tracks are noise around the speaker's mood, and in a third
of the utterances that mood is the opposite of the words, as in sarcasm. The label follows the mood.
"""

import numpy as np

from msa_runtime.data.utterances import Utterance, Utterances

SYNTHETIC = "synthetic"
# No standard extractor has these widths, so real features cannot pass for the sample's.
WIDTHS = {"audio": 13, "visual": 11}

_SUBJECTS = (
    "the film",
    "this book",
    "the ending",
    "her new album",
    "our hotel",
    "the soup",
    "that lecture",
    "the trip",
)
_FRAMES = (
    "{subject} was {verdict}",
    "honestly {subject} was {verdict}",
    "i thought {subject} was {verdict}",
    "well {subject} turned out to be {verdict}",
    "if you ask me {subject} was {verdict} from start to finish",
    "my friends and i agreed on the way home that {subject} was {verdict}",
)
_VERDICTS = {
    -3: ("absolutely dreadful", "a complete disaster", "unbearable"),
    -2: ("bad", "really boring", "a letdown"),
    -1: ("a bit dull", "slightly weak", "not great"),
    0: ("average", "ordinary", "about what i expected"),
    1: ("decent", "fairly nice", "not bad"),
    2: ("good", "really enjoyable", "a pleasure"),
    3: ("absolutely wonderful", "a masterpiece", "magnificent"),
}


def template_sentence(rng: np.random.Generator) -> tuple[list[str], int]:
    """Words, and the sentiment that they state."""
    stated = int(rng.integers(-3, 4))
    sentence = str(rng.choice(_FRAMES)).format(subject=rng.choice(_SUBJECTS), verdict=rng.choice(_VERDICTS[stated]))
    return sentence.split(), stated


def synthetic_sample() -> Utterances:
    rng = np.random.default_rng(0)
    directions = {name: rng.normal(size=width) for name, width in WIDTHS.items()}
    items = []
    for index, split in enumerate(["train"] * 384 + ["valid"] * 96 + ["test"] * 120):
        words, stated = template_sentence(rng)
        mood = -stated if rng.random() < 1 / 3 else stated
        features = {
            name: (mood / 3 * direction + rng.normal(size=(len(words), len(direction)))).astype(np.float32)
            for name, direction in directions.items()
        }
        items.append(Utterance(f"{SYNTHETIC}-{index}", words, features, float(mood), split))
    return Utterances(items, "the synthetic sample", WIDTHS, dict.fromkeys(WIDTHS, SYNTHETIC))
