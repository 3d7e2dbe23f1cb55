"""Which parts of the front end can go on a device with a model, and why the others cannot."""

from msa_export.front_end.fetch import fetch
from msa_export.front_end.parts import make_part
from msa_export.front_end.prepare import prepare_front_end
from msa_runtime.errors import MsaError
from msa_runtime.media.front_end import FrontEnd, Part, folder
from msa_runtime.media.recipe import recipe_of
from msa_runtime.media.request import FeatureRequest


def feature_part(kind: str, feature_set: str) -> Part:
    """The part that makes these features. If it is not prepared, only its own model is fetched."""
    recipe = recipe_of(kind, feature_set)
    if (part := FrontEnd.open().making(recipe)) and part.is_whole():
        return part
    try:
        return make_part(recipe, fetch([recipe.model], None)[recipe.model])
    except MsaError as error:
        raise MsaError(
            f"{folder()} lacks the {kind} graph for {feature_set}, and it could not be prepared. {error}\n"
            "Or set MSA_FRONT_END to the folder that the model was trained with."
        ) from error


def recogniser_part() -> Part:
    prepare_front_end(FeatureRequest([]))
    part = FrontEnd.open().in_use("speech")
    assert part
    return part
