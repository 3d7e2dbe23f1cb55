"""How far a transcript is from the true one."""

import re
from pathlib import Path


def word_error_rate(true: str, heard: str) -> float:
    """The words changed, added or left out, as a share of the true ones. Case and punctuation do not count."""
    expected, found = (re.findall(r"[\w']+", text.lower()) for text in (true, heard))
    errors = list(range(len(found) + 1))  # between the true words so far and each beginning of the found ones
    for count, word in enumerate(expected, 1):
        earlier, errors = errors, [count]
        for place, other in enumerate(found):
            errors.append(min(earlier[place] + (word != other), earlier[place + 1] + 1, errors[place] + 1))
    return errors[-1] / len(expected)


def stm_text(path: Path) -> str:
    """Each line of an STM file has a recording, a channel, a speaker, two times, and then its words."""
    return " ".join(line.split(maxsplit=5)[5] for line in path.read_text(encoding="utf-8").splitlines())
