"""The workers and GPUs that the environment assigns to this process. Imports TensorFlow lazily."""

import functools
import json
import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from polar_tf import runtime
from polar_tf.errors import InputError
from polar_tf.progress import logger

if TYPE_CHECKING:
    import tensorflow as tf

# Slurm sets one of these when it gives each task its own GPUs.
_SLURM_GPU_BINDINGS = ("SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_GPU", "SLURM_GPU_BIND")


@dataclass(frozen=True)
class Worker:
    """This process's task in the cluster.

    Attributes:
        launcher: "TF_CONFIG" or "Slurm", or None for an independent process.
        cluster: The "host:port" addresses of the tasks, by task type.
    """

    launcher: str | None = None
    cluster: dict[str, list[str]] = field(default_factory=dict)
    task_type: str = "worker"
    task_index: int = 0

    @property
    def is_chief(self) -> bool:
        chief_type = "chief" if "chief" in self.cluster else "worker"
        return (self.task_type, self.task_index) == (chief_type, 0)


def detect_launcher() -> str | None:
    """Returns "TF_CONFIG" or "Slurm" if that describes a cluster, otherwise None."""
    if os.environ.get("TF_CONFIG"):
        return "TF_CONFIG"
    return "Slurm" if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 else None


def find_worker(strategy_name: str) -> Worker:
    """Returns this process's task. Under any strategy but multi_worker it is its own chief."""
    if strategy_name != "multi_worker":
        return Worker()
    match detect_launcher():
        case "TF_CONFIG":
            return _parse_tf_config(os.environ["TF_CONFIG"])
        case "Slurm":
            return _read_slurm_step()
    raise InputError(
        "--strategy=multi_worker requires TF_CONFIG or a Slurm step with several tasks, and "
        "neither is set."
    )


@functools.cache  # a process can start TensorFlow's server only once
def join_workers(strategy_name: str) -> tf.distribute.Strategy | None:
    """Connects to the other workers under multi_worker, and otherwise returns None.

    It must be called before any TensorFlow operation runs.
    """
    worker = find_worker(strategy_name)
    if not worker.launcher:
        return None
    runtime.import_tensorflow()
    import tensorflow as tf

    gpus = select_worker_gpus(worker, tf.config.get_visible_devices("GPU"))
    validate_gpu_allocation(len(gpus))
    tf.config.set_visible_devices(gpus, "GPU")
    # Only with TF_CONFIG does the strategy use exactly the visible GPUs.
    task = {"type": worker.task_type, "index": worker.task_index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": worker.cluster, "task": task})
    implementation = tf.distribute.experimental.CommunicationImplementation
    options = tf.distribute.experimental.CommunicationOptions(
        implementation=implementation.NCCL if gpus else implementation.RING
    )
    logger.info(f"Connecting to the workers that {worker.launcher} lists.")
    return tf.distribute.MultiWorkerMirroredStrategy(communication_options=options)


def select_worker_gpus[T](worker: Worker, visible_gpus: Sequence[T]) -> Sequence[T]:
    """Returns the worker's equal share of its host's GPUs, unless they were already divided."""
    bindings = _SLURM_GPU_BINDINGS if worker.launcher == "Slurm" else ("CUDA_VISIBLE_DEVICES",)
    if not visible_gpus or any(name in os.environ for name in bindings):
        return visible_gpus
    address = worker.cluster[worker.task_type][worker.task_index]
    host = address.rpartition(":")[0]
    addresses = (other for tasks in worker.cluster.values() for other in tasks)
    local_addresses = sorted(other for other in addresses if other.rpartition(":")[0] == host)
    gpu_count = len(visible_gpus) // len(local_addresses)
    if not gpu_count:
        raise InputError(
            f"{host} runs {len(local_addresses)} workers but has {len(visible_gpus)} visible GPUs, "
            "and workers cannot share one. Start fewer workers on each host, or set "
            "CUDA_VISIBLE_DEVICES=-1 to train on CPUs."
        )
    start = gpu_count * local_addresses.index(address)
    return visible_gpus[start : start + gpu_count]


def validate_gpu_allocation(usable_gpu_count: int) -> None:
    """Raises InputError if the environment allocates GPUs and TensorFlow can use none."""
    if not usable_gpu_count and (variable := _find_gpu_allocation_variable()):
        raise InputError(
            f"{variable}={os.environ[variable]} allocates GPUs to this job, but TensorFlow can use "
            "none. Install the CUDA libraries (make install-gpu, or the extra polar_tf[gpu]) and "
            "check the driver with nvidia-smi, or set CUDA_VISIBLE_DEVICES=-1 to train on CPUs."
        )


def check_allocated_gpus() -> None:
    """Applies `validate_gpu_allocation` before any work. Without an allocation it does nothing."""
    if _find_gpu_allocation_variable():
        runtime.import_tensorflow()
        import tensorflow as tf

        validate_gpu_allocation(len(tf.config.get_visible_devices("GPU")))


def _find_gpu_allocation_variable() -> str | None:
    if (devices := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # Any other value hides all GPUs: "", "-1" or Slurm's "NoDevFiles".
        return "CUDA_VISIBLE_DEVICES" if re.match(r"\s*(\d|GPU-|MIG-)", devices) else None
    if os.environ.get("SLURM_GPUS_ON_NODE", "0") not in ("", "0"):
        return "SLURM_GPUS_ON_NODE"
    # These list GPU indices, so "0" is one GPU.
    return next(filter(os.environ.get, ("SLURM_STEP_GPUS", "SLURM_JOB_GPUS")), None)


def _parse_tf_config(text: str) -> Worker:
    try:
        config = json.loads(text)
        task = config["task"]
        worker = Worker("TF_CONFIG", config["cluster"], task["type"], int(task["index"]))
        worker.cluster[worker.task_type][worker.task_index]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            'TF_CONFIG must have the form {"cluster": {"worker": ["host:port", ...]}, '
            f'"task": {{"type": "worker", "index": 0}}}}, but is {text}'
        ) from error
    return worker


def _read_slurm_step() -> Worker:
    # TensorFlow's SlurmClusterResolver sorts host names as strings and parses few node lists.
    hosts = _expand_node_list(os.environ["SLURM_STEP_NODELIST"])
    # "2(x3),1" is 2, 2, 2, 1.
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ["SLURM_STEP_TASKS_PER_NODE"])
    task_counts = [int(count) for count, repeats in runs for _ in range(int(repeats or 1))]
    # Two jobs on one node need different ports.
    first_port = 20_000 + 16 * (int(os.environ.get("SLURM_JOB_ID", 0)) % 600)
    addresses = [
        f"{host}:{first_port + local_index}"
        for host, task_count in zip(hosts, task_counts, strict=True)
        for local_index in range(task_count)
    ]
    # SLURM_PROCID would index these addresses only under srun's block distribution.
    task_index = sum(task_counts[: int(os.environ["SLURM_NODEID"])])
    task_index += int(os.environ["SLURM_LOCALID"])
    return Worker("Slurm", {"worker": addresses}, "worker", task_index)


@functools.cache
def _expand_node_list(node_list: str) -> list[str]:
    command = ["scontrol", "show", "hostnames", node_list]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(
            f"`{' '.join(command)}` failed ({error}). Put scontrol on PATH, or set TF_CONFIG."
        ) from error
