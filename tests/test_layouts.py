"""The same utterances, in every layout of the field."""

import pickle
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest

import layouts
from msa_runtime import MsaError, Predictor, Utterance, Utterances, read
from msa_runtime.cli import main as msa_run
from msa_runtime.data.pooling import pool_by_time, pool_evenly
from msa_runtime.data.word_pieces import as_words
from msa_train.data.splits import training_splits
from support import succeeds


def in_split_order(data):
    return data.with_items(item for split in layouts.SPLITS for item in data.split(split))


def assert_same(found, expected):
    assert found.widths == expected.widths
    assert [(item.words, item.split) for item in found] == [(item.words, item.split) for item in expected]
    np.testing.assert_allclose(found.labels(), expected.labels())
    for name in expected.widths:
        np.testing.assert_allclose(
            *(np.concatenate([item.features[name] for item in data]) for data in (found, expected)), atol=1e-6
        )


def read_back(layout, data, folder):
    found = as_words(read(layouts.WRITERS[layout](data, folder)))
    if layout == "SDK":  # HDF5 lists its videos by name
        by_id = {item.id: item for item in found}
        return found.with_items(by_id[f"{layouts.video_of(item)}[0]"] for item in data)
    assert [item.id for item in found] == [item.id for item in data]
    return found


@pytest.mark.parametrize("layout", layouts.WRITERS)
def test_the_sample_reads_back_from_every_layout_and_converts(layout, sample, tmp_path):
    data = sample.with_items(sample.items[::10])
    found = read_back(layout, data, tmp_path)
    assert_same(found, data)
    succeeds(msa_run, "inspect", found.source, "-o", tmp_path / "converted.npz")
    assert_same(read(tmp_path / "converted.npz"), as_words(read(found.source)))


@pytest.fixture(scope="module")
def real(real_bundle):
    return Predictor(real_bundle, device="cpu", precision="fp32")


@pytest.mark.parametrize("layout", layouts.WRITERS)
def test_real_utterances_score_the_same_in_every_layout(layout, real, aligned, tmp_path):
    data = in_split_order(aligned)
    np.testing.assert_allclose(real.score(read_back(layout, data, tmp_path)), real.score(data), atol=1e-4)


def test_tokenised_input_scores_the_same_under_another_tokenizers_name(real, aligned, tmp_path):
    data = in_split_order(aligned)
    np.testing.assert_allclose(real.score(read(layouts.tokenised_npz(data, tmp_path))), real.score(data), atol=1e-4)


def test_a_tokenised_file_trains_beside_one_with_words(sample, tmp_path):
    data = sample.with_items(sample.items[::10])
    train = training_splits([read(layouts.tokenised_npz(data, tmp_path)), data]).train
    assert [item.words for item in train] == [item.words for item in data.split("train")] * 2


def test_the_real_misa_pickle_scores_the_same(real, aligned, real_data):
    np.testing.assert_allclose(real.score(read(real_data / "mosi/misa_dev.pkl")), real.score(aligned), atol=1e-4)


def test_the_real_sdk_files_give_the_standard_folds_and_labels(real_data):
    sdk, standard = read(real_data / "mosi"), read(real_data / "mosi/utterances.npz")
    expected = {item.id: item for item in standard}
    for item in sdk:
        video, clip = item.id.rstrip("]").split("[")
        twin = expected.pop(f"{video}_{int(clip) + 1}")
        assert (item.split, item.label) == (twin.split, pytest.approx(twin.label, abs=0.01))
    assert not expected


def test_words_past_mmsas_cut_are_kept_with_missing_rows(sample, tmp_path):
    data = sample.with_items(sample.items[::10])
    long = max(as_words(read(layouts.mmsa(data, tmp_path, length=8))), key=lambda item: len(item.words))
    assert len(long.words) == max(len(item.words) for item in data)
    assert np.isfinite(long.features["audio"][:4]).all()
    assert np.isnan(long.features["audio"][6:]).all()


def test_pieces_are_joined_into_words_where_the_text_does_not_match():
    rows = np.array([[0], [1], [2], [4], [0]], np.float32)
    odd = Utterance("id", ["other"], {"audio": rows}, token_ids=[101, 2204, 2377, 2075, 102])
    usual = Utterance("usual", ["good"] * 9, token_ids=[101, *[2204] * 9, 102])
    item, _ = as_words(Utterances([odd, usual], "test", tokenizer="bert-base-uncased"))
    assert (item.words, item.features["audio"].tolist()) == (["good", "playing"], [[1], [3]])


def test_frames_are_pooled_over_their_finite_values():
    frames = np.array([[1], [-np.inf], [3], [7]])
    times = np.array([[0, 1], [1, 2], [2, 3], [3, 4.0]])
    np.testing.assert_array_equal(
        pool_by_time(frames, times, np.array([[0, 3], [1, 2], [2.5, 3.5], [8, 9]])), [[2], [np.nan], [5], [np.nan]]
    )
    assert pool_evenly(frames, 2).tolist() == [[1], [5]]
    assert pool_evenly(frames[2:], 4).tolist() == [[3], [3], [7], [7]]
    assert np.isnan(pool_evenly(frames[:0], 2)).all()


