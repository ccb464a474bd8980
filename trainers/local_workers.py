"""Starts a command as several workers on this machine, to try multi-worker training.

    python trainers/local_workers.py 2 python -m polar_tf.train --flagfile=study.cfg

It appends --strategy=multi_worker to the command. The workers connect over loopback but listen on
all interfaces, and they divide the visible GPUs equally. The exit status is the highest of theirs.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys


def start_workers(worker_count: int, command: list[str], **popen_options) -> list[subprocess.Popen]:
    """Starts `command` once per worker, each with its own TF_CONFIG."""
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(worker_count)
        ]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    # A worker uses every GPU in its CUDA_VISIBLE_DEVICES, so an inherited list is divided here.
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    gpus_per_worker = len(gpus) // worker_count
    has_gpu_list = gpus[0] not in ("", "-1")
    if has_gpu_list and not gpus_per_worker:
        sys.exit(f"CUDA_VISIBLE_DEVICES lists {len(gpus)} GPUs for {worker_count} workers.")
    processes = []
    for index in range(worker_count):
        config = {"cluster": cluster, "task": {"type": "worker", "index": index}}
        environment = os.environ | {"TF_CONFIG": json.dumps(config)}
        if has_gpu_list:
            worker_gpus = gpus[index * gpus_per_worker : (index + 1) * gpus_per_worker]
            environment["CUDA_VISIBLE_DEVICES"] = ",".join(worker_gpus)
        processes.append(subprocess.Popen(command, env=environment, **popen_options))
    return processes


if __name__ == "__main__":
    if len(sys.argv) < 3 or not sys.argv[1].isdigit() or not int(sys.argv[1]):
        sys.exit(__doc__)
    workers = start_workers(int(sys.argv[1]), [*sys.argv[2:], "--strategy=multi_worker"])
    sys.exit(max(abs(worker.wait()) for worker in workers))
