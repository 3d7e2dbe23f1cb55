"""Putting the graphs for sound and faces in a bundle's folder."""

import logging
import shutil
from pathlib import Path

from msa_export.device.obstacles import obstacles
from msa_export.graph.mobile import save_ort_format
from msa_runtime.bundle import DeviceFrontEnd, FaceGraph, VoiceGraph
from msa_runtime.media.recipe import FaceRecipe
from msa_runtime.spec import InputSpec

log = logging.getLogger(__name__)

SAMPLE_RATE = 16_000
_LONGEST_SECONDS = 30  # a recogniser's time and memory grow with the square of the length


def write_front_end(spec: InputSpec, draft: Path, in_ort_format: bool, with_recogniser: bool) -> DeviceFrontEnd:
    cannot = obstacles(spec)
    for message in cannot.values():
        log.warning("%s", message)
    sets: dict[str, str] = {
        name: feature.feature_set
        for name, feature in spec.features.items()
        if feature.feature_set and name not in cannot
    }
    voice = face = recogniser = None
    suffix = ".ort" if in_ort_format else ".onnx"
    if "audio" in sets:
        voice = VoiceGraph(_write_graph("audio", sets["audio"], draft / f"voice{suffix}"))
    if "visual" in sets:
        recipe = FaceRecipe.named(sets["visual"])
        file = _write_graph("visual", sets["visual"], draft / f"face{suffix}")
        face = FaceGraph(file, recipe.crop, recipe.margin, recipe.interval)
    if with_recogniser:
        from msa_export.device.parts import recogniser_part
        from msa_export.device.recogniser import write_recogniser

        log.info("Adding the recogniser")
        recogniser = write_recogniser(recogniser_part(), draft)
    return DeviceFrontEnd(SAMPLE_RATE, _LONGEST_SECONDS * SAMPLE_RATE, voice, face, recogniser, cannot)


def _write_graph(kind: str, feature_set: str, path: Path) -> str:
    # The front end needs the `media` extra, which a model of words or of foreign features does without.
    from msa_export.device.parts import feature_part
    from msa_runtime.media.front_end import folder

    log.info("Adding %s", path.name)
    source = folder() / feature_part(kind, feature_set).graph
    if path.suffix == ".ort":
        save_ort_format(source.read_bytes(), path)
    else:
        shutil.copyfile(source, path)
    return path.name
