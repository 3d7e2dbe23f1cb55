"""Progress bars. They show only on a terminal."""

from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import tqdm

from msa_runtime.data.utterances import Floats
from msa_runtime.media.decode import RATE


def seconds_shown(blocks: Iterable[Floats], seconds: float) -> Iterator[Floats]:
    """The same blocks. `seconds` is 0 where their length is not known."""
    with tqdm(desc="Listening", total=round(seconds) or None, unit="s", leave=False, disable=None) as bar:
        count = 0
        for block in blocks:
            yield block
            count += len(block)
            bar.update(count // RATE - bar.n)


def file_counter(total: int) -> Any:
    """A context whose `update()` counts one more file."""
    return tqdm(desc="Extracting", total=total, unit="file", leave=False, disable=None if total > 1 else True)
