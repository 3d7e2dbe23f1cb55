"""Which of a table's columns plays which role."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Columns:
    """What the user said with --column and --keep."""

    roles: Mapping[str, str] = field(default_factory=dict)  # such as {"text": "Review"}
    kept: Sequence[str] = ()
