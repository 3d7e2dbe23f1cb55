"""make parity BUNDLE=FOLDER: how far apart the languages score a device folder's reference sound, words and faces.

Recordings that are named after the folder add their first 5 s, with neutral words.
"""

import sys
from itertools import combinations
from pathlib import Path

import numpy as np
from native import Said, python_answers, reference_cases, scores

from msa_runtime.media import decode

NAMES = {"release": "C++ on x86-64", "arm": "C++ on aarch64", "java": "Java"}
BOUND = 0.05


def main(bundle, *recordings):
    utterances = reference_cases(bundle)[0]
    for path in recordings:
        utterances.append(
            Said("that is what they told me", np.concatenate(list(decode.sound(path)))[: 5 * decode.RATE])
        )
    found = {"Python": np.array(python_answers(bundle, utterances))}
    found |= {name: scores(way, bundle, utterances) for way, name in NAMES.items()}
    size = sum(path.stat().st_size for path in bundle.iterdir())
    print(f"{bundle}: {size / 1e6:.1f} MB, {len(utterances)} utterances")
    distances = {f"{one} and {other}": np.abs(found[one] - found[other]) for one, other in combinations(found, 2)}
    for pair, distance in distances.items():
        print(f"{pair:<34} mean {distance.mean():.4f}  worst {distance.max():.4f}")
    return 0 if all(distance.mean() <= BOUND for distance in distances.values()) else 1


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
