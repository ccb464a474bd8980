"""The order of a network's training examples, when it is validated, and when it stops."""

import math
from dataclasses import dataclass

import numpy as np

from polar_tf.training.checkpoints import Checkpoint
from polar_tf.training.hyperparameters import TrainingConfig

_MIN_INTERVAL_STEPS = 40


@dataclass(frozen=True)
class Schedule:
    """Divides each epoch into intervals of whole batches. A validation follows each interval."""

    config: TrainingConfig
    example_count: int
    early_stopping: bool

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.example_count / self.config.batch_size)

    @property
    def intervals_per_epoch(self) -> int:
        max_count = self.config.max_validations_per_epoch if self.early_stopping else 1
        return max(1, min(self.steps_per_epoch // _MIN_INTERVAL_STEPS, max_count))

    def get_interval(self, interval_index: int, seed: int) -> tuple[int, np.ndarray]:
        """Returns the epoch, from 1, and the shuffled example indices of an interval, from 0."""
        epoch_index, part = divmod(interval_index, self.intervals_per_epoch)
        # The order depends only on the seed and the epoch, so a resumed run repeats it.
        order = np.random.default_rng([seed, epoch_index + 1]).permutation(self.example_count)
        start, stop = (
            index * self.steps_per_epoch // self.intervals_per_epoch * self.config.batch_size
            for index in (part, part + 1)
        )
        return epoch_index + 1, order[start:stop]

    def should_stop(self, state: Checkpoint) -> bool:
        """Returns whether the last interval of `state.history` ends the training."""
        config = self.config
        training_loss, validation_loss, _ = state.history[-1]
        patience_epochs = max(config.patience, config.min_patience_steps // self.steps_per_epoch)
        # The validation loss of an overfitted model is unlikely to fall again.
        is_overfitted = training_loss < config.overfitting_ratio * validation_loss
        patience = 1 if is_overfitted else patience_epochs * self.intervals_per_epoch
        return state.interval_count >= min(
            config.epochs * self.intervals_per_epoch, state.last_improved_interval + patience
        )
