"""No file runs code, takes the memory that it merely declares, or ends in anything but a result or an MsaError."""

import contextlib
import io
import os
import pickle
import struct
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layouts
from msa_runtime import MsaError, read
from msa_runtime.data import arrays
from msa_runtime.data.readers.npz_writer import write_npz
from msa_runtime.data.readers.unpickle import unpickle
from msa_runtime.present.inspection import describe_data

FUZZ = settings(max_examples=int(os.environ.get("MSA_FUZZ_EXAMPLES", 150)))


class Calls:
    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


def load(content):
    return unpickle(io.BytesIO(content), "test")


@pytest.mark.parametrize("name", ["a.pkl", "a.npz"])
def test_a_pickle_cannot_run_code(name, tmp_path):
    payload = Calls(os.mkdir, (str(tmp_path / "ran"),))
    if name == "a.pkl":
        layouts.dump({"train": [payload]}, tmp_path / name)
    else:
        np.savez(tmp_path / name, text=layouts.objects([payload]))
    with pytest.raises(MsaError, match=r"mkdir.*could run code"):
        read(tmp_path / name)
    assert not (tmp_path / "ran").exists()


RECONSTRUCT = np.zeros(0).__reduce__()[:2]
OBJECTS_THAT_CLAIM_TO_BE_PLAIN = Calls(np.dtype, ("O8", False, True), (3, "|", None, None, None, -1, -1, 0))


@pytest.mark.parametrize(
    "forgery",
    [
        Calls(np.ndarray, ((1,), np.dtype("O"), b"A" * 8)),
        Calls(*RECONSTRUCT, (1, (1,), OBJECTS_THAT_CLAIM_TO_BE_PLAIN, False, b"A" * 8)),
        Calls(*RECONSTRUCT, (1, (5,), np.dtype("O"), False, [1])),
        Calls(np.float32(1).__reduce__()[0], (np.dtype("O"), b"A" * 8)),
        np.zeros(1, [("pointer", "O")]),
    ],
)
def test_bytes_cannot_be_passed_off_as_objects(forgery):
    with pytest.raises(MsaError):
        load(pickle.dumps(forgery))


@pytest.mark.parametrize("protocol", range(6))
def test_plain_content_loads_at_every_protocol(protocol):
    content = {
        "a": np.arange(6.0).reshape(2, 3).T,
        "b": [np.float32(1.5), np.str_("é"), b"", None],
        "c": np.array(["é"]),
        "d": np.zeros((0, 3)),
    }
    np.testing.assert_equal(load(pickle.dumps(content, protocol)), content)


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(Calls(*RECONSTRUCT, (1, (10**6, 10**6), np.dtype("f4"), False, b""))),
        pickle.dumps(Calls(*RECONSTRUCT, (1, (10**12, 0), np.dtype("f4"), False, b""))),
        b"\x80\x05" + pickle.BYTEARRAY8 + struct.pack("<Q", 2**34),
        b"\x80\x05" + pickle.BINBYTES8 + struct.pack("<Q", 2**40),
        b"\x80\x02N" + pickle.LONG_BINPUT + struct.pack("<I", 2**31),
    ],
)
def test_a_small_pickle_that_declares_much_is_refused(content):
    with pytest.raises(MsaError):
        load(content)


@pytest.mark.parametrize(("shape", "message"), [((10**6, 10**6), "the limit is"), ((10**5, 10**4), "holds only")])
def test_a_small_npz_that_declares_much_is_refused(shape, message, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("audio.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": shape})
    with pytest.raises(MsaError, match=message):
        read(tmp_path / "a.npz")


@pytest.mark.parametrize("code", [0xD800, 0x110000])
def test_text_arrays_with_codes_that_are_not_characters_are_refused(code, tmp_path):
    text = np.array([65, code], np.uint32).view("U2")
    np.savez(tmp_path / "a.npz", text=text)
    for path in (tmp_path / "a.npz", *(layouts.dump({"text": text}, tmp_path / f"{n}.pkl", n) for n in (4, 5))):
        with pytest.raises(MsaError, match="not characters"):
            read(path)


@pytest.fixture(scope="module")
def few(sample):
    return sample.with_items(sample.split(name).items[0] for name in layouts.SPLITS)


