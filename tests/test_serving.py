"""`msa-run serve` as a process of its own, reached over loopback."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import httpx2
import jsonschema
import numpy as np
import psutil
import pytest
from fastapi import HTTPException, Request
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from msa_runtime import Predictor
from msa_runtime.cli import main as msa_run
from msa_runtime.serving.app import app_for
from msa_runtime.serving.limits import Limits, bounded
from msa_runtime.serving.replies import replies_to
from recordings import RATE, samples_of, write_wav
from support import SPEECH, WORDS_ONLY, records, refusal, succeeds

WITHOUT = ["audio", "visual"]
WORDS = {"without": WITHOUT}
TOKEN = "a-token-for-the-tests"
LIMITS = ["--max-json", "0.5", "--max-upload", "30", "--max-requests", "40", "--max-recordings", "1"]


class Server:
    def __init__(self, process, scratch):
        self.process, self.scratch = process, scratch
        announcement = [process.stderr.readline() for _ in range(2)]
        assert announcement[1].startswith("Serving on http://127.0.0.1:"), announcement
        self.port = int(announcement[1].rpartition(":")[2])
        self.client = httpx2.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=120, trust_env=False)

    def predict(self, **keys):
        return self.client.post("/predict", json=keys)

    def upload(self, name, content, **options):
        return self.client.post("/recordings", files={"file": (name, content)}, params=WORDS | options)

    def begin(self, path, length, beginning=b"", content_type="application/json"):
        """A request whose body has yet to arrive in full."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request("POST", path, beginning, {"Content-Length": str(length), "Content-Type": content_type})
        return connection

    def begin_upload(self, content):
        request = self.client.build_request("POST", "/recordings", files={"file": ("a.wav", content)})
        body = request.read()
        return self.begin("/recordings?without=audio&without=visual", len(body), body, request.headers["Content-Type"])

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.client.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return sum(sample.value for sample in samples if (sample.name, sample.labels) == (name, labels))

    def wait_for_queue(self, path, length):
        wait_until(lambda: self.metric("msa_queue_length", path=path) == length)

    def reader_at_work(self):
        def readers():
            children = psutil.Process(self.process.pid).children()
            return [child for child in children if any(file.path.endswith(".wav") for file in child.open_files())]

        return wait_until(readers)[0]

    def files_kept(self):
        return [path for path in self.scratch.rglob("*") if path.is_file()]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def serving(bundle, front_end, scratch):
    command = [Path(sys.executable).with_name("msa-run"), "serve", "--port", "0", "--threads", "2", "--bundle", bundle]
    places = {"MSA_FRONT_END": str(front_end), "TMPDIR": str(scratch), "XDG_CACHE_HOME": str(scratch), "MSA_TOKEN": ""}
    with subprocess.Popen(
        [*command, *LIMITS], stderr=subprocess.PIPE, text=True, env=os.environ | places, start_new_session=True
    ) as process:
        try:
            yield Server(process, scratch)
        finally:
            process.terminate()
        assert process.stderr.read() == "", "nothing is logged, whatever was sent"


@pytest.fixture(scope="module")
def server(bundle, prepared_front_end, tmp_path_factory):
    with serving(bundle, prepared_front_end, tmp_path_factory.mktemp("server")) as started:
        yield started


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    samples = np.resize(samples_of(SPEECH), 300 * RATE)
    return write_wav(tmp_path_factory.mktemp("long") / "long.wav", samples).read_bytes()


def close_to(expected):
    return [record | {"score": pytest.approx(record["score"], abs=1e-4)} for record in expected]


