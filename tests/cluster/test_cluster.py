"""--ray, on real clusters. Ray reads its settings once, so each command that uses it is a process of its own."""

import json
import os
import select
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import psutil
import pytest

from msa_runtime.cli import main
from recordings import samples_of, write_wav
from support import SPEECH, WORDS_ONLY, invoke, records, refusal, succeeds

HERE = Path(__file__).parent
MSA_RUN = Path(sys.executable).with_name("msa-run")
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1", "localhost"}


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """The environment for Ray's processes, none of which may ask for another machine."""
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "hosts").touch()
    with tempfile.TemporaryDirectory() as short:  # a socket's path has at most 107 bytes
        yield os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(None, [str(HERE / "watched"), os.environ.get("PYTHONPATH")])),
            "HOSTS_ASKED_FOR": str(folder / "hosts"),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "RAY_TMPDIR": short,
        }
    hosts = set((folder / "hosts").read_text().split())
    assert hosts
    assert hosts <= LOOPBACK


@pytest.fixture(scope="module")
def cluster(watched):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with psutil.Popen([sys.executable, HERE / "two_nodes.py"], env=watched, text=True, **pipes) as process:
        address, token = process.stdout.readline().split()
        environment = watched | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        yield SimpleNamespace(address=address, environment=environment, process=process)


def start(environment, *command):
    """It has the test's own front end."""
    environment = environment | {name: value for name, value in os.environ.items() if name == "MSA_FRONT_END"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return psutil.Popen(list(map(str, command)), env=environment, text=True, **pipes)


def finished(process):
    try:
        stdout, stderr = process.communicate(timeout=600)
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return SimpleNamespace(stdout=stdout, stderr=stderr, exit_code=process.returncode)


def on_cluster(cluster, *arguments):
    return start(cluster.environment, MSA_RUN, *arguments, "--ray", cluster.address)


def assert_same_rows(found, expected):
    """Other batches may change a number's last digit."""

    def split(result):
        numbers = []
        rows = [json.loads(line, parse_float=numbers.append) for line in result.stdout.splitlines()]
        return rows, np.array(numbers, float)

    (rows, numbers), (expected_rows, expected_numbers) = split(found), split(expected)
    assert rows == expected_rows, found.stderr
    np.testing.assert_allclose(numbers, expected_numbers, rtol=0, atol=1.5e-4)


def write_recordings(folder, count):
    speech = samples_of(SPEECH)
    return [write_wav(folder / f"{number}.wav", speech[160 * number :][:48_000]) for number in range(count)]


def test_a_cluster_of_our_own_gives_the_same_rows_keeps_to_loopback_and_ends(watched, bundle, sample, tmp_path):
    texts = [item.text for item in sample][:40]
    texts[25:27] = " ".join(["the", "a"] * 35), "\N{SNOWMAN}"  # one has estimated influences, and one cannot be read
    (tmp_path / "rows.csv").write_text("text,shop\n" + "".join(f'"{text}",s{len(text)}\n' for text in texts))
    command = ["predict", tmp_path / "rows.csv", "--bundle", bundle, "--explain", "--keep", "shop", *WORDS_ONLY]
    command += ["--format", "jsonl"]
    process, seen, hosts = start(watched, MSA_RUN, *command, "--ray"), set(), set()
    while not select.select([process.stdout], [], [], 0.3)[0]:
        with suppress(psutil.Error):
            seen.update(family := process.children(recursive=True))
            sockets = [found for member in (process, *family) for found in member.net_connections()]
            hosts.update(end.ip for found in sockets for end in (found.laddr, found.raddr) if end)
    found, expected = finished(process), succeeds(main, *command)
    assert found.exit_code == 0, found.stderr
    assert [line.split()[0] for line in found.stderr.splitlines()] == ["Bundle", "Spreading"]  # and none of Ray's
    assert_same_rows(found, expected)
    assert [place for place, row in enumerate(records(found)) if not row["exact_influence"]] == [25]
    assert hosts
    assert hosts <= LOOPBACK
    _, left = psutil.wait_procs(seen, timeout=10)
    assert [member for member in left if member.status() != psutil.STATUS_ZOMBIE] == []


def test_recordings_give_every_row_once_though_a_worker_is_killed(cluster, front_end, bundle, tmp_path):
    count = len(write_recordings(tmp_path / "calls", 12))
    (tmp_path / "calls/5 torn.mp3").write_bytes(b"ID3")
    write_wav(tmp_path / "calls/7 silent.wav", np.zeros(16_000))
    command = ["predict", tmp_path / "calls", "--bundle", bundle, "--format", "jsonl", *WORDS_ONLY]
    cache = Path(cluster.environment["XDG_CACHE_HOME"])
    before = len(list(cache.rglob("*.zip")))

    def heard():
        return len(list(cache.rglob("*.zip"))) - before

    process = on_cluster(cluster, *command)
    while heard() < 2 and process.poll() is None:
        time.sleep(0.02)
    workers = [member for member in cluster.process.children(recursive=True) if "MapWorker" in member.name()]
    max(workers, key=lambda worker: worker.memory_info().rss).kill()
    assert heard() < count
    found, expected = finished(process), invoke(main, *command)
    assert_same_rows(found, expected)
    assert len({row["file"] for row in records(found)}) == count
    assert found.exit_code == expected.exit_code == 1
    assert found.stderr.partition("Error:")[2] == expected.stderr.partition("Error:")[2]
    assert "7 silent.wav: No speech was found" in found.stderr


def test_extract_gives_the_same_file(cluster, front_end, tmp_path):
    files = [path.name for path in write_recordings(tmp_path, 3)]
    (tmp_path / "clips.csv").write_text("file,label\n" + "".join(f"{name},1\n" for name in (*files, "gone.wav")))
    found = finished(on_cluster(cluster, "extract", tmp_path / "clips.csv", "-o", tmp_path / "spread.npz"))
    expected = invoke(main, "extract", tmp_path / "clips.csv", "-o", tmp_path / "plain.npz")
    assert found.exit_code == expected.exit_code == 1
    assert "gone.wav" in found.stderr
    with np.load(tmp_path / "spread.npz") as spread, np.load(tmp_path / "plain.npz") as plain:
        assert "audio" in plain
        np.testing.assert_equal(dict(spread), dict(plain))


def test_both_nodes_work_and_a_part_that_kills_its_workers_is_named(cluster, tmp_path):
    found = finished(start(cluster.environment, sys.executable, HERE / "deadly_part.py", cluster.address, tmp_path))
    assert found.stdout.startswith("3 workers in turn died on deadly."), found.stderr
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ray", "more.csv"], "--ray takes a cluster's HOST:PORT or auto, not 'more.csv'"),
        (["--ray", "--device", "cuda"], "the workers score on their CPUs"),
    ],
)
def test_a_mistake_is_refused_before_ray_starts(bundle, sample_file, options, message):
    assert message in refusal(main, "predict", sample_file, "--bundle", bundle, *options)


def test_an_address_with_no_cluster_is_refused_at_once(bundle, sample_file):
    with socket.socket() as closed, patch.dict(os.environ):
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        message = refusal(main, "predict", sample_file, "--bundle", bundle, "--ray", address)
    assert f"No Ray cluster answers at {address}" in message
