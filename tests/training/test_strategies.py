import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import polars as pl
import pytest
import tensorflow as tf
from scipy import special

import polar_tf
from polar_tf.diagnostics import registry
from polar_tf.training import hyperparameters, strategies
from polar_tf.training.steps import DistributedSteps
from trainers import local_workers

ROOT = Path(__file__).parents[2]
MODELS = ("fusion", "lstm_vgg")
PROGRAM = f"""
import json, sys
import pytest
import tensorflow as tf
from tests import fake_vgg

options = json.loads(sys.argv[1])
if options["strategy"] == "mirrored":
    # GPU topology, or 11 or more workers, reorders the ring like this.
    from tensorflow.python.eager import context
    config = tf.compat.v1.ConfigProto()
    config.gpu_options.experimental.collective_ring_order = "0,3,2,1"
    context.context()._config = config
    [cpu] = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 4)

import polar_tf
from polar_tf.training.strategies import check_workers_agree, get_strategy
from polar_tf.training.workers import find_worker
from tests.training.test_strategies import check_distributed_steps, limit_diagnostics

strategy = get_strategy(options["strategy"])
assert strategy.num_replicas_in_sync == int(sys.argv[2])
check_workers_agree(strategy, "abc", 3)
if options["strategy"] == "multi_worker":
    index = find_worker("multi_worker").task_index
    with pytest.raises(polar_tf.InputError, match="different data or options"):
        check_workers_agree(strategy, f"abc{{index}}", 3)
    with pytest.raises(RuntimeError, match="different checkpoints"):
        check_workers_agree(strategy, "abc", index)
check_distributed_steps(strategy)
fake_vgg.install()
limit_diagnostics(setattr)
for model in {MODELS}:
    workdir = options["workdir"] + "/" + model
    polar_tf.measure(model=model, checks=model == "fusion", **options | {{"workdir": workdir}})
"""


def limit_diagnostics(set_attribute):
    """Keeps one check that refits the text branches, and one that refits the image branch."""
    names = {"terms", "partisanship", "split_by_row", "pictures"}
    set_attribute(registry, "DIAGNOSTICS", [x for x in registry.DIAGNOSTICS if x.name in names])


def check_distributed_steps(strategy):
    """Checks per-row scores, two clipped steps and their average against their closed forms."""
    features = np.random.default_rng(0).normal(size=(30, 3)).astype(np.float32)
    kernel = np.array([1, -2, 3], np.float32)
    with strategy.scope():
        inputs = {"features": keras.Input((3,), name="features")}
        model = keras.Model(inputs, keras.layers.Dense(1, use_bias=False)(inputs["features"]))
    model.set_weights([kernel[:, None]])
    config = dataclasses.replace(
        hyperparameters.FINE_TUNING,
        batch_size=23,
        optimizer_arguments={},
        learning_rate=0.5,
        learning_rate_multipliers={model.weights[0].path: 2},
        averaging_power=2,
        global_clipnorm=0.01,
    )
    steps = DistributedSteps(
        model, lambda rows: {"features": tf.gather(features, rows)}, config, strategy
    )
    row_indices = np.random.default_rng(1).permutation(30)
    np.testing.assert_allclose(steps.score(row_indices), features[row_indices] @ kernel, atol=1e-5)

    batch, expected = features[row_indices[:23]], [kernel]
    for _ in range(2):
        list(steps.train(row_indices[:23], np.ones(23)))
        gradient = -special.expit(-batch @ expected[-1]) @ batch
        expected.append(expected[-1] - 0.01 * gradient / np.linalg.norm(gradient))
    with steps.use_averaged_weights():
        average = np.average(expected[1:], axis=0, weights=[1, 3])
        np.testing.assert_allclose(steps.score(row_indices[:23]), batch @ average, atol=1e-5)
    np.testing.assert_allclose(model.get_weights()[0][:, 0], expected[-1], atol=1e-5)
    assert int(steps.optimizer.iterations.numpy()) == 2


def read_outputs(workdir):
    """Returns the accuracies in result.json, and the score of every tested row."""
    result = json.loads((workdir / "report" / "result.json").read_text())
    assert "bfloat16" not in json.dumps(result)
    checks = result["checks"]["answers"] if result["checks"] else ()
    accuracies = [result["accuracy"], *(row["accuracy"] for x in checks for row in x["rows"])]
    return accuracies, pl.read_parquet(workdir / "private" / "scores.parquet")["score"]


def test_reordered_devices_and_two_workers_match_one_device(study, fake_vgg, tmp_path, monkeypatch):
    limit_diagnostics(monkeypatch.setattr)
    # 23 is not divisible by the replica count, and leaves some replicas no rows in the last batch.
    options = study(accounts=40, image_signal=0.8, text_signal=0.7) | {
        "batch_size": 23,
        "epochs": 2,
    }
    options |= {"early_stopping": False, "split": "single", "hidden_units": 8}
    check_distributed_steps(strategies.get_strategy("one_device"))
    expected = {}
    for model in MODELS:
        workdir = tmp_path / "one_device" / model
        polar_tf.measure(
            model=model,
            checks=model == "fusion",
            strategy="one_device",
            **options | {"workdir": workdir},
        )
        expected[model] = read_outputs(workdir)

    for strategy, replica_count in ("mirrored", 4), ("multi_worker", 2):
        arguments = options | {"strategy": strategy, "workdir": str(tmp_path / strategy)}
        arguments["mixed_precision"] = True  # must not affect these models
        command = [sys.executable, "-c", PROGRAM, json.dumps(arguments), str(replica_count)]
        if strategy == "mirrored":
            processes = [subprocess.Popen(command, cwd=ROOT)]
        else:
            processes = local_workers.start_workers(replica_count, command, cwd=ROOT)
        try:
            assert not any(process.wait(400) for process in processes)
        finally:
            for process in processes:
                process.kill()
        for model, (expected_accuracies, expected_scores) in expected.items():
            accuracies, scores = read_outputs(tmp_path / strategy / model)
            assert accuracies == pytest.approx(expected_accuracies, abs=0.01)
            assert expected_scores.std() > 0.1
            np.testing.assert_allclose(scores, expected_scores, atol=2e-3)
