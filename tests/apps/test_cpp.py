"""The C++ library as `make cpp` built it: for release, under sanitizers, and for Arm."""

import json
import shutil
import subprocess
import sys
import wave

import numpy as np
import pytest
from native import BUILD, ROOT, WAYS, reference_cases, run

from msa_runtime import Predictor, Utterance, Utterances, read
from msa_runtime.bundle import Bundle


def replay(way, bundle, precision):
    done = run(way, "msa_check", "replay", bundle, precision)
    assert done.returncode == 0, (bundle, precision, done.stdout, done.stderr)
    return json.loads(done.stdout)


@pytest.mark.parametrize("way", WAYS)
def test_every_bundle_replays_its_reference_vectors(way, app_bundles):
    for name, bundle in app_bundles.items():
        for precision in {graph.precision for graph in Bundle.open(bundle).manifest.graphs} - {"fp16"}:
            if (way, precision) != ("haswell", "fp32"):
                result = replay(way, bundle, precision)
                apart = np.abs(np.subtract(result["scores"], replay("release", bundle, precision)["scores"])).mean()
                print(name, precision, way, f"mean {result['mean']:.2g} worst {result['worst']:.2g} apart {apart:.2g}")
                assert apart <= 0.015


@pytest.mark.parametrize("way", ["release", "sanitized"])
def test_the_c_interface(way, app_bundles, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")  # the library must set it
    done = run(way, "msa_c_interface_test", app_bundles["gfmam"])
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("way", ["release", "sanitized"])
def test_many_utterances_get_pythons_scores_in_their_order(way, app_bundles):
    said = ["a", "wonderfully", "unhurried", "film", "but", "the", "ending", "was", "so", "dull", "that", "we", "left"]
    sentences = [said[start:stop] for start in range(len(said)) for stop in range(start, len(said))] + [["😡"]]
    lines = "".join(json.dumps(words) + "\n" for words in sentences * 2)
    found = json.loads(run(way, "msa_check", "bulk", app_bundles["tmmda"], "2", stdin=lines).stdout)["scores"]
    predictor, given = Predictor(app_bundles["tmmda"]), {"words": sentences * 2, "without": ["audio", "visual"]}
    expected = np.where(predictor.can_read(**given), predictor.predict(**given), np.nan)
    np.testing.assert_allclose(np.array(found, float), expected, atol=0.05)


def assert_tokens_equal_pythons(way, bundle, sentences):
    done = run(way, "msa_check", "tokens", bundle, stdin="".join(json.dumps(words) + "\n" for words in sentences))
    expected = Predictor(bundle).encoder.encode(Utterances([Utterance("", words) for words in sentences], "test"))
    pairs = zip(sentences, done.stdout.splitlines(), expected, strict=True)
    assert [words for words, found, encoded in pairs if json.loads(found) != encoded.token_ids] == []


def test_tokens_equal_pythons_on_mosi_and_mosei(app_bundles, real_data):
    sentences = [item.words for name in ("mosi", "mosei") for item in read(real_data / name / "label.csv")]
    assert len(sentences) == 20_396
    assert_tokens_equal_pythons("release", app_bundles["gfmam"], sentences)


def test_tokens_equal_pythons_on_accents_other_scripts_and_emoji(app_bundles):
    blocks = [(0, 0x530), (0x1E00, 0x2065), (0x3000, 0x3100), (0x4E00, 0x4F00), (0xAC00, 0xAD00), (0xF900, 0xF940)]
    blocks += [(0xFF00, 0xFFF0), (0x1F300, 0x1FA00), (0x20000, 0x20010)]
    sentences = [[f"a{chr(code)}B", chr(code)] for start, stop in blocks for code in range(start, stop)]
    sentences += [["İSTANBUL", "ΟΔΟΣ", "Ame\u0301lie", "👩\u200d👩\u200d👧", "❤\ufe0f", "x" * 101, "[SEP]", "", "a b"]]
    assert_tokens_equal_pythons("sanitized", app_bundles["gfmam"], sentences)


def test_another_tokenizer_is_told_to_pass_ids(app_bundles):
    done = run("sanitized", "msa_check", "tokens", app_bundles["roberta"], stdin='["good"]\n')
    assert "WordPiece bundles only" in done.stderr


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("manifest.json", lambda content: content[:100], "is damaged"),
        ("manifest.json", lambda content: b"[]", "is damaged"),
        ("manifest.json", lambda content: content.replace(b'"format_version": 1', b'"format_version": 4'), "version 4"),
        ("manifest.json", lambda content: content.replace(b'"model.int8', b'"../model.int8'), "outside its folder"),
        ("manifest.json", lambda content: content.replace(b'"width": 13', b'"width": -1'), "widths disagree"),
        ("model.int8.onnx", lambda content: content[:-9], "does not match its hash"),
        ("tokenizer.json", lambda content: b"", "does not match its hash"),
    ],
)
def test_a_damaged_or_newer_bundle_is_an_error(name, damage, message, app_bundles, tmp_path):
    copy = shutil.copytree(app_bundles["roberta"], tmp_path / "copy")
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    done = run("sanitized", "msa_check", "replay", copy)
    assert done.returncode == 1
    assert done.stderr.startswith("Error: ")
    assert message in done.stderr


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Built against the installed library."""
    tmp_path = tmp_path_factory.mktemp("example")
    for command in (
        ["--install", BUILD / "release", "--prefix", tmp_path / "installed"],
        ["-S", ROOT / "runtime/cpp/example", "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={tmp_path / 'installed'}"],
        ["--build", tmp_path / "build"],
    ):
        subprocess.run(["cmake", *command], check=True, stdout=sys.stderr)
    return lambda *arguments: subprocess.run([tmp_path / "build/example", *arguments], capture_output=True, text=True)


def test_the_example_scores_words(example, app_bundles):
    printed = example(app_bundles["gfmam"], "it", "was", "wonderful").stdout
    expected = Predictor(app_bundles["gfmam"]).predict(text="it was wonderful", without=["audio", "visual"])
    assert float(printed) == pytest.approx(expected[0], abs=0.05)


def test_the_example_scores_a_wav_file(example, listening_bundle, tmp_path):
    utterances, expected = reference_cases(listening_bundle)
    words, sound = utterances[1].text.split(), listening_bundle / "reference.wav"
    assert float(example(listening_bundle, sound, *words).stdout) == pytest.approx(expected[1], abs=0.05)
    assert example(listening_bundle, sound).stderr.startswith("Heard: the soup was cold")

    def in_stereo(rate):
        with wave.open(str(tmp_path / "stereo.wav"), "wb") as file:
            file.setparams((2, 2, rate, 0, "NONE", ""))
            file.writeframes(np.fromfile(sound, "<i2", offset=44).repeat(2).tobytes())
        return example(listening_bundle, tmp_path / "stereo.wav", *words)

    assert float(in_stereo(16_000).stdout) == pytest.approx(expected[1], abs=0.05)
    assert "Convert it" in in_stereo(44_100).stderr
    (tmp_path / "cut.wav").write_bytes(sound.read_bytes()[:44])
    assert "The sound is empty" in example(listening_bundle, tmp_path / "cut.wav", *words).stderr
