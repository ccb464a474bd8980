"""Compares N local workers with one device, on synthetic data.

    python benchmarks/distribution.py 11                compares the score of every row after a fit
    python benchmarks/distribution.py 11 fusion lstm    also compares these models' scores

TensorFlow sorts workers as strings, so 11 or more reorder its ring. Each worker takes about 1 GiB.
The exit status is 1 if any value differs by more than TOLERANCE.
"""

import argparse
import dataclasses
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import polar_tf
from polar_tf import runtime
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.training.workers import find_worker

sys.path.append(str(Path(__file__).parents[1] / "trainers"))
import local_workers

TOLERANCE = 1e-3
ROW_COUNT = 500
OPTIONS = {"folds": 2, "checks": False, "hidden_units": 8, "epochs": 2, "early_stopping": False}


def fit_and_score_rows(strategy_name: str) -> list[float]:
    """Trains a linear model for one epoch with DistributedSteps, and scores every row."""
    runtime.import_tensorflow()
    import keras
    import tensorflow as tf

    from polar_tf.training.hyperparameters import LSTM
    from polar_tf.training.steps import DistributedSteps
    from polar_tf.training.strategies import get_strategy

    strategy = get_strategy(strategy_name)
    features = np.random.default_rng(0).normal(size=(ROW_COUNT, 8)).astype(np.float32)
    with strategy.scope():
        inputs = keras.Input((8,))
        model = keras.Model(inputs, keras.layers.Dense(1, kernel_initializer="ones")(inputs))
    config = dataclasses.replace(LSTM, batch_size=47, global_clipnorm=0.1)
    steps = DistributedSteps(model, lambda rows: tf.gather(features, rows), config, strategy)
    list(steps.train(np.arange(ROW_COUNT), np.sign(features[:, 0])))
    return steps.score(np.arange(ROW_COUNT)).tolist()


def run_worker(directory: Path, strategy_name: str, models: list[str]) -> None:
    """Computes the values to compare, which the chief writes to `strategy_name`.json."""
    values = {"Row scores": fit_and_score_rows(strategy_name)}
    for model in models:
        workdir = directory / strategy_name / model
        if polar_tf.measure(
            directory / "posts.parquet",
            directory / "accounts.csv",
            data_dir=directory / "data",
            workdir=workdir,
            model=model,
            strategy=strategy_name,
            **OPTIONS,
        ):
            scores = pl.read_parquet(workdir / "private" / "scores.parquet")["score"]
            values[f"{model}: out-of-fold scores"] = scores.to_list()
    if find_worker(strategy_name).is_chief:
        (directory / f"{strategy_name}.json").write_text(json.dumps(values))


def compare_with_one_device(directory: Path, worker_count: int) -> bool:
    """Prints the differences, and returns whether all are within the tolerance."""
    SyntheticCorpus(accounts=40, posts_per_account=60, text_signal=0.7, image_signal=None).write(
        directory
    )
    command = [sys.executable, *sys.argv, f"--directory={directory}"]
    subprocess.run([*command, "--strategy=one_device"], check=True)
    workers = local_workers.start_workers(worker_count, [*command, "--strategy=multi_worker"])
    try:
        if any(worker.wait() for worker in workers):
            sys.exit("A worker failed.")
    finally:
        for worker in workers:
            worker.kill()
    expected = json.loads((directory / "one_device.json").read_text())
    actual = json.loads((directory / "multi_worker.json").read_text())
    differences = {name: np.abs(np.subtract(actual[name], expected[name])) for name in expected}
    print(f"| {worker_count} workers | Values | Maximum difference |\n| --- | --- | --- |")
    for name, values in differences.items():
        print(f"| {name} | {len(values)} | {values.max():.1e} |")
    return all(values.max() <= TOLERANCE for values in differences.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker_count", type=int)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--directory", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--strategy", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.strategy:
        run_worker(arguments.directory, arguments.strategy, arguments.models)
        return
    with tempfile.TemporaryDirectory() as directory:
        sys.exit(not compare_with_one_device(Path(directory), arguments.worker_count))


if __name__ == "__main__":
    main()
