"""The training loop of the networks: epochs, early stopping, checkpoints and TensorBoard curves."""

import dataclasses
import math

import keras
import numpy as np

from polar_tf.config.models import NetworkConfig
from polar_tf.data.folds import assign_stratified_folds
from polar_tf.data.inputs import Inputs
from polar_tf.errors import InputError
from polar_tf.progress import logger, track_progress
from polar_tf.statistics.splits import Split, subsample_per_account
from polar_tf.training.checkpoints import Checkpoint
from polar_tf.training.classifier import Task, make_training_size_error
from polar_tf.training.hyperparameters import TrainingConfig
from polar_tf.training.schedule import Schedule
from polar_tf.training.steps import DistributedSteps, assign_values, read_values
from polar_tf.training.strategies import check_workers_agree

_VALIDATION_PART_COUNT = 6
_MIN_VALIDATION_SAMPLE = 3000
_METRIC_TAGS = ("loss/training", "loss/validation", "accuracy/validation")


class Trainer:
    """Fits one network to each split of a task, each time from the model's current weights.

    Args:
        name: Labels the checkpoints and the curves.
        model: Outputs the log-odds of label 1, shape [batch, 1].
        defaults: The hyperparameters that `options` does not override.
    """

    def __init__(
        self,
        name: str,
        task: Task,
        model: keras.Model,
        inputs: Inputs,
        defaults: TrainingConfig,
        options: NetworkConfig,
    ) -> None:
        names = "epochs", "batch_size", "learning_rate"
        overrides = {name: value for name in names if (value := getattr(options, name))}
        self.name, self.task, self.model = name, task, model
        self.config = dataclasses.replace(defaults, **overrides)
        self._early_stopping = options.early_stopping
        self._checkpoints = task.checkpoints.with_key(self.config.to_cache_key())
        self._steps = DistributedSteps(model, inputs, self.config, task.strategy)
        self._initial_optimizer_state = read_values(self._steps.optimizer.variables)
        self._variables = [*model.trainable_variables, *self._steps.optimizer.variables]

    def fit(self, split: Split, requires_validation: bool = False) -> np.ndarray:
        """Trains or resumes, restores the best weights, and returns `FittedSplit.scores`."""
        train, validation = split.train, split.train[:0]
        if self._early_stopping or requires_validation:
            train, validation = _hold_out_accounts(self.task, split)
        schedule = Schedule(self.config, len(train), self._early_stopping)
        # Fewer rows of the most active accounts, so that frequent validations cost no more.
        max_count = max(_MIN_VALIDATION_SAMPLE, len(validation) // schedule.intervals_per_epoch)
        account_indices = self.task.examples.account_indices[validation]
        validation = validation[subsample_per_account(account_indices, max_count, self.task.seed)]

        name = f"{split.name}-{self.name}" + ("" if len(validation) else "-all")
        state = self._restore_state(name)
        while True:
            self.task.summaries.write_curves(split.name, self.name, _METRIC_TAGS, state.history)
            if state.is_finished:
                break
            loss = self._train_interval(name, train, schedule, state.interval_count)
            with self._steps.use_averaged_weights():
                self._validate_weights(state, validation, loss)
            should_stop = schedule.should_stop(state)
            state.variable_values = [] if should_stop else read_values(self._variables)
            self._checkpoints.save(name, state.to_arrays())
        assign_values(self.model.trainable_variables, state.best_weights)
        scores = np.full(len(self.task.examples), np.nan, np.float32)
        scores[validation], scores[split.test] = state.best_scores, self._steps.score(split.test)
        return scores

    def _restore_state(self, name: str) -> Checkpoint:
        """Loads the checkpoint `name` into the variables or, without one, resets the optimizer."""
        arrays = self._checkpoints.load(name)
        state = Checkpoint.from_arrays(arrays) if arrays else Checkpoint()
        check_workers_agree(self.task.strategy, self._checkpoints.key, state.interval_count)
        if state.variable_values:
            logger.info(f"{name}: resuming from its checkpoint.")
            assign_values(self._variables, state.variable_values)
        else:
            assign_values(self._steps.optimizer.variables, self._initial_optimizer_state)
        return state

    def _train_interval(
        self, name: str, row_indices: np.ndarray, schedule: Schedule, interval_index: int
    ) -> float:
        """Runs the steps between two validations, and returns their mean loss."""
        epoch, positions = schedule.get_interval(interval_index, self.task.seed)
        examples = self.task.examples[row_indices]
        signed_weights = (examples.sample_weights * (2 * examples.labels - 1))[positions]
        losses = self._steps.train(row_indices[positions], signed_weights)
        step_count = math.ceil(len(positions) / self.config.batch_size)
        progress = track_progress(losses, f"{name}, epoch {epoch}", unit="steps", total=step_count)
        loss = sum(map(float, progress)) / np.abs(signed_weights).sum()
        if not math.isfinite(loss):
            raise InputError(
                f"Training diverged in epoch {epoch} of {name}. Give a --learning_rate below "
                f"{self.config.learning_rate}."
            )
        return loss

    def _validate_weights(
        self, state: Checkpoint, row_indices: np.ndarray, training_loss: float
    ) -> None:
        """Appends the metrics to `state.history`, and stores the weights if they are the best."""
        scores = self._steps.score(row_indices)
        loss = accuracy = math.nan
        if len(row_indices):
            examples = self.task.examples[row_indices]
            margins = scores * (2 * examples.labels - 1)
            loss = np.average(np.logaddexp(0, -margins), weights=examples.sample_weights)
            accuracy = np.average((1 + np.sign(margins)) / 2, weights=examples.sample_weights)
        state.history = np.vstack([state.history, [training_loss, loss, accuracy]])
        improvement = -loss - state.best_metric if self._early_stopping else math.inf
        if improvement > self.config.min_delta:
            state.last_improved_interval = state.interval_count
        if improvement > 0:
            state.best_weights = read_values(self.model.trainable_variables)
            state.best_metric, state.best_scores = -loss, scores


def _hold_out_accounts(task: Task, split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Splits the training rows by person into training and validation rows with both groups."""
    examples = task.examples[split.train]
    people, labels = examples.person_indices, examples.labels
    part_count = min(_VALIDATION_PART_COUNT, *(len(np.unique(people[labels == x])) for x in (0, 1)))
    parts = assign_stratified_folds(people, labels, part_count, task.seed)
    for is_held_out in (parts == part for part in range(part_count)):
        if examples[is_held_out].has_both_groups and examples[~is_held_out].has_both_groups:
            return split.train[~is_held_out], split.train[is_held_out]
    raise make_training_size_error(task.examples, split)
