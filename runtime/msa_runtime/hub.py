"""Bundles on the Hugging Face Hub. Each file is fetched when it is first needed, into the hub's own cache."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from msa_runtime.errors import MsaError

_PREFIX = re.compile(r"hf:[/\\]+")  # pathlib leaves one slash, or a backslash on Windows
_ADDRESS = re.compile(r"(?P<repository>[\w.-]+/[\w.-]+)(?:@(?P<revision>[\w./-]+))?")


@dataclass(frozen=True)
class HubAddress:
    repository: str
    revision: str | None = None

    @classmethod
    def parse(cls, place: str | Path) -> HubAddress | None:
        """None for a place on this disk."""
        if not (prefix := _PREFIX.match(str(place))):
            return None
        rest = str(place)[prefix.end() :].replace("\\", "/").rstrip("/")
        if not (found := _ADDRESS.fullmatch(rest)):
            raise MsaError(f"hf://{rest} names no bundle. Write hf://OWNER/NAME, or hf://OWNER/NAME@REVISION.")
        return cls(found["repository"], found["revision"])

    def __str__(self) -> str:
        return f"hf://{self.repository}" + (f"@{self.revision}" if self.revision else "")

    def pinned_to(self, fetched: Path) -> HubAddress:
        """At the commit that a file came from, so that a later upload cannot mix two bundles."""
        return replace(self, revision=fetched.parent.name)

    def fetch(self, name: str) -> Path:
        from huggingface_hub import errors, hf_hub_download  # slow to import, and a local bundle does without

        try:
            return Path(hf_hub_download(self.repository, name, revision=self.revision))
        except errors.LocalEntryNotFoundError as error:
            raise self._failure(name, "The hub cannot be reached, and that file is not in its cache.") from error
        except errors.EntryNotFoundError as error:
            raise self._failure(name, "It has no such file. Upload a bundle's whole folder.") from error
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError) as error:
            raise self._failure(name, "Check its name and revision. If it is private, run: hf auth login") from error
        except Exception as error:  # those of the hub and of its HTTP client share no narrower base class
            raise self._failure(name, str(error).strip().partition("\n")[0]) from error

    def _failure(self, name: str, cause: str) -> MsaError:
        return MsaError(f"Cannot fetch {name} from {self}. {cause}")
