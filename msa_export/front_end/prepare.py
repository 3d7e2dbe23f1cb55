"""Preparing the parts of the front end that are needed, and that its folder lacks."""

import logging
from pathlib import Path

from msgspec.structs import replace

from msa_export.front_end.fetch import fetch
from msa_export.front_end.parts import make_part
from msa_runtime.errors import MsaError
from msa_runtime.media.front_end import FrontEnd, Part, choose, folder
from msa_runtime.media.recipe import OUR_SET, USUAL, Recipe, recipe_of
from msa_runtime.media.request import FeatureRequest

log = logging.getLogger(__name__)

_OPTIONS = {"audio": "--voice-model", "visual": "--face-model"}


def prepare_front_end(request: FeatureRequest | None = None, **asked: str | Recipe | None) -> Path:
    """Prepare a recogniser, and the features of `request`: by default the voice and the face.

    `speech`, `audio` and `visual` may each be a model's id or folder, or a whole recipe. That part is then used from
    now on, unless `request` pins its features, in which case it only says where their weights are.
    """
    front_end, pinned = FrontEnd.open(), request.feature_sets if request else {}
    needed = {"speech", *(request or FeatureRequest()).modalities, *(kind for kind in asked if asked[kind])}
    ready: dict[str, Part] = {}
    lacking: dict[str, Recipe] = {}
    for kind in USUAL:
        is_foreign = kind in pinned and not (pinned[kind] or "").startswith(OUR_SET)
        if kind not in needed or is_foreign:
            continue
        # A request is content with any part that the folder has. Without one, the usual part replaces an unchosen one.
        present = front_end.in_use(kind) if request or kind in front_end.chosen else None
        recipe = _recipe(kind, asked.get(kind), pinned.get(kind), present)
        if (part := _prepared(front_end, kind, recipe)) and part.is_whole():
            ready[kind] = part
        elif recipe.model:
            lacking[kind] = recipe
        else:
            raise MsaError(
                f"The name {recipe.feature_set} does not say which model those weights are from. "
                f"Give its id or folder with {_OPTIONS.get(kind, '--speech-model')}."
            )

    recogniser = lacking["speech"].model if "speech" in lacking else None
    sources = fetch([recipe.model for recipe in lacking.values()], recogniser)
    for kind, recipe in lacking.items():
        ready[kind] = make_part(recipe, sources[recipe.model])
    for kind, part in ready.items():
        if request is None or (asked.get(kind) and kind not in pinned):
            choose(part)
    log.info("The front end is ready in %s", folder())
    return folder()


def _recipe(kind: str, asked: str | Recipe | None, pinned: str | None, present: Part | None) -> Recipe:
    if pinned:
        recipe = recipe_of(kind, pinned)
        return replace(recipe, model=asked) if isinstance(asked, str) else recipe
    if isinstance(asked, Recipe):
        return asked
    if asked and asked != USUAL[kind].model:
        # The usual recipe's layers were chosen for its own model, so another gets the plain recipe.
        return type(USUAL[kind])(model=asked, weights="")
    return present.recipe if present and not asked else USUAL[kind]


def _prepared(front_end: FrontEnd, kind: str, recipe: Recipe) -> Part | None:
    """Before its weights are known, a model on the hub goes by its id. A folder may have changed, and must be read."""
    if recipe.weights:
        return front_end.making(recipe)
    if Path(recipe.model).is_dir():
        return None
    parts = (part for part in front_end.parts if part.kind == kind)
    return next((part for part in parts if replace(part.recipe, weights="") == recipe), None)
