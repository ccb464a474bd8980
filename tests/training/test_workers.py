import functools
import json
import os
import socket
from pathlib import Path

import pytest
import tensorflow as tf

from polar_tf import InputError
from polar_tf.data.tasks import run_tasks
from polar_tf.training import workers
from polar_tf.training.strategies import get_strategy
from polar_tf.training.workers import Worker, find_worker, select_worker_gpus

# These are cached for the life of the process.
create_strategy = get_strategy.__wrapped__
join_workers = workers.join_workers.__wrapped__


@pytest.fixture
def set_environment(monkeypatch):
    """Replaces os.environ with a copy that has no cluster variables, and returns its `update`."""
    tf.config.list_logical_devices()  # initializes TensorFlow while the GPUs are still hidden
    prefixes = ("SLURM_", "TF_CONFIG", "CUDA_VISIBLE_DEVICES")
    environment = {k: v for k, v in os.environ.items() if not k.startswith(prefixes)}
    monkeypatch.setattr(os, "environ", environment)
    return environment.update


@pytest.fixture
def fake_scontrol(tmp_path, monkeypatch):
    """Puts a scontrol on PATH that knows two node lists."""
    path = tmp_path / "scontrol"
    path.write_text(
        '#!/bin/sh\ncase "$*" in\n'
        '"show hostnames node[9-11]") printf "node9\\nnode10\\nnode11\\n";;\n'
        '"show hostnames node[1-3]-ib") printf "node1-ib\\nnode2-ib\\nnode3-ib\\n";;\n'
        "*) exit 1;;\nesac\n"
    )
    path.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


def build_tf_config(cluster, task_type="worker", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": task_type, "index": index}})


def list_listening_sockets():
    """Returns this process's listening TCP sockets."""
    targets = {path.resolve().name for path in Path("/proc/self/fd").iterdir()}
    tables = Path("/proc/self/net").glob("tcp*")
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return targets & {f"socket:[{row[9]}]" for row in rows if row[3] == "0A"}


def write_listening_sockets(path):
    path.write_text(json.dumps(sorted(list_listening_sockets())))


@pytest.mark.skipif(not Path("/proc/self/net").exists(), reason="requires Linux")
@pytest.mark.parametrize(
    "environment",
    [
        {"TF_CONFIG": build_tf_config({"worker": ["127.0.0.1:1", "127.0.0.1:2"]}, index=1)},
        {"SLURM_STEP_NUM_TASKS": "2", "SLURM_STEP_NODELIST": "localhost", "SLURM_PROCID": "1"},
    ],
)
def test_auto_trains_independently_and_opens_no_port(set_environment, environment, caplog):
    set_environment(environment)
    sockets = list_listening_sockets()
    assert find_worker("auto") == Worker()
    assert join_workers("auto") is None
    assert create_strategy("auto").num_replicas_in_sync == 1
    assert list_listening_sockets() == sockets
    assert "add --strategy=multi_worker" in caplog.text
    with socket.create_server(("127.0.0.1", 0)):
        assert len(list_listening_sockets() - sockets) == 1


@pytest.mark.skipif(not Path("/proc/self/net").exists(), reason="requires Linux")
def test_beam_opens_no_port_by_default(tmp_path):
    pytest.importorskip("apache_beam")
    path = tmp_path / "sockets.json"
    sockets = list_listening_sockets()
    run_tasks([functools.partial(write_listening_sockets, path)], "Test", ["direct_num_workers=1"])
    assert set(json.loads(path.read_text())) <= sockets


def test_tf_config_determines_the_chief(set_environment):
    with pytest.raises(InputError, match="requires TF_CONFIG"):
        find_worker("multi_worker")
    cluster = {"chief": ["127.0.0.1:1"], "worker": ["127.0.0.1:2"]}
    for task_type in cluster:
        set_environment(TF_CONFIG=build_tf_config(cluster, task_type))
        assert find_worker("multi_worker").is_chief == (task_type == "chief")
    for invalid in "{}", "worker", build_tf_config(cluster, index=1):
        set_environment(TF_CONFIG=invalid)
        with pytest.raises(InputError, match="TF_CONFIG must have the form"):
            find_worker("multi_worker")


@pytest.mark.parametrize(
    ("node_list", "hosts"),
    [("node[9-11]", "node9 node10 node11"), ("node[1-3]-ib", "node1-ib node2-ib node3-ib")],
)
def test_slurm_step_keeps_the_node_order(fake_scontrol, set_environment, node_list, hosts):
    set_environment(SLURM_STEP_NUM_TASKS="5", SLURM_STEP_TASKS_PER_NODE="2(x2),1", SLURM_JOB_ID="1")
    set_environment(SLURM_STEP_NODELIST=node_list, SLURM_NODEID="1", SLURM_LOCALID="1")
    addresses = [f"{host}:{port}" for host in hosts.split() for port in (20016, 20017)][:5]
    assert find_worker("multi_worker") == Worker("Slurm", {"worker": addresses}, "worker", 3)
    set_environment(SLURM_STEP_NODELIST="unknown")
    with pytest.raises(InputError, match="scontrol show hostnames unknown"):
        find_worker("multi_worker")


@pytest.mark.parametrize(
    "environment",
    [
        {"CUDA_VISIBLE_DEVICES": "0"},
        {"CUDA_VISIBLE_DEVICES": "GPU-1a2b"},
        {"SLURM_GPUS_ON_NODE": "8"},
        {"SLURM_JOB_GPUS": "0"},
    ],
)
def test_allocated_but_unusable_gpus_are_an_error(set_environment, environment):
    set_environment(environment, TF_CONFIG=build_tf_config({"worker": ["127.0.0.1:1"]}))
    [(name, value)] = environment.items()
    for function, strategy_name in (create_strategy, "auto"), (join_workers, "multi_worker"):
        with pytest.raises(InputError, match=f"{name}={value} allocates GPUs"):
            function(strategy_name)
    workers.validate_gpu_allocation(usable_gpu_count=1)
    for hidden in "", "-1", "NoDevFiles":
        set_environment(CUDA_VISIBLE_DEVICES=hidden)
        assert create_strategy("one_device").num_replicas_in_sync == 1


def test_workers_on_one_host_divide_its_gpus(set_environment):
    cluster = {"worker": ["a:1", "a:2", "b:1"]}
    tasks = [Worker("Slurm", cluster, "worker", index) for index in range(3)]
    assert [select_worker_gpus(task, "wxyz") for task in tasks] == ["wx", "yz", "wxyz"]
    with pytest.raises(InputError, match="a runs 2 workers but has 1 visible GPUs"):
        select_worker_gpus(tasks[0], "w")
    set_environment(SLURM_GPUS_PER_TASK="2")
    assert select_worker_gpus(tasks[1], "yz") == "yz"


@pytest.mark.parametrize(("gpus", "implementation"), [(["g0", "g1"], "NCCL"), ([], "RING")])
def test_workers_use_nccl_only_on_gpus(set_environment, monkeypatch, gpus, implementation):
    set_environment(TF_CONFIG=build_tf_config({"worker": ["127.0.0.1:1", "127.0.0.1:2"]}, index=1))
    visible = []
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda _: gpus)
    monkeypatch.setattr(tf.config, "set_visible_devices", lambda gpus, _: visible.extend(gpus))
    monkeypatch.setattr(tf.distribute, "MultiWorkerMirroredStrategy", dict)
    options = join_workers("multi_worker")["communication_options"]
    assert options.implementation.name == implementation
    assert visible == gpus[1:]
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