def test_texts_and_features_get_the_commands_records(server, bundle):
    lines = ["the film was good", "😡", "the soup was bad"]
    options = ["--bundle", bundle, "--format", "jsonl"]
    expected = records(succeeds(msa_run, "predict", "-", *options, *WORDS_ONLY, stdin="\n".join(lines)))
    assert server.predict(text=lines, id=[record["id"] for record in expected], **WORDS).json() == close_to(expected)
    assert server.predict(text=[], **WORDS).json() == []

    example = np.load(bundle / "example.npz")
    rows = {name: np.where(np.isnan(example[name]), None, example[name]).tolist() for name in WITHOUT}
    reply = server.predict(words=example["words"].tolist(), id=example["id"].tolist(), **rows)
    expected = records(succeeds(msa_run, "predict", bundle / "example.npz", *options))
    assert reply.json() == close_to([{key: record[key] for key in reply.json()[0]} for record in expected])
    assert list(reply.json()[0]) == ["id", "text", "score", "sentiment"]


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 400, "Send UTF-8"),
        (b'{"text": "\xff"}', 400, "Send UTF-8"),
        (b'{"text": "a", "audio": [NaN]}', 400, "null for NaN"),
        (b'{"text": ' + b"[" * 100_000, 422, "Expected `str | null`"),
        ({}, 422, "has no 'words', 'text' or 'input_ids'"),
        ({"file": "call.wav"}, 422, "unknown field `file`"),
        ({"text": "good"}, 422, "has no audio"),
        ({"text": "good", "audio": "voice.npy"}, 422, "Expected `array | null`, got `str`"),
        ({"text": "good " * 200, **WORDS}, 422, "Cut it into shorter utterances"),
        ({"input_ids": [101, 102], "attention_mask": [1, 1], "tokenizer": "another"}, 422, "takes the input_ids of"),
        ({"text": [""] * 10_001, **WORDS}, 413, "the limit is 10,000"),
        ({"text": "a" * 600_000}, 413, "larger than 0.5 MB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_gets_one_message(server, body, status, message):
    reply = server.client.post("/predict", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (reply.status_code, message in reply.json()["detail"]) == (status, True), reply.text


def test_a_first_try_is_shown_the_way(server):
    for path, status in (("/", 404), ("/predict", 405)):
        reply = server.client.get(path)
        assert reply.status_code == status
        assert "to /predict" in reply.json()["detail"]
    reply = server.client.post("/predict?without=audio", json={"text": "good"} | WORDS)
    assert reply.status_code == 422
    assert "Put options in the JSON" in reply.json()["detail"]


def test_json_may_begin_with_a_byte_order_mark(server):
    body = json.dumps({"text": "good"} | WORDS).encode("utf-8-sig")
    assert server.client.post("/predict", content=body).json() == server.predict(text="good", **WORDS).json()


def test_requests_that_share_a_batch_get_what_they_would_get_alone(predictor, sample):
    item = sample.items[0]
    features = {"words": list(item.words), **{name: rows.tolist() for name, rows in item.features.items()}}
    good = [{"text": "good", **WORDS}, {"text": ["bad", ""], "speaker": ["Ann", "Bo"], **WORDS}, features]
    unfamiliar = features | {"audio": (item.features["audio"] + 1000).tolist()}
    bad = [{"text": "good"}, {"text": "good " * 200, **WORDS}, unfamiliar, "not an object"]
    alone = [json.loads(replies_to(predictor, [json.dumps(keys).encode()])[0]) for keys in good]
    for others in ([], bad):
        replies = replies_to(predictor, [json.dumps(keys).encode() for keys in [*others, *good * 10]])
        assert all(isinstance(reply, ValueError) for reply in replies[: len(others)])
        assert [json.loads(reply) for reply in replies[len(others) :]] == [close_to(reply) for reply in alone] * 10


def test_each_of_many_clients_gets_its_own_score_among_bad_and_dropped_requests(server, predictor, sample):
    texts = [item.text for item in sample.items[:200]]

    def send(number):
        if number % 10 == 0:
            server.begin("/predict", 100, b'{"text": "cut o').close()
            assert server.predict(text="good " * 200, **WORDS).status_code == 422
        (record,) = server.predict(text=texts[number], id=number, **WORDS).json()
        return record

    with ThreadPoolExecutor(16) as clients:
        replies = list(clients.map(send, range(len(texts))))
    assert [(int(record["id"]), record["text"]) for record in replies] == list(enumerate(texts))
    assert [record["score"] for record in replies] == pytest.approx(predictor.predict(text=texts, **WORDS), abs=1e-4)
    server.wait_for_queue("/predict", 0)
    assert server.metric("msa_requests_total", path="/predict", status="499") >= 20


def test_limits_are_applied_before_the_body_has_come(server):
    assert server.begin("/predict", 10**9).getresponse().status == 413
    assert server.begin("/recordings", 10**9).getresponse().status == 413
    unannounced = (b" " * 100_000 for _ in range(6))
    assert server.client.post("/predict", content=unannounced).status_code == 413

    waiting = [server.begin("/predict", 100) for _ in range(40)]
    server.wait_for_queue("/predict", 40)
    refused = server.predict(text="good", **WORDS)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    for connection in waiting:
        connection.close()
    server.wait_for_queue("/predict", 0)
    assert server.predict(text="good", **WORDS).status_code == 200


def test_a_long_recording_holds_up_no_text_and_stops_when_its_sender_goes(server, long_recording):
    connection = server.begin_upload(long_recording)
    reader = server.reader_at_work()
    assert server.predict(text="good", **WORDS).status_code == 200
    assert server.upload("another.wav", b"").status_code == 503
    connection.close()
    server.wait_for_queue("/recordings", 0)
    assert server.metric("msa_requests_total", path="/recordings", status="499") == 1
    assert not reader.is_running()
    assert server.files_kept() == []


def test_a_reader_that_dies_costs_one_request(server, long_recording):
    connection = server.begin_upload(long_recording)
    server.reader_at_work().kill()
    reply = connection.getresponse()
    assert (reply.status, "has died" in reply.read().decode()) == (500, True)
    assert server.upload("empty.wav", b"").status_code == 422


def test_an_upload_gets_the_commands_records_and_leaves_nothing(server, predictor, front_end):
    expected = [record | {"file": SPEECH.name} for record in predictor.predict_file(SPEECH, without=WITHOUT)]
    assert len(expected) == 2
    assert server.upload(f"../../{SPEECH.name}", SPEECH.read_bytes()).json() == close_to(expected)
    assert server.files_kept() == []

    assert server.upload("notes.txt", b"no sound").json()["detail"].startswith("notes.txt is cut off, damaged or not")
    assert "Cannot use 'speakers'" in server.upload("a.wav", b"", speakers=0).json()["detail"]
    assert "curl -F" in server.client.post("/recordings", data={"file": str(SPEECH)}).json()["detail"]


def test_a_playlist_makes_it_read_no_file_and_no_address(server, tmp_path):
    sound = write_wav(tmp_path / "private.wav", samples_of(SPEECH))
    with socket.create_server(("127.0.0.1", 0)) as own:
        for target in (sound, f"http://127.0.0.1:{own.getsockname()[1]}/private.wav"):
            hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:7\n#EXTINF:7,\n{target}\n#EXT-X-ENDLIST\n"
            for playlist in (hls, f"ffconcat version 1.0\nfile '{target}'\n", f"file,text\n{target},\n"):
                for name in ("list.m3u8", "list.mp4", "list.csv"):
                    assert server.upload(name, playlist.encode()).status_code == 422
        own.setblocking(False)
        with pytest.raises(BlockingIOError):
            own.accept()


def test_health_metrics_and_openapi(server, predictor):
    health = server.client.get("/health").json()
    assert (health["model"], health["sha256"]) == (predictor.bundle.manifest.description, predictor.graph.sha256)

    before = server.metric("msa_requests_total", path="/predict", status="200")
    operation = server.client.get("/openapi.json").json()["paths"]["/predict"]["post"]
    keys = {"text": ["good", "😡"], **WORDS}
    jsonschema.validate(keys, operation["requestBody"]["content"]["application/json"]["schema"])
    for status, reply in (("200", server.predict(**keys)), ("default", server.predict())):
        jsonschema.validate(reply.json(), operation["responses"][status]["content"]["application/json"]["schema"])
    assert server.metric("msa_requests_total", path="/predict", status="200") == before + 1

    assert server.client.get("/private-words").status_code == 404
    assert "private-words" not in server.client.get("/metrics").text


def test_sigterm_finishes_what_was_accepted(bundle, prepared_front_end, tmp_path):
    body = json.dumps({"text": "good", **WORDS}).encode()
    with serving(bundle, prepared_front_end, tmp_path) as server:
        assert server.upload("empty.wav", b"").status_code == 422
        text, recording = server.begin("/predict", len(body), body[:5]), server.begin_upload(SPEECH.read_bytes())
        server.wait_for_queue("/predict", 1)
        server.wait_for_queue("/recordings", 1)
        (reader,) = psutil.Process(server.process.pid).children()
        os.killpg(server.process.pid, signal.SIGTERM)  # its reader too, as a service manager does
        assert len(json.load(recording.getresponse())) == 2
        with pytest.raises(httpx2.TransportError):
            server.predict(text="too late", **WORDS)
        text.send(body[5:])
        assert json.load(text.getresponse())[0]["text"] == "good"
        assert server.process.wait(60) == 128 + signal.SIGTERM
        assert not reader.is_running()


def test_an_address_that_others_can_reach_needs_a_token(bundle, monkeypatch):
    monkeypatch.setenv("MSA_TOKEN", " ")
    assert "Set MSA_TOKEN" in refusal(msa_run, "serve", "--host", "0.0.0.0", "--bundle", bundle / "absent")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another" in refusal(msa_run, "serve", "--port", taken.getsockname()[1], "--bundle", bundle)


def test_every_route_asks_for_the_token(predictor):
    client = TestClient(app_for(predictor, Limits(1000, 1000, 1, 1), TOKEN))
    for header in ("", "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}"):
        for path in ("/predict", "/recordings", "/health", "/metrics", "/openapi.json"):
            assert client.get(path, headers={"Authorization": header}).status_code == 401
    reply = client.post("/predict", json={"text": "good", **WORDS}, headers={"Authorization": f"Bearer {TOKEN}"})
    assert reply.status_code == 200


def test_a_fault_of_ours_is_logged_without_the_request(bundle, monkeypatch):
    def fail(utterances, *arguments, **keywords):
        raise RuntimeError(utterances.items[0].text)

    predictor, logged = Predictor(bundle, threads=1), []
    monkeypatch.setattr(predictor, "scored", fail)
    monkeypatch.setattr("msa_runtime.serving.gate.log.handle", lambda record: logged.append(record.getMessage()))
    reply = TestClient(app_for(predictor, Limits(1000, 1000, 1, 1))).post("/predict", json={"text": "private words"})
    assert reply.status_code == 500
    assert "RuntimeError" in logged[0]
    assert "private words" not in logged[0] + reply.text


def test_a_body_that_stops_arriving_gives_up_its_place():
    request = Request({"type": "http", "headers": []}, receive=asyncio.Queue().get)
    with pytest.raises(HTTPException, match="408"):
        asyncio.run(bounded(request, 1000, silence=0.01).body())
