"""Recipes, and preparing the front end's folder from them."""

import json
import shutil

import msgspec
import numpy as np
import pytest
import tiny_models
from msgspec.structs import replace

from msa_export.cli import main as msa_export
from msa_export.front_end.fetch import needed_files
from msa_export.front_end.prepare import prepare_front_end
from msa_runtime.cli import main as msa_run
from msa_runtime.errors import MsaError
from msa_runtime.media.front_end import FrontEnd, UnpreparedError
from msa_runtime.media.recipe import FaceRecipe, VoiceRecipe
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions
from msa_runtime.spec import FeatureSpec
from recordings import write_recording
from support import refusal, succeeds

SOUND = np.random.default_rng(0).normal(0, 0.1, 24_000).astype(np.float32)
TIMES = np.array([(0.2, 0.5), (0.7, 1.2)], np.float32)
WORDS_ALONE, WITH_VOICE = FeatureRequest([]), FeatureRequest(["audio"])


def pinning(**feature_sets):
    specs = {kind: FeatureSpec(1, name, "training", [0], [1]) for kind, name in feature_sets.items()}
    return FeatureRequest(list(specs), specs)


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir()}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for seed, name in enumerate(["whisper", "other-whisper"]):
        tiny_models.whisper(seed).save_pretrained(folder / name)
    tiny_models.save_parakeet(folder / "parakeet")
    return folder


