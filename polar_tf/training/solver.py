"""The solver of every linear branch, which fits all members as columns of one weight matrix.

It runs full-batch preconditioned conjugate gradients (Polak–Ribière) on the squared hinge loss, at
two matrix products per iteration. There is no learning rate and no penalty: the number of
iterations is the regularization, and each split chooses it from its own held-out scores.
"""

import dataclasses
import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from polar_tf.config.models import StoppingConfig
from polar_tf.progress import logger, track_progress
from polar_tf.statistics.stacking import compute_label_correlation
from polar_tf.training.classifier import Task
from polar_tf.training.matrices import DistributedMatrix
from polar_tf.training.members import Members
from polar_tf.training.strategies import check_workers_agree

_METRIC_TAGS = ("loss/training", "correlation/validation")
_CHECKPOINT_INTERVAL_SECONDS = 20


@dataclass(frozen=True)
class SolverConfig:
    """A split stops after `patience` iterations without a gain in correlation of `min_delta`."""

    max_iterations: int = 50
    early_stopping: bool = True
    patience: int = 2
    min_delta: float = 0.001
    newton_steps: int = 2

    def select_iteration(self, correlations: np.ndarray) -> tuple[int, bool]:
        """Returns the index of the iteration to keep, and whether the split has stopped."""
        best = last_gain = 0
        for index, correlation in enumerate(correlations):
            gain = correlation - correlations[best] if self.early_stopping else math.inf
            best = index if gain > 0 else best
            last_gain = index if gain > self.min_delta else last_gain
            if index - last_gain >= self.patience:
                return best, True
        return best, len(correlations) >= self.max_iterations


@dataclass(frozen=True, eq=False)
class LinearProblem:
    """Column c scores the rows as `(matrix @ kernel[:, c]) * row_scales[:, c] + bias[c]`.

    Attributes:
        members: Over the examples that `matrix.example_indices` refers to.
        sample_weights: Shape [rows, columns]. A column sums to 1 and is 0 outside its training set.
        preconditioner: Multiplies the gradient, shape [features, columns].
        row_scales: Shape [rows, columns], or a scalar.
    """

    matrix: DistributedMatrix
    members: Members
    sample_weights: tf.Tensor
    preconditioner: tf.Tensor
    row_scales: tf.Tensor | float = 1.0


class LinearWeights(NamedTuple):
    """One split's members: `kernel` has shape [features, members], and `bias` [members]."""

    kernel: np.ndarray
    bias: np.ndarray


class _State(NamedTuple):
    kernel: tf.Tensor
    bias: tf.Tensor
    scores: tf.Tensor
    direction: tf.Tensor
    gradient: tf.Tensor


def fit_linear_models(
    problem: LinearProblem, task: Task, stopping: StoppingConfig, name: str
) -> list[LinearWeights]:
    """Returns the weights of each split of `task`. `name` labels the checkpoint and the curves."""
    members = problem.members
    config = SolverConfig(stopping.epochs or SolverConfig.max_iterations, stopping.early_stopping)
    folds = [split.fold for split in task.splits]
    # The stored scores are in row order, which depends on the number of replicas.
    replica_count = task.strategy.num_replicas_in_sync
    checkpoints = task.checkpoints.with_key(dataclasses.asdict(config), folds, replica_count)
    stored = checkpoints.load(name) or {}
    history = stored.pop("history", np.zeros((0, len(folds), len(_METRIC_TAGS))))
    check_workers_agree(task.strategy, checkpoints.key, len(history))
    if state_arrays := [stored.pop(field) for field in _State._fields if field in stored]:
        logger.info(f"{name}: resuming after iteration {len(history)}.")
    state = _State(*map(tf.identity, state_arrays or _get_initial_state(problem)))

    def select_iterations() -> list[tuple[int, bool]]:
        return [config.select_iteration(correlations) for correlations in history[..., 1].T]

    monitor = _Monitor(problem, task)
    signs = tf.constant(
        2.0 * members.examples.labels[problem.matrix.example_indices, None] - 1, "float32"
    )
    saved_at = time.monotonic()
    with track_progress(None, f"Fitting {name}", unit="iterations") as progress_bar:
        while not all(has_stopped for _, has_stopped in select_iterations()):
            state = _run_iteration(problem, signs, state, config.newton_steps)
            history = np.concatenate([history, [monitor.compute_metrics(signs, state.scores)]])
            selections = select_iterations()
            for index, (best, _) in enumerate(selections):
                if best == len(history) - 1:
                    for field in LinearWeights._fields:
                        values = tf.gather(getattr(state, field), members.columns[index], axis=-1)
                        stored[f"{field}/{index}"] = values.numpy()
            if all(has_stopped for _, has_stopped in selections):
                checkpoints.save(name, {"history": history, **stored})
            elif time.monotonic() - saved_at >= _CHECKPOINT_INTERVAL_SECONDS:
                checkpoints.save(name, {"history": history, **stored, **state._asdict()})
                saved_at = time.monotonic()
            progress_bar.update()

    for index, split in enumerate(task.splits):
        task.summaries.write_curves(split.name, name, _METRIC_TAGS, history[:, index])
    return [LinearWeights(stored[f"kernel/{i}"], stored[f"bias/{i}"]) for i in range(len(folds))]


