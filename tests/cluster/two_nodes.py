"""A cluster of two nodes with a core each. It prints its address and token, and ends when standard input does."""

import os
import sys

from msa_runtime.cluster.starting import starting_privately

if __name__ == "__main__":
    with starting_privately():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        for _ in range(2):
            cluster.add_node(num_cpus=1, resources={"TPU": 0}, include_dashboard=False)
    print(cluster.address, os.environ["RAY_AUTH_TOKEN"], flush=True)
    sys.stdin.read()
    cluster.shutdown()
