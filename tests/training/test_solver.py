import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import optimize, sparse

from polar_tf.config.models import StoppingConfig
from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.training import solver
from polar_tf.training.checkpoints import CheckpointStore
from polar_tf.training.classifier import Task
from polar_tf.training.matrices import DenseBlock, DistributedMatrix, build_sparse_block
from polar_tf.training.members import assign_members


def make_problem(signal, feature_count=6):
    """Returns the features, a dense problem on 200 synthetic accounts, and its task."""
    rng, accounts = np.random.default_rng(0), np.arange(200)
    examples = ExampleMetadata(accounts, (accounts % 4 == 0).astype(int), accounts, accounts % 5)
    features = rng.normal(signal * examples.labels[:, None] + 3, size=(200, feature_count)).astype(
        "float32"
    )
    task = Task.from_features(None, examples)
    members = assign_members(examples, task.splits, seed=0)
    matrix = DistributedMatrix(
        task.strategy, np.array_split(accounts, 3), lambda rows: DenseBlock(features[rows])
    )
    weights = tf.constant(members.compute_sample_weights())
    return (
        features,
        solver.LinearProblem(matrix, members, weights, tf.ones((feature_count, 10))),
        task,
    )


@example(1, 1, 0.3, 4)  # has blocks without rows
@given(st.integers(1, 30), st.integers(1, 20), st.sampled_from([0, 0.3]), st.integers(1, 4))
def test_binary_blocks_multiply_like_scipy(row_count, column_count, density, block_count):
    rng = np.random.default_rng(0)
    expected = sparse.csr_array(rng.random((row_count, 12)) < density, dtype=np.float32)
    matrix = DistributedMatrix(
        tf.distribute.OneDeviceStrategy("CPU:0"),
        np.array_split(np.arange(row_count), block_count),
        lambda rows: build_sparse_block(expected[rows].indices, expected[rows].indptr, 12),
    )
    right, left = (rng.random((n, column_count), np.float32) for n in (12, row_count))
    np.testing.assert_allclose(matrix.matmul(tf.constant(right)), expected @ right, atol=1e-5)
    np.testing.assert_allclose(
        matrix.transposed_matmul(tf.constant(left)), expected.T @ left, atol=1e-5
    )


def test_every_column_reaches_the_minimum_of_its_own_loss():
    features, problem, task = make_problem(signal=0.5)
    fits = solver.fit_linear_models(
        problem, task, StoppingConfig(epochs=30, early_stopping=False), "test"
    )
    signs = 2 * task.examples.labels - 1
    for fit, columns in zip(fits, problem.members.columns, strict=True):
        for member, weights in enumerate(problem.sample_weights.numpy().T[columns].astype(float)):
            centered = features - weights @ features
            kernel = optimize.minimize(
                lambda w, x, s: s @ np.maximum(1 - signs * (x @ w), 0) ** 2,
                np.zeros(6),
                (centered, weights),
            ).x
            np.testing.assert_allclose(
                features @ fit.kernel[:, member] + fit.bias[member], centered @ kernel, atol=2e-3
            )


def test_converged_columns_stay_finite():
    features, problem, task = make_problem(signal=1, feature_count=300)
    config = StoppingConfig(epochs=150, early_stopping=False)
    for fit in solver.fit_linear_models(problem, task, config, "test"):
        assert ((features @ fit.kernel + fit.bias > 0) == task.examples.labels[:, None]).all()


@pytest.mark.parametrize(
    ("correlations", "expected"),
    [
        ([], (0, False)),
        ([0.1, 0.5, 0.4, 0.6], (3, False)),
        ([0.5, 0.4, 0.5005, 0.4], (2, True)),
        ([0.5, 0.4, 0.4, 0.4, 0.9], (0, True)),  # other splits may keep the solver running
    ],
)
def test_select_iteration(correlations, expected):
    assert solver.SolverConfig().select_iteration(np.array(correlations)) == expected


def test_checkpoint_is_not_shared_between_replica_counts(tmp_path, monkeypatch):
    _, problem, task = make_problem(signal=0.5)
    task = dataclasses.replace(task, checkpoints=CheckpointStore(tmp_path))
    solver.fit_linear_models(problem, task, StoppingConfig(epochs=1), "test")
    monkeypatch.setattr(solver, "check_workers_agree", lambda *_: None)
    monkeypatch.setattr(Task, "strategy", SimpleNamespace(num_replicas_in_sync=2))
    solver.fit_linear_models(problem, task, StoppingConfig(epochs=1), "test")
    assert len(list(tmp_path.glob("*/test.npz"))) == 2


def test_interrupted_fit_resumes_exactly(tmp_path, monkeypatch):
    _, problem, task = make_problem(signal=0.1, feature_count=100)
    run_iteration, calls = solver._run_iteration, []

    def count_and_interrupt_once(*arguments):
        calls.append(None)
        if len(calls) == interrupted_call:
            raise KeyboardInterrupt
        return run_iteration(*arguments)

    monkeypatch.setattr(solver, "_run_iteration", count_and_interrupt_once)
    monkeypatch.setattr(solver, "_CHECKPOINT_INTERVAL_SECONDS", 0)
    interrupted_call = 0
    expected = solver.fit_linear_models(problem, task, StoppingConfig(), "test")
    iteration_count = len(calls)

    interrupted_call = iteration_count + 3
    task = dataclasses.replace(task, checkpoints=CheckpointStore(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        solver.fit_linear_models(problem, task, StoppingConfig(), "test")
    for _ in range(2):
        np.testing.assert_equal(
            solver.fit_linear_models(problem, task, StoppingConfig(), "test"), expected
        )
        assert len(calls) == 2 * iteration_count + 1

    solver.fit_linear_models(problem, task, StoppingConfig(epochs=1), "test")
    assert len(calls) == 2 * iteration_count + 2
