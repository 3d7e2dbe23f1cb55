"""Real recordings, through the real front end."""

import difflib
import json
import shutil

import numpy as np
import pytest

from msa_export.export import export
from msa_runtime import MsaError, read
from msa_runtime.cli import main as msa_run
from msa_runtime.media import decode
from msa_runtime.media.extraction.extractor import Extractor
from msa_runtime.media.request import FeatureRequest
from msa_runtime.media.sessions import Sessions
from msa_train.cli import main as msa_train
from msa_train.run import Run
from recordings import samples_of, write_recording
from support import as_options, quick, records, refusal, succeeds

pytestmark = pytest.mark.usefixtures("front_end")

WORDS_ONLY = ["--without", "audio", "--without", "visual"]


def test_real_videos_give_nearly_all_their_words_with_voice_and_face(real_data):
    truth = {item.id: item.text.lower().replace("'", "").split() for item in read(real_data / "mosi/label.csv")}
    for name in ("0h-zjBukYpk_2", "Sqr0AcuoNnk_12"):
        items = read(real_data / f"clips/{name}.mp4")
        heard = [word.replace("'", "") for item in items for word in item.words]
        assert difflib.SequenceMatcher(None, truth[name], heard).ratio() > 0.85
        for item in items:
            assert all(np.isfinite(item.features[modality]).mean() > 0.8 for modality in ("audio", "visual"))
            assert (np.diff(item.times.ravel()) >= 0).all()


def test_voice_features_do_not_depend_on_gain_or_place_in_the_recording(short_video, real_data, tmp_path):
    samples = np.pad(samples_of(short_video), 8000)
    write_recording(tmp_path / "early.flac", samples, codec="flac")
    write_recording(tmp_path / "late.flac", np.pad(0.2 * samples, (96_000, 0)), codec="flac")
    (early,), (late,) = read(tmp_path / "early.flac"), read(tmp_path / "late.flac")
    row, moved, other = (item.features["audio"] for item in (early, late, another_voice(real_data)))
    assert (moved - row).std() < 0.25 * (other - row).std()


def another_voice(real_data):
    return read(real_data / "clips/1001_DFA_NEU_XX.flv").items[0]


def test_the_voice_graph_ignores_silence_and_length(short_video, real_data):
    encoder, samples = Sessions(FeatureRequest(["audio"])).voice_encoder, samples_of(short_video)
    row = encoder.row(samples)
    apart = (another_voice(real_data).features["audio"] - row).std()
    hiss = np.random.default_rng(0).normal(0, samples.std() / 100, 48_000).astype(np.float32)
    for same in (np.pad(samples, 50_000), np.concatenate([hiss, samples, hiss]), np.tile(samples, 20)):
        assert (encoder.row(same) - row).std() < 0.4 * apart
    for nothing in (samples[:0], 0 * samples, np.append(samples, np.float32("nan"))):
        assert np.isnan(encoder.row(nothing)).all()


def test_a_clip_in_another_language_has_a_voice_and_a_recording_of_it_has_none(real_data, tmp_path):
    shutil.copyfile(real_data / "voices/nemo/EB0_anger_11.opus", tmp_path / "polish.opus")
    (tmp_path / "clips.csv").write_text("file,label\npolish.opus,-2\n")
    (clip,), (unclear,) = read(tmp_path / "clips.csv"), read(tmp_path / "polish.opus")
    assert not clip.words and not unclear.words and not unclear.features
    assert clip.features["audio"].shape == (1, 2048)
    assert np.isfinite(clip.features["audio"]).all()