@pytest.mark.parametrize("trick", ["huge", "link", "external"])
def test_hdf5_cannot_declare_much_or_read_other_files(trick, few, tmp_path):
    (tmp_path / "secret").write_bytes(bytes(64))
    with h5py.File(layouts.csd(few, tmp_path) / "COVAREP.csd", "a") as file:
        video = file["COVAREP/data/synthetic-0"]
        del video["features"]
        if trick == "link":
            video["features"] = h5py.ExternalLink("Visual_Facet_41.csd", "Visual_Facet_41/data/synthetic-0/features")
        elif trick == "external":
            video.create_dataset(
                "features", (len(video["intervals"]), 1), "u1", external=[(str(tmp_path / "secret"), 0, 64)]
            )
        else:
            video.create_dataset("features", (10**7, 74), "f4", chunks=True)
    with pytest.raises(MsaError, match=r"is a link|does not hold"):
        read(tmp_path)


def read_or_refuse(path):
    with contextlib.suppress(MsaError):
        data = read(path)
        describe_data(data)
        for item in data:
            assert all(type(word) is str for word in item.words)
            for name, rows in item.features.items():
                assert rows.shape in [(count, data.widths[name]) for count in (1, len(item.token_ids or item.words))]


@pytest.fixture(scope="module", params=["MAG", "MMIM", "MMSA aligned", "MMSA unaligned", "ragged npz", "npz"])
def valid_file(request, few, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    if request.param == "npz":
        write_npz(few, path := folder / "a.npz")
    else:
        path = layouts.WRITERS[request.param](few, folder)
    return path, path.read_bytes()


@FUZZ
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), st.binary(max_size=3)), min_size=1, max_size=3))
def test_fuzzed_bytes(valid_file, edits):
    path, content = valid_file
    for place, cut, inserted in edits:
        start = int(place**3 * len(content))  # structure is densest at the start
        content = content[:start] + inserted + content[start + cut :]
    path.write_bytes(content)
    read_or_refuse(path)


@pytest.fixture(scope="module")
def valid_csd_files(few, tmp_path_factory):
    return {path: path.read_bytes() for path in sorted(layouts.csd(few, tmp_path_factory.mktemp("csd")).glob("*.csd"))}


@FUZZ
@given(st.integers(0, 3), st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), min_size=1, max_size=8))
def test_fuzzed_csd_files(valid_csd_files, chosen, edits):
    path, original = list(valid_csd_files.items())[chosen]
    content = bytearray(original)
    used = np.flatnonzero(content)  # most of the file is empty space
    for place, value in edits:
        content[used[place % len(used)]] = value
    path.write_bytes(content)
    try:
        read_or_refuse(path.parent)
    finally:
        path.write_bytes(original)


LEAVES = st.sampled_from(
    [
        None,
        0,
        -1,
        1.5,
        10**400,
        "",
        "a b",
        "train",
        b"\xff",
        np.zeros(()),
        np.zeros((2, 3)),
        np.zeros((1, 0)),
        np.ones((1, 3, 3)),
        np.array(["a"]),
    ]
)
KEYS = st.sampled_from([*arrays.KEYS, "train", "dev", "vision", "text_bert", "raw_text", "audio_lengths"])
STRUCTURES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=4) | st.tuples(inner, inner, inner) | st.dictionaries(KEYS, inner, max_size=5)
    ),
)


@FUZZ
@given(STRUCTURES | st.dictionaries(KEYS, STRUCTURES, min_size=1))
def test_fuzzed_structures(tmp_path, content):
    read_or_refuse(layouts.dump(content, tmp_path / "a.pkl"))


PIECES = [
    "text",
    "label",
    "id",
    "file",
    "split",
    ",",
    ";",
    "\t",
    '"',
    "\n",
    "\r",
    "1",
    "é",
    " ",
    "{",
    "}",
    "[",
    "]",
    '{"text":',
    '"audio":',
]


@FUZZ
@given(st.lists(st.sampled_from(PIECES), max_size=25), st.sampled_from(["a.csv", "a.tsv", "a.jsonl", "a.txt"]))
def test_fuzzed_text(tmp_path, pieces, name):
    (tmp_path / name).write_text("".join(pieces), encoding="utf-8", newline="")
    read_or_refuse(tmp_path / name)
