"""The exceptions that users are meant to see, and help with wording them."""

import re
from collections.abc import Sequence
from typing import Any

# Control characters but for tabs and line ends, and the halves of characters that a cut emoji or a file name can hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class MsaError(ValueError):
    """A mistake that the user can put right. The message says what was found, where, and what to do."""


class PartlyReadError(MsaError):
    """Some files could not be read. `problems` names each, and `records` has the results of the others."""

    def __init__(self, problems: Sequence[str], records: Sequence[Any] = ()) -> None:
        super().__init__(problems, records)
        self.problems, self.records = list(problems), list(records)

    def __str__(self) -> str:
        count = len(self.problems)
        return "\n".join([f"{count} {'file was' if count == 1 else 'files were'} left out:", *self.problems])


def some_of(names: Sequence[str], shown: int = 5) -> str:
    """A list of ids or keys, short enough for a message."""
    listed = ", ".join(names[:shown])
    return listed if len(names) <= shown else f"{listed} and {len(names) - shown} more"


def printable(text: str) -> str:
    """Someone's text, with whatever would steer a terminal written out, as \\x1b is."""
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
