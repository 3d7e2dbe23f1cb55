"""Which of a table's columns plays which role."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msa_runtime.errors import MsaError, some_of

# The names by which each role is known. Two of them in one table are ambiguous.
_NAMES = {
    "text": ("text", "raw_text", "transcript", "sentence"),
    "id": ("id", "ids"),
    "label": ("label", "labels", "regression_labels"),
    "split": ("split", "splits"),
    "mode": ("mode",),  # MMSA's name for the split, which other tables use for other things
    "speaker": ("speaker", "speaker_id"),
    "audio": ("audio", "acoustic"),
    "visual": ("visual", "vision"),
    **{name: (name,) for name in ("file", "openface", "words", "video_id", "clip_id", "dialogue_id", "utterance_id")},
}
# These give way to a column that has the role's own name.
_COMMON_NAMES = {
    "text": ("utterance", "review", "review_text", "comment"),
    "label": ("sentiment", "rating", "stars"),
}
_KNOWN_NAMES = {name for names in (*_NAMES.values(), *_COMMON_NAMES.values()) for name in names}
_CONTENT_ROLES = ("text", "words", "file")
ROLES = ("text", "label", "id", "split", "speaker", "file", "openface")  # those that --column can name


def plain_name(typed: str) -> str:
    return "_".join(typed.lower().replace("-", " ").split())


@dataclass(frozen=True)
class Columns:
    """What the user said with --column and --keep. Among several files, each applies to those that have the column."""

    roles: Mapping[str, str] = field(default_factory=dict)  # such as {"text": "Review"}
    kept: Sequence[str] = ()
    _found: set[str] = field(default_factory=set)

    @classmethod
    def parse(cls, assignments: Iterable[str], kept: Sequence[str] = ()) -> Columns:
        roles: dict[str, str] = {}
        for assignment in assignments:
            role, _, name = assignment.partition("=")
            if role not in ROLES or role in roles or not name:
                raise MsaError(
                    f"--column takes ROLE=NAME, such as text=Review, not '{assignment}'. "
                    f"Each of these roles may be named once: {', '.join(ROLES)}."
                )
            roles[role] = name
        return cls(roles, list(dict.fromkeys(kept)))

    def known_count(self, names: Sequence[str]) -> int:
        """How many of these cells are columns' names, if they could be a header at all. Otherwise 0."""
        plain = [plain_name(name) for name in names]
        content = {name for role in _CONTENT_ROLES for name in self._names_for(role)}
        if content.isdisjoint(plain):
            return 0
        named = {plain_name(name) for name in (*self.roles.values(), *self.kept)}
        return sum(name in _KNOWN_NAMES or name in named for name in plain)

    def places(self, names: Sequence[str], source: str) -> dict[str, int]:
        """Each role's place among a table's columns."""
        places = {role: place for role, name in self.roles.items() if (place := self._place(name, names)) is not None}
        # A column that the user gave a role plays no other.
        plain = ["" if place in places.values() else plain_name(name) for place, name in enumerate(names)]
        for role in [role for role in _NAMES if role not in places]:
            known = _NAMES[role] if role in plain else (*_NAMES[role], *_COMMON_NAMES.get(role, ()))
            candidates = [place for place, name in enumerate(plain) if name in known]
            if len(candidates) == 1:
                places[role] = candidates[0]
            elif candidates and role != "label":  # scoring needs no label, and training will ask for one
                rivals = " and ".join(repr(names[place]) for place in candidates)
                remedy = f"Choose with --column {role}=NAME" if role in ROLES else "Remove all but one"
                raise MsaError(f"More than one column in {source} could be '{role}': {rivals}. {remedy}.")
        return places

    def kept_places(self, names: Sequence[str]) -> dict[str, int]:
        return {name: place for name in self.kept if (place := self._place(name, names)) is not None}

    def check_all_found(self) -> None:
        """For when every input has been read."""
        if absent := [name for name in (*self.roles.values(), *self.kept) if name not in self._found]:
            raise MsaError(f"No table among the inputs has a column named {some_of(absent)}. Check its header.")

    def no_header_error(self, source: str, beginning: str) -> MsaError:
        return MsaError(
            f"{source} has no header with a '{self.roles.get('text', 'text')}' column; it begins {beginning[:100]!r}. "
            "Name the column that holds the text with --column text=NAME (COLUMN= under make), or add a header."
        )

    def _names_for(self, role: str) -> list[str]:
        named = [plain_name(self.roles[role])] if role in self.roles else []
        return [*named, *_NAMES[role], *_COMMON_NAMES.get(role, ())]

    def _place(self, name: str, names: Sequence[str]) -> int | None:
        exact = [place for place, candidate in enumerate(names) if candidate == name]
        places = exact or [place for place, candidate in enumerate(names) if plain_name(candidate) == plain_name(name)]
        if len(places) > 1:
            raise MsaError(f"More than one column is named '{name}'. Rename all but one.")
        if places:
            self._found.add(name)
        return places[0] if places else None
