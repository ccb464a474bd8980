"""The default optimizer and early stopping settings of each network."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

import keras

from polar_tf.config.models import DEFAULT_LSTM_BATCH_SIZE


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters of one network. The loss is the cross-entropy.

    Attributes:
        optimizer_class: Only its `update_step` is called.
        batch_size: The global batch size, over all replicas.
        patience: Epochs without a fall of `min_delta` in validation loss before training stops.
        min_patience_steps: A lower bound on `patience` in steps, for very short epochs.
        global_clipnorm: The maximum global norm of the whole batch's gradient.
        jit_compile: Whether XLA compiles the model on CPUs.
        learning_rate_multipliers: Factors of `learning_rate`, by the path of the Keras variable.
        averaging_power: If positive, the weights that are validated and kept are an average over
            all steps, in which step t counts about t to this power.
        max_validations_per_epoch: With early stopping, a long epoch is validated this many times.
        overfitting_ratio: While the training loss is below this share of the validation loss, one
            validation without a fall of `min_delta` stops the training.
    """

    optimizer_class: type[keras.Optimizer]
    optimizer_arguments: dict[str, float]
    learning_rate: float
    batch_size: int
    epochs: int
    min_patience_steps: int
    global_clipnorm: float
    patience: int = 2
    min_delta: float = 0.002
    jit_compile: bool = True
    learning_rate_multipliers: dict[str, float] = field(default_factory=dict)
    averaging_power: int = 0
    max_validations_per_epoch: int = 1
    overfitting_ratio: float = 0.0

    def to_cache_key(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"optimizer_class": self.optimizer_class.__name__}


LSTM = TrainingConfig(
    keras.optimizers.Adam,
    {},
    learning_rate=0.004,
    batch_size=DEFAULT_LSTM_BATCH_SIZE,
    epochs=60,
    min_patience_steps=100,
    global_clipnorm=1.0,
    # A word's vector has a gradient in few steps, and the output layer starts at zero.
    learning_rate_multipliers={"words/embeddings": 5, "lstm_logits/kernel": 4},
    averaging_power=4,
    # The loss of averaged weights keeps falling slowly after their accuracy has converged.
    min_delta=0.005,
    max_validations_per_epoch=4,
    overfitting_ratio=0.5,
)
FINE_TUNING = TrainingConfig(
    keras.optimizers.SGD,
    {"momentum": 0.9},
    learning_rate=0.001,
    batch_size=32,
    epochs=10,
    min_patience_steps=10,
    global_clipnorm=5.0,
    jit_compile=False,
)