def _get_initial_state(problem: LinearProblem) -> _State:
    zeros = tf.zeros_like(problem.preconditioner)
    return _State(zeros, zeros[0], tf.zeros_like(problem.sample_weights), zeros, zeros)


def _run_iteration(
    problem: LinearProblem, signs: tf.Tensor, state: _State, newton_steps: int
) -> _State:
    """Takes one step in every column. The scores keep a weighted mean of zero.

    The mean row is by far the steepest direction of the loss, so centering removes it.
    """
    weights = problem.sample_weights
    slack = 1 - signs * state.scores
    residuals = weights * signs * tf.nn.relu(slack)
    residuals -= weights * tf.reduce_sum(residuals, axis=0)
    gradient = problem.matrix.transposed_matmul(residuals * problem.row_scales)

    preconditioned = gradient * problem.preconditioner
    momentum = _divide_safely(
        tf.reduce_sum(preconditioned * (gradient - state.gradient), axis=0),
        tf.reduce_sum(tf.square(state.gradient) * problem.preconditioner, axis=0),
    )
    direction = preconditioned + tf.nn.relu(momentum) * state.direction
    score_changes = problem.matrix.matmul(direction) * problem.row_scales
    mean_change = tf.reduce_sum(weights * score_changes, axis=0)
    score_changes -= mean_change

    # The line search needs only the cached scores.
    margin_changes = signs * score_changes
    slopes = weights * margin_changes
    curvatures = slopes * margin_changes
    step = tf.zeros_like(state.bias)
    for _ in range(newton_steps):
        violations = tf.nn.relu(slack - step * margin_changes)
        step += _divide_safely(
            tf.reduce_sum(slopes * violations, axis=0),
            tf.reduce_sum(curvatures * tf.sign(violations), axis=0),
        )
    return _State(
        kernel=state.kernel + step * direction,
        bias=state.bias - step * mean_change,
        scores=state.scores + step * score_changes,
        direction=direction,
        gradient=gradient,
    )


def _divide_safely(numerator: tf.Tensor, denominator: tf.Tensor) -> tf.Tensor:
    """Returns 0 where the denominator is only rounding error, as in a converged column."""
    return tf.where(denominator > 1e-20, numerator / denominator, 0.0)


class _Monitor:
    """Computes each split's training loss, and the correlation of held-out score and label."""

    def __init__(self, problem: LinearProblem, task: Task) -> None:
        self._problem, self._replica_count = problem, task.strategy.num_replicas_in_sync
        members = problem.members
        self._validation_sets = []
        for columns, held_out_by in zip(members.columns, members.held_out_by, strict=True):
            (rows,) = np.nonzero(held_out_by >= 0)
            self._validation_sets.append((rows, columns[held_out_by[rows]], members.examples[rows]))

    def compute_metrics(self, signs: tf.Tensor, row_scores: tf.Tensor) -> np.ndarray:
        """Returns an array of shape [splits, 2]. An example's score is the sum over its rows."""
        problem, members = self._problem, self._problem.members
        row_losses = problem.sample_weights * tf.square(tf.nn.relu(1 - signs * row_scores))
        losses = tf.reduce_sum(row_losses, axis=0).numpy()
        scores = tf.math.unsorted_segment_sum(
            row_scores, problem.matrix.example_indices, len(members.examples)
        ).numpy()
        metrics = [
            (
                losses[member_columns].mean(),
                compute_label_correlation(scores[rows, columns], examples),
            )
            for member_columns, (rows, columns, examples) in zip(
                members.columns, self._validation_sets, strict=True
            )
        ]
        # Workers with different processors round differently, yet must stop together.
        total = problem.matrix.sum_over_replicas(lambda _: tf.constant(metrics, tf.float32))
        return total.numpy() / self._replica_count