def test_subtitles_are_aligned_to_the_sound(short_video, tmp_path):
    write_recording(tmp_path / "a.flac", np.pad(samples_of(short_video), (32_000, 0)), codec="flac")
    (recognised,) = read(tmp_path / "a.flac")
    (tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:05,000\nAnd he is 1 of my favorite actors, ever!\n")
    (aligned,) = read(tmp_path / "a.flac")
    assert aligned.text == "And he is 1 of my favorite actors, ever!"
    assert recognised.times[0, 0] == pytest.approx(2, abs=0.1)
    last = recognised.words.index("ever")  # the clip is cut off inside the next word, which may be heard
    np.testing.assert_allclose(aligned.times[-3:, 0], recognised.times[last - 2 : last + 1, 0], atol=0.1)


def test_a_long_recording_is_cut_at_its_pauses(short_video, bundle, tmp_path):
    spoken = np.pad(samples_of(short_video), (0, 40_000))
    write_recording(tmp_path / "long.flac", np.tile(spoken, 5), codec="flac")
    found = records(
        succeeds(msa_run, "predict", tmp_path / "long.flac", "--bundle", bundle, "--format", "jsonl", *WORDS_ONLY)
    )
    np.testing.assert_allclose([record["start"] for record in found], np.arange(5) * len(spoken) / 16_000, atol=0.4)
    assert all("actors ever" in record["text"] for record in found)


@pytest.mark.parametrize("kind", ["silence", "hiss", "tones", "blip"])
def test_sound_without_speech_gives_no_words(kind, bundle, tmp_path):
    time = np.arange(48_000) / 16_000
    samples = {
        "silence": 0 * time,
        "hiss": np.random.default_rng(0).normal(0, 0.05, len(time)),
        "tones": 0.3 * np.sin(2 * np.pi * 220 * 2 ** (time * 4 // 1 % 5 / 6) * time),
        "blip": time[:100],
    }
    write_recording(tmp_path / "a.wav", samples[kind], codec="pcm_s16le")
    result = succeeds(msa_run, "predict", tmp_path / "a.wav", "--bundle", bundle, "--format", "jsonl", *WORDS_ONLY)
    assert "No speech was found" in result.stderr
    assert [record["text"] for record in records(result)] in ([[]] if kind in ("silence", "blip") else [[], [""]])


def test_a_video_with_no_sound_needs_subtitles(real_data, tmp_path):
    path = shutil.copyfile(real_data / "clips/01-01-08-02-01-01-19.mp4", tmp_path / "a.mp4")
    with pytest.raises(MsaError, match="has no audio track"):
        read(path)
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n00:01.000 --> 00:03.000\nKids are talking by the door\n")
    assert read(path).widths == {"visual": 768}


def test_a_bundle_trained_on_other_features_refuses_a_recording(real_bundle, short_video):
    message = refusal(msa_run, "predict", short_video, "--bundle", real_bundle)
    assert all(part in message for part in ("COVAREP", "--without audio --without visual"))


def test_extract_names_a_bad_clip_keeps_the_others_and_resumes(short_video, tmp_path, monkeypatch):
    (tmp_path / "Raw/v_1").mkdir(parents=True)
    shutil.copyfile(short_video, tmp_path / "Raw/v_1/1.mp4")
    (tmp_path / "Raw/v_1/2.mp4").write_bytes(short_video.read_bytes()[:999])
    (tmp_path / "label.csv").write_text(
        "video_id,clip_id,text,label,mode\nv_1,1,,2,train\nv_1,2,b,1,train\nv_1,3,c,1,test\n"
    )

    message = refusal(msa_run, "extract", tmp_path, "-o", tmp_path / "out.npz")
    assert all(part in message for part in ("2 clips were left out", "v_1_2: ", "v_1_3: "))
    (item,) = read(tmp_path / "out.npz")
    assert (item.id, item.label, item.words[-1], list(item.features)) == ("v_1_1", 2, "ever", ["audio", "visual"])

    (tmp_path / "label.csv").write_text("video_id,clip_id,text\nv_1,1,\n")
    monkeypatch.setattr(Extractor, "clip", lambda *_: pytest.fail("the clip was extracted again"))
    np.testing.assert_array_equal(read(tmp_path).items[0].features["audio"], item.features["audio"])


@pytest.mark.slow
def test_from_a_clip_list_to_a_report(real_data, short_video, backbone, front_end, tmp_path):
    lines = [
        f"{path},kids are talking,{index % 3 - 1},{'valid' if index < 3 else 'train'}"
        for index, path in enumerate(sorted((real_data / "ravdess").glob("*.ogg"))[:8])
    ]
    (clips := tmp_path / "clips.csv").write_text(
        "\n".join(["file,text,label,split", *lines, f"{short_video},,2,train", f"{short_video},good,2,train"])
    )
    succeeds(
        msa_train, "fit", "--model", "gfmam", "--data", clips, "--out", tmp_path / "run", *as_options(quick(backbone))
    )
    bundle = export(Run.open(tmp_path / "run"), tmp_path / "bundle", ["fp32"]).folder
    assert (
        records(succeeds(msa_run, "eval", clips, "--bundle", bundle, "--split", "all", "--format", "jsonl"))[0]["n"]
        == 10
    )

    dark = [0 * picture for picture in decode.pictures(short_video, np.arange(10) / 5)]
    faceless = write_recording(tmp_path / "faceless.mp4", samples_of(short_video), dark)
    options = ["--bundle", bundle, "--explain", "--format", "jsonl", "--report", tmp_path / "page.html"]
    result = succeeds(msa_run, "predict", short_video, faceless, *options)
    with_face, without_face = records(result)
    assert "No face was found" in result.stderr
    assert without_face["visual_influence"] == 0 != without_face["audio_influence"]
    assert with_face["visual_influence"] != 0
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("<rect") == 2

    manifest = json.loads((bundle / "manifest.json").read_text())
    manifest["inputs"]["features"]["audio"]["feature_set"] = "msa:wav2vec2@other"
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    assert "msa-export --front-end --for" in refusal(msa_run, "predict", short_video, "--bundle", bundle)
