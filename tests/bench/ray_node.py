"""A Ray node that stays on the loopback: `python ray_node.py FOLDER CPUS [HEAD_ADDRESS]`.

It prints the cluster's address, and stops when its standard input closes. `ray start` will not
do: even with the dashboard and usage statistics off, it asks three clouds' metadata services
where it is.
"""

import os
import sys

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # No route to a public DNS server is sought.

from ray._private import accelerators
from ray._private.node import Node
from ray._private.parameter import RayParams

QUICK_TO_MISS_A_NODE = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 500,
    "health_check_failure_threshold": 3,
    "enable_metrics_collection": False,
    "enable_worker_prestart": False,
}


class QuietNode(Node):
    def start_api_server(self, **_):
        """That process holds the dashboard, the usage statistics and the cloud detection."""


def main(folder, cpus, head_address=None):
    assert callable(Node.start_api_server), "Ray has changed: read its start-up before running it"
    others = accelerators.get_all_accelerator_resource_names() - {"GPU"}
    parameters = RayParams(
        gcs_address=head_address,
        node_ip_address="127.0.0.1",
        num_cpus=int(cpus),
        num_gpus=0,
        resources=dict.fromkeys(others, 0),  # A count that is given is not detected.
        object_store_memory=80 * 2**20,
        include_dashboard=False,
        include_log_monitor=False,
        no_monitor=True,
        temp_dir=folder,
        _system_config=None if head_address else QUICK_TO_MISS_A_NODE,
    )
    node = QuietNode(parameters, head=head_address is None)
    print(node.gcs_address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(*sys.argv[1:])
