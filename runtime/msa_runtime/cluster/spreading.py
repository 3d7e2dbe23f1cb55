"""A list's work, done in parts on Ray Data. Ray decides where each part runs, and runs it again if its worker dies."""

import logging
import math
import os
import pickle
import socket
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import ray
import ray.data
from tqdm import tqdm

from msa_runtime.cluster.attempts import attempt_counter
from msa_runtime.errors import MsaError, some_of
from msa_runtime.media import front_end

log = logging.getLogger(__name__)


_PARTS_FOR_A_WORKER = 16  # fewer would leave workers idle at the end, and more would keep them waiting for Ray
_ATTEMPTS = 3


def spread[Item, Result](
    work: Callable[[Sequence[Item]], Result],
    items: Sequence[Item],
    name_of: Callable[[Item], str],
    cores: int,
    largest_part: int,
) -> list[Result]:
    """The result of each part, in order. A worker has `cores` cores, and one copy of `work` for all its parts."""
    workers = _worker_count(cores)
    size = min(largest_part, math.ceil(len(items) / (workers * _PARTS_FOR_A_WORKER)))
    parts = [items[start : start + size] for start in range(0, len(items), size)]
    workers = min(workers, len(parts))
    log.info("Spreading %d parts over %d of Ray's workers", len(parts), workers)
    _set_up_ray_data()
    rows = [{"place": place, "part": pickle.dumps(part)} for place, part in enumerate(parts)]
    done = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
        _Worker,
        fn_constructor_args=(pickle.dumps(work), Path.cwd(), front_end.folder().absolute(), attempt_counter()),
        compute=ray.data.ActorPoolStrategy(max_size=workers, initial_size=workers, max_tasks_in_flight_per_actor=1),
        num_cpus=cores,
    )
    results: dict[int, Result] = {}
    try:
        for row in tqdm(done.iter_rows(), "On the cluster", len(parts), leave=False, unit="part", disable=None):
            if row["deaths"]:
                _report_deaths(row["deaths"], some_of([name_of(item) for item in parts[row["place"]]]))
            results[row["place"]] = _unpacked(row["outcome"])
    except ray.exceptions.RayError as error:
        raise MsaError(
            f"The cluster could not finish: {str(error).strip()}\n"
            "Check that each node has this version of msa-onnx with its extras, and enough memory."
        ) from error
    return [results[place] for place in range(len(parts))]


def _worker_count(cores: int) -> int:
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    sizes = [int(node["Resources"].get("CPU", 0)) for node in nodes if node["Alive"]]
    if max(sizes) < cores:
        raise MsaError(
            f"A worker is to have {cores} of a node's cores, but the cluster's largest node offers {max(sizes)}. "
            "Add nodes, or lower --threads (for extract, --jobs)."
        )
    return sum(size // cores for size in sizes)


def _set_up_ray_data() -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.execution_no_progress_timeout_s = -1  # one long recording may take more than its half an hour
    context.max_consecutive_actor_init_deaths = _ATTEMPTS  # a worker may be killed while it starts, too
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)  # what it fails at is raised too


def _report_deaths(count: int, names: str) -> None:
    if count >= _ATTEMPTS:
        raise MsaError(
            f"{_ATTEMPTS} workers in turn died on {names}. "
            "Check that each node has enough memory, or try these without --ray."
        )
    log.warning("A worker died on %s, and another has done that work", names)


def _unpacked(outcome: bytes) -> Any:
    result, warnings = pickle.loads(outcome)
    for warning in warnings:
        log.warning("%s", warning)
    if isinstance(result, MsaError):
        raise result
    return result


class _Worker:
    """It sees files as the command does, and hands its warnings back, so that the user reads them."""

    def __init__(self, pickled_work: bytes, folder: Path, front_end_folder: Path, attempts: Any) -> None:
        self._pickled_work, self._attempts = pickled_work, attempts
        with suppress(OSError):  # only relative names need it, and each of those will say so
            os.chdir(folder)
        os.environ["MSA_FRONT_END"] = str(front_end_folder)
        self._warnings = BufferingHandler(capacity=sys.maxsize)
        logging.getLogger("msa_runtime").addHandler(self._warnings)
        logging.getLogger("msa_runtime").setLevel(logging.WARNING)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        deaths = ray.get(self._attempts.number_of_next.remote(int(row["place"]))) - 1
        outcome = self._outcome(pickle.loads(row["part"])) if deaths < _ATTEMPTS else b""
        return {"place": row["place"], "deaths": deaths, "outcome": outcome}

    def _outcome(self, part: Sequence[Any]) -> bytes:
        try:
            result = self._work(part)
        except MsaError as error:
            result = error
        warnings = [record.getMessage() for record in self._warnings.buffer]
        self._warnings.flush()
        return pickle.dumps((result, warnings))

    @cached_property
    def _work(self) -> Any:
        try:
            return pickle.loads(self._pickled_work)  # which opens the bundle, if it holds a Predictor
        except MsaError as error:
            raise MsaError(
                f"On {socket.gethostname()}, which needs the same files at the same paths: {error}"
            ) from None
