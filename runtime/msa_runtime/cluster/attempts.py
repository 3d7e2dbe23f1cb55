"""Ray Data would try for ever a part that kills each of its workers, so the attempts are counted."""

from collections import Counter
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


class _Attempts:
    """Its process imports only this module, which is a second quicker than one that imports Ray Data."""

    def __init__(self) -> None:
        self._counts: Counter[int] = Counter()

    def number_of_next(self, place: int) -> int:
        self._counts[place] += 1
        return self._counts[place]


def attempt_counter() -> Any:
    """It lives on the command's own node, which is the one that cannot be lost."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": -1, "scheduling_strategy": here}
    return ray.remote(_Attempts).options(**options).remote()
