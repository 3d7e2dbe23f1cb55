"""The one exception that users are meant to see, and help with wording it."""

import re
from collections.abc import Sequence

# Control characters but for tabs and line ends, and the halves of characters that a cut emoji or a file name can hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class MsaError(ValueError):
    """A mistake that the user can put right. The message says what was found, where, and what to do."""


def some_of(names: Sequence[str], shown: int = 5) -> str:
    """A list of ids or keys, short enough for a message."""
    listed = ", ".join(names[:shown])
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown} more"


def printable(text: str) -> str:
    """Someone's text, with whatever would steer a terminal written out, as \\x1b is."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
