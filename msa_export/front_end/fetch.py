"""Fetching models from the Hugging Face Hub: only the files that are read, after saying how large they are."""

import logging
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path

from huggingface_hub import hf_hub_download, list_repo_files

from msa_runtime.errors import MsaError

log = logging.getLogger(__name__)

_SETTINGS = ["config.json", "preprocessor_config.json", "processor_config.json"]
_ALPHABET = ["tokenizer.json", "tokenizer_config.json", "vocab.json", "special_tokens_map.json", "added_tokens.json"]
# A repository often holds the same weights in several formats. The first of these that it has is taken.
_WEIGHTS = [["model.safetensors*", "model-*.safetensors"], ["pytorch_model.bin*", "pytorch_model-*.bin"]]


def fetch(models: Collection[str], recogniser: str | None) -> dict[str, str]:
    """The folder of each model, which is an id or a folder already. `recogniser` also needs its alphabet."""
    folders = {model: model for model in models if Path(model).is_dir()}
    wanted: dict[str, list[str]] = {}
    sizes: dict[str, int] = {}
    for model in models:
        if model in folders:
            continue
        try:
            wanted[model] = needed_files(list_repo_files(model), with_alphabet=model == recogniser)
            files = [hf_hub_download(model, name, dry_run=True) for name in wanted[model]]
            sizes[model] = sum(file.file_size or 0 for file in files if file.will_download)
        except Exception as error:  # those of the hub and of its HTTP client share no narrower base class
            wanted.pop(model, None)
            folders[model] = _cached(model, error)
    if total := sum(sizes.values()):
        each = ", ".join(f"{model} ({size / 1e6:,.0f} MB)" for model, size in sizes.items() if size)
        log.info("Downloading %s MB from the Hugging Face Hub: %s", f"{total / 1e6:,.0f}", each)
    for model, names in wanted.items():
        try:
            paths = [hf_hub_download(model, name) for name in names]  # each shows its progress
        except Exception as error:
            raise _unavailable(model, error) from error
        if not paths:
            raise MsaError(f"'{model}' holds no Transformers model. Give one with a config.json and weights.")
        folders[model] = str(Path(paths[0]).parent)
    return folders


def needed_files(offered: Collection[str], with_alphabet: bool) -> list[str]:
    def matching(patterns: list[str]) -> list[str]:
        return [name for name in offered if any(fnmatch(name, pattern) for pattern in patterns)]

    weights = next(filter(None, map(matching, _WEIGHTS)), [])
    return matching(_SETTINGS + _ALPHABET if with_alphabet else _SETTINGS) + weights


def _cached(model: str, cause: Exception) -> str:
    """With no network, an earlier download will do."""
    try:
        return str(Path(hf_hub_download(model, "config.json", local_files_only=True)).parent)
    except OSError, ValueError:
        raise _unavailable(model, cause) from cause


def _unavailable(model: str, cause: Exception) -> MsaError:
    reason = str(cause).strip().partition("\n")[0]
    return MsaError(
        f"Cannot fetch the model '{model}': {reason}\n"
        "Check the network, and give a Hugging Face model id or a folder written by save_pretrained."
    )