@pytest.fixture(scope="module")
def prepared_tiny(models, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MSA_FRONT_END", str(tmp_path_factory.mktemp("tiny-front-end")))
        return prepare_front_end(WITH_VOICE, speech=str(models / "parakeet"), audio=str(models / "whisper"))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MSA_FRONT_END", str(tmp_path / "front-end"))
    return tmp_path / "front-end"


@pytest.fixture
def tiny(prepared_tiny, folder):
    """A front end with a tiny recogniser and voice model, and no face model."""
    return shutil.copytree(prepared_tiny, folder)


def test_stored_bundles_names_still_mean_the_same_recipes(front_end):
    voice = ("openai/whisper-small", "whisper@af9d3c46d209517e", None, "word", 1, 0.05, 0.9, 2, 5, 100, 15, 600)
    face = (
        "facebook/dinov2-small",
        "dinov2@3cad7426be257301",
        None,
        "class",
        "word",
        False,
        112,
        0.4,
        1.15,
        (0.25, 0.12),
    )
    names = {"audio": "msa:whisper@af9d3c46d209517e", "visual": "msa:dinov2@3cad7426be257301"}
    assert msgspec.structs.astuple(VoiceRecipe.named(names["audio"])) == voice
    assert msgspec.structs.astuple(FaceRecipe.named(names["visual"])) == face
    assert Sessions(FeatureRequest()).feature_sets == {
        "audio": "msa:whisper@43ee107919cf257d?model=openai/whisper-base&layer=5&pooling=utterance&joined=4",
        "visual": "msa:dinov2@3cad7426be257301?layer=8&pooling=eyes-mouth&rows=utterance&plain=True&margin=1.0",
    }


@pytest.mark.parametrize("usual", [VoiceRecipe(), FaceRecipe()])
def test_any_change_to_a_recipe_gives_a_name_that_spells_it_out(usual):
    changes = {"layer": 3, "smallest_faces": (0.3,), "weights": "other@0123", "rows": "utterance", "plain": True}
    changes["pooling"] = "stretch" if usual.pooling == "word" else "patches"
    for field in set(usual.__struct_fields__) - {"model"}:
        changed = replace(usual, **{field: changes.get(field) or 2 * getattr(usual, field)})
        assert changed.feature_set != usual.feature_set
        assert type(usual).named(changed.feature_set) == changed


def test_a_name_says_its_model_unless_the_weights_are_the_usual_ones():
    other = VoiceRecipe("openai/whisper-base", "whisper@0123", layer=4)
    assert other.feature_set == "msa:whisper@0123?model=openai/whisper-base&layer=4"
    assert VoiceRecipe("my-copy").feature_set == VoiceRecipe().feature_set
    with pytest.raises(MsaError, match="Upgrade"):
        VoiceRecipe.named("msa:whisper@0123?pitch=yes")


def test_an_unprepared_front_end_says_how_to_prepare_it(folder, tmp_path):
    write_recording(tmp_path / "a.wav", np.zeros(1600), codec="pcm_s16le")
    assert "make front-end" in refusal(msa_run, "inspect", tmp_path / "a.wav")


def test_a_lacking_part_is_named_with_the_command_that_prepares_it(tiny, tmp_path):
    usual_face = pinning(visual=FaceRecipe().feature_set).expected
    with pytest.raises(UnpreparedError, match=r"facebook/dinov2-small.*msa-export --front-end --for '.*my bundle'"):
        Sessions(FeatureRequest(["visual"], usual_face, tmp_path / "my bundle"))


def test_words_alone_need_only_the_recogniser(models, folder):
    prepare_front_end(WORDS_ALONE, speech=str(models / "parakeet"))
    assert [part.kind for part in FrontEnd.open().parts] == ["speech"]
    assert Sessions(WORDS_ALONE).recogniser.listen(SOUND, ["the", "hat"]).times.shape == (2, 2)
    assert Sessions(pinning(visual="openface")).feature_sets == {"visual": "openface"}


def test_preparing_again_changes_nothing(models, tiny):
    before = stamps(tiny)
    prepare_front_end(WITH_VOICE, audio=str(models / "whisper"))
    prepare_front_end(pinning(audio=Sessions(WITH_VOICE).feature_sets["audio"], visual="Facet"))
    assert stamps(tiny) == before


def test_recipes_lie_side_by_side_and_each_bundle_gets_its_own(models, tiny):
    first = Sessions(WITH_VOICE)
    rows = first.voice_encoder.rows(SOUND, TIMES)
    prepare_front_end(WITH_VOICE, audio=VoiceRecipe(str(models / "whisper"), weights="", layer=1, pooling="stretch"))
    second = Sessions(WITH_VOICE)
    assert second.feature_sets["audio"] == first.feature_sets["audio"] + "&layer=1&pooling=stretch"
    np.testing.assert_array_equal(*second.voice_encoder.rows(SOUND, TIMES))
    assert not np.allclose(*rows)
    np.testing.assert_array_equal(Sessions(pinning(**first.feature_sets)).voice_encoder.rows(SOUND, TIMES), rows)


def test_a_bundles_features_are_prepared_on_an_empty_machine(models, tiny, bundle_copy, monkeypatch):
    original = Sessions(WITH_VOICE)
    rows, name = original.voice_encoder.rows(SOUND, TIMES), original.feature_sets["audio"]
    assert name.endswith("?model=whisper")  # and not the folder's place on this disk
    manifest = json.loads((bundle_copy / "manifest.json").read_text())
    manifest["inputs"]["features"]["audio"]["feature_set"] = name
    (bundle_copy / "manifest.json").write_text(json.dumps(manifest))
    shutil.rmtree(tiny)

    monkeypatch.chdir(models)
    command = ["--front-end", "--for", bundle_copy, "--speech-model", "parakeet"]
    assert "but 'other-whisper' has" in refusal(msa_export, *command, "--voice-model", "other-whisper")
    succeeds(msa_export, *command)
    assert {part.kind for part in FrontEnd.open().parts} == {"speech", "audio"}
    np.testing.assert_array_equal(Sessions(pinning(audio=name)).voice_encoder.rows(SOUND, TIMES), rows)


def test_a_stored_name_that_leaves_out_its_model_is_served_by_the_same_weights(tiny):
    bare = Sessions(WITH_VOICE).feature_sets["audio"].partition("?")[0]
    assert Sessions(pinning(audio=bare)).feature_sets == {"audio": bare}
    with pytest.raises(MsaError, match="--voice-model"):
        prepare_front_end(pinning(audio="msa:whisper@0123456789abcdef"))


@pytest.mark.parametrize("pattern", ["speech-*.onnx", "speech-*.weights"])
@pytest.mark.parametrize("damage", [lambda content: content[:-5000], lambda content: b"1234" + content[4:]])
def test_a_damaged_part_is_refused_and_prepared_again(pattern, damage, models, tiny):
    (path,) = tiny.glob(pattern)
    content = path.read_bytes()
    path.write_bytes(damage(content))
    with pytest.raises(UnpreparedError, match="damaged"):
        Sessions(WORDS_ALONE).recogniser.listen(SOUND)
    prepare_front_end(WORDS_ALONE, speech=str(models / "parakeet"))
    assert path.read_bytes() == content


def test_only_the_files_that_are_read_are_fetched():
    others = ["README.md", "tf_model.h5", "model.nemo", "onnx/model.onnx", "language_model/5gram.bin", "vocab.json"]
    offered = ["config.json", "pytorch_model.bin", *others]
    assert needed_files([*offered, "model.safetensors"], with_alphabet=False) == ["config.json", "model.safetensors"]
    assert needed_files(offered, with_alphabet=True) == ["config.json", "vocab.json", "pytorch_model.bin"]


def test_a_model_of_the_wrong_kind_is_refused(models, folder):
    assert "Cannot load" in refusal(msa_export, "--front-end", "--speech-model", models / "whisper")
    assert "go with --front-end" in refusal(msa_export, "--speech-model", models / "parakeet")
