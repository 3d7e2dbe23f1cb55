"""Pipes, streams, microphones and arrays all give the samples that a file does."""

import os
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pytest

from msa_runtime import MsaError
from msa_runtime.media.live.sources import source_named, source_of_arrays
from recordings import RATE, samples_of, write_recording, write_wav


def tone(rate=RATE, seconds=2):
    return (0.3 * np.sin(2 * np.pi * 440 * np.arange(seconds * rate) / rate)).astype(np.float32)


def heard(source, most=np.inf):
    blocks = [np.empty(0, np.float32)]
    with source.sound as sound:
        while not sound.is_finished and sum(map(len, blocks)) < most:
            blocks += sound.take()
    sound.check()
    return np.concatenate(blocks)


@pytest.fixture
def through_a_pipe(tmp_path):
    def send(content, rate=None):
        os.mkfifo(pipe := tmp_path / "pipe")
        threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
        return heard(source_named(str(pipe), rate))

    return send


@contextmanager
def serving(folder, tls=None):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as running:
        if tls:
            running.socket = tls.wrap_socket(running.socket, server_side=True)
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running.server_port
        running.shutdown()


@pytest.fixture
def server(tmp_path):
    """The address at which tmp_path is served."""
    with serving(tmp_path) as port:
        yield f"127.0.0.1:{port}"


@pytest.mark.parametrize(
    ("name", "codec", "rate"), [("a.wav", "pcm_s16le", 44_100), ("a.flac", "flac", 8_000), ("a.ogg", "libopus", 48_000)]
)
def test_a_pipe_gives_the_files_samples(name, codec, rate, through_a_pipe, tmp_path):
    path = write_recording(tmp_path / name, [tone(), 0.5 * tone()], codec=codec, rate=rate)
    np.testing.assert_array_equal(through_a_pipe(path.read_bytes()), samples_of(path))


def test_raw_samples_are_read_at_their_rate(through_a_pipe):
    found = through_a_pipe((tone(8_000) * 2**15).astype("<i2").tobytes(), rate=8_000)
    np.testing.assert_allclose(found[100:-100], tone()[100:-100], atol=0.002)


@pytest.mark.parametrize("content", [b"", b"hello\n", bytes(3000)], ids=["nothing", "text", "raw"])
def test_a_pipe_with_no_container_is_told_of_rate(content, through_a_pipe):
    with pytest.raises(MsaError, match="--rate 16000"):
        through_a_pipe(content)


def test_a_stream_is_heard_and_its_password_stays_out_of_rows_and_messages(server, tmp_path):
    path = write_wav(tmp_path / "a.wav", tone())
    source = source_named(f"http://ann:secret@{server}/a.wav?token=secret")
    assert source.name == f"http://{server}/a.wav"
    np.testing.assert_array_equal(heard(source), samples_of(path))
    with pytest.raises(MsaError, match="404") as refused:
        heard(source_named(f"http://ann:secret@{server}/absent.wav"))
    assert "secret" not in str(refused.value)


def test_a_server_is_heard_only_if_its_certificate_is_trusted(tmp_path, monkeypatch):
    path, key, certificate = write_wav(tmp_path / "a.wav", tone()), tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with serving(tmp_path, context) as port:
        address = f"https://localhost:{port}/a.wav"
        with pytest.raises(MsaError, match="Cannot listen"):
            heard(source_named(address))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        np.testing.assert_array_equal(heard(source_named(address)), samples_of(path))


def test_a_playlist_may_name_a_stream_but_no_file(server, tmp_path):
    part = write_recording(tmp_path / "a.ts", tone())

    def listed(name):
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:2", "#EXTINF:2,", name, "#EXT-X-ENDLIST", ""]
        (tmp_path / "a.m3u8").write_text("\n".join(lines))
        return heard(source_named(f"http://{server}/a.m3u8"))

    assert len(listed("a.ts")) >= 2 * RATE
    with pytest.raises(MsaError):
        listed(part.as_uri())


def test_a_mistaken_source_gets_a_message(tmp_path):
    for given, rate, message in [
        (str(tmp_path / "absent"), None, "does not exist"),
        (tmp_path.as_uri(), None, "begins with one of: http"),
        ("-", 16, "not 16"),
    ]:
        with pytest.raises(MsaError, match=message):
            source_named(given, rate)


def test_arrays_may_have_any_rate_type_and_length_and_share_one_buffer():
    def reusing_one_buffer(samples):
        buffer = np.empty(160, np.float32)
        for piece in samples.reshape(-1, 160):
            buffer[:] = piece
            yield buffer

    np.testing.assert_array_equal(heard(source_of_arrays(reusing_one_buffer(tone()), RATE)), tone())
    stereo = np.column_stack([tone(48_000) * 2**15] * 2).astype(np.int16)
    found = heard(source_of_arrays([stereo[:0], stereo[:7], stereo[7:]], 48_000))
    np.testing.assert_allclose(found[100:-100], tone()[100:-100], atol=0.002)


@pytest.mark.parametrize("blocks", [tone(), [b"\0\0"], [tone()[None]], [[1, 2]]], ids=["flat", "bytes", "wide", "int"])
def test_other_blocks_get_a_message(blocks):
    with pytest.raises(MsaError, match=r"each \(samples,\) or \(samples, channels\)"):
        heard(source_of_arrays(blocks, RATE))


def test_a_microphone_is_chosen_read_and_closed(monkeypatch, caplog):
    """No test machine has one, so this stands in for the library."""
    desk = {"index": 3, "name": "Desk", "max_input_channels": 1, "default_samplerate": 48_000.0}
    blocks, closed = iter(tone(48_000, 60).reshape(-1, 2_400, 1)), threading.Event()

    def query_devices(device=None, kind=None):
        if kind and device not in (None, 3, "Desk"):
            raise ValueError(device)
        return desk if kind else [desk]

    class InputStream:
        def __init__(self, rate, device, channels, dtype):
            assert (rate, device) == (48_000, 3)

        def __enter__(self):
            return SimpleNamespace(read=lambda count: (next(blocks), True))

        def __exit__(self, *exception):
            closed.set()

    library = SimpleNamespace(query_devices=query_devices, InputStream=InputStream, PortAudioError=RuntimeError)
    monkeypatch.setitem(sys.modules, "sounddevice", library)
    with pytest.raises(MsaError, match="mic:3  Desk"):
        source_named("mic:Headset")
    np.testing.assert_allclose(heard(source_named("mic:3"), most=RATE)[100:RATE], tone()[100:RATE], atol=0.002)
    assert closed.wait(60)
    assert "Some sound from the microphone Desk was lost" in caplog.text