def test_a_python_2_pickle(tmp_path):
    def array(width):
        return (
            b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I1\nI%d\ntcnumpy\ndtype\n"
            % width
            + b"(S'f4'\nI0\nI1\ntR(I3\nS'>'\nNNNI-1\nI-1\nI0\ntbI00\nS'%s'\ntb" % (b"\\xc0\\x00\\x00\\x00" * width)
        )

    (path := tmp_path / "old.pkl").write_bytes(
        b"(dS'dev'\n((((S'caf\\xc3\\xa9'\nl" + array(2) + array(3) + b"tF1.5\nS'v[0]'\ntls."
    )
    (item,) = read(path)
    assert (item.id, item.words, item.label, item.split) == ("v[0]", ["café"], 1.5, "valid")
    assert item.features["audio"].tolist() == [[-2.0] * 3]


def test_npz_columns_from_pandas_in_half_precision(tmp_path):
    text, video = layouts.objects(["so good", float("nan")]), ["clip-a", "clip-b"]
    np.savez(tmp_path / "a.npz", text=text, audio=np.ones((2, 3), np.float16), video=video, label=[[1], [2]])
    data = read(tmp_path / "a.npz")
    assert [(item.words, item.label) for item in data] == [(["so", "good"], 1.0), ([], 2.0)]
    assert data.widths == {"audio": 3}


def test_npz_with_a_dict_for_each_split(tmp_path):
    np.savez(tmp_path / "a.npz", train={"text": ["good"], "label": [1]}, dev={"text": ["bad"], "label": [-1]})
    assert [(item.id, item.split) for item in read(tmp_path / "a.npz")] == [("train-0", "train"), ("valid-0", "valid")]


def test_a_glove_only_file_says_which_file_to_get(tmp_path):
    columns = {"text": np.zeros((2, 50, 300)), "audio": np.zeros((2, 50, 5)), "labels": np.zeros((2, 1, 1))}
    (tmp_path / "mosi_data.pkl").write_bytes(pickle.dumps({"train": columns}))
    with pytest.raises(MsaError, match=r"GloVe.*Get MAG's mosi\.pkl"):
        read(tmp_path / "mosi_data.pkl")


def mmsa_columns(text, token_ids, **others):
    tokens = np.array([[token_ids, [1] * len(token_ids), [0] * len(token_ids)]], float)
    rows = np.arange(1.0, len(token_ids) + 1)[None, :, None].repeat(2, 2)
    return {"raw_text": [text], "id": ["v$_$1"], "text_bert": tokens, "audio": rows, **others}


def words_and_rows(content, folder):
    (item,) = as_words(read(layouts.dump(content, folder / "a.pkl")))
    return item.words, item.features["audio"][:, 0].tolist()


def test_what_mmsa_fet_writes(tmp_path):
    cut = mmsa_columns("it was good", [101, 2009, 2001])
    words, rows = words_and_rows({"train": cut, "config": {"audio": {"tool": "librosa"}}}, tmp_path)
    assert (words, rows[:2], np.isnan(rows[2])) == (["it", "was", "good"], [2, 3], True)
    whole = mmsa_columns("", [101, 2204, 2377, 2075, 102])
    one_video = {key: whole[key][0] for key in ("text_bert", "audio")} | {"text": np.zeros((5, 768))}
    assert words_and_rows(one_video, tmp_path) == (["good", "playing"], [2, 3.5])


def test_token_ids_are_checked_against_the_raw_text(tmp_path):
    ids = [101, 2769, 679, 2682, 102]
    assert words_and_rows(mmsa_columns("我不想", ids), tmp_path) == (["我", "不", "想"], [2, 3, 4])
    with pytest.raises(MsaError, match="not what bert-base-uncased makes of its raw_text"):
        words_and_rows(mmsa_columns("I would not", ids), tmp_path)


@pytest.mark.parametrize("left", [False, True])
def test_unaligned_frames_after_a_lost_face_are_kept(left, tmp_path):
    frames = layouts.padded(np.array([[1.0], [0], [0], [0], [5], [7]]), 9, left)[None]
    columns = mmsa_columns("我不想", [101, 102], audio=frames, audio_lengths=[1])
    words, rows = words_and_rows(columns, tmp_path)
    assert words == ["我", "不", "想"]
    np.testing.assert_array_equal(rows, [1, np.nan, 6])


def test_an_aligned_mmsa_file_needs_no_hub_beside_a_bundle_with_its_vocabulary(real, aligned, tmp_path, monkeypatch):
    data = in_split_order(aligned)
    path = layouts.mmsa(data, tmp_path)
    monkeypatch.delattr("msa_runtime.data.word_pieces._fetched")
    np.testing.assert_allclose(real.score(read(path)), real.score(data), atol=1e-4)


def test_a_folder_that_the_sdk_has_aligned_keeps_its_folds(sample, tmp_path):
    data = sample.with_items(sample.items[::100])
    layouts.csd(data, tmp_path)
    for path in tmp_path.glob("*.csd"):
        with h5py.File(path, "a") as file:
            for video in list(videos := file[f"{path.stem}/data"]):
                videos.move(video, f"{video}[3]")
    shutil.copy(tmp_path / "COVAREP.csd", tmp_path / "LabelsEmotions.csd")
    (tmp_path / "Labels.csd").rename(tmp_path / "LabelsSentiment.csd")
    assert [item.id for item in read(tmp_path)] == [f"{item.id}[3]" for item in data]
    assert_same(read(tmp_path), data)


def test_clips_that_share_their_videos_name_get_their_own_ids(sample, tmp_path):
    data = sample.with_items(replace(item, id=item.split) for item in sample.items[::50])
    assert [item.id for item in read(layouts.mmim(data, tmp_path))][6:9] == ["train[6]", "train[7]", "valid[0]"]
