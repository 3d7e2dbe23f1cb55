"""Work of which one part kills each worker that takes it. Each node that works leaves a file in a folder."""

import os
import sys
import time
from functools import partial
from pathlib import Path

from msa_runtime import MsaError
from msa_runtime.cluster.starting import connected


def work(folder, part):
    import ray

    (folder / ray.get_runtime_context().get_node_id()).touch()
    while len(list(folder.iterdir())) < 2:  # or the quicker node could take every part
        time.sleep(0.1)
    if "deadly" in part:
        os._exit(1)


def main(address, folder):
    try:
        with connected(address):
            from msa_runtime.cluster.spreading import spread

            spread(partial(work, Path(folder)), ["first", "deadly", "last"], str, cores=1, largest_part=1)
    except MsaError as error:
        print(error)


if __name__ == "__main__":
    import deadly_part  # the name under which workers find `work`

    deadly_part.main(*sys.argv[1:])
