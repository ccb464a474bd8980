"""Training and scoring steps of a Keras model, on every replica of a strategy."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from polar_tf.data.inputs import Inputs
from polar_tf.threads import get_cpu_count
from polar_tf.training.hyperparameters import TrainingConfig
from polar_tf.training.strategies import (
    gather_in_replica_order,
    get_local_replica_indices,
    has_gpu,
)

_MAX_MICROBATCH_COUNT = 4


class DistributedSteps:
    """Step functions that are traced once and reused for every fit of one model.

    Every worker derives the same batches of row indices and decodes only its replicas' rows. Short
    batches are padded with rows of weight zero, so every replica's batch has the same shape.

    Args:
        model: Outputs log-odds, [batch, 1]. It must have been built in the scope of `strategy`.
        inputs: Maps row indices to the model's inputs.
    """

    def __init__(
        self,
        model: keras.Model,
        inputs: Inputs,
        config: TrainingConfig,
        strategy: tf.distribute.Strategy,
    ) -> None:
        self.model, self.config, self.strategy = model, config, strategy
        with strategy.scope():
            self.optimizer = config.optimizer_class(
                config.learning_rate, **config.optimizer_arguments
            )
            self.optimizer.build(model.trainable_variables)
            # They belong to the optimizer, so they are reset and checkpointed with its state.
            self._averages = [
                self.optimizer.add_variable_from_reference(variable, "average")
                for variable in (model.trainable_variables if config.averaging_power else ())
            ]
        self._variables = [variable.value for variable in model.trainable_variables]

        jit_compile = config.jit_compile and not has_gpu(strategy)
        replica_count = strategy.num_replicas_in_sync
        # An XLA program uses one core, so a single CPU device runs several microbatches at once.
        is_single_xla_device = jit_compile and replica_count == 1
        microbatch_count = (
            min(get_cpu_count(), _MAX_MICROBATCH_COUNT) if is_single_xla_device else 1
        )
        microbatch_size = math.ceil(config.batch_size / (replica_count * microbatch_count))
        self._batch_shape = replica_count, microbatch_count, microbatch_size

        compile_function = tf.function(jit_compile=jit_compile, autograph=False)
        self._gradient_function = compile_function(self._compute_loss_and_gradients)
        self._score_function = compile_function(lambda features: model(features)[:, 0])
        self._train_function = tf.function(self._run_train_step, autograph=False)
        self._predict_function = tf.function(self._run_predict_step, autograph=False)
        self._epoch_variables, self._iterator = self._build_pipeline(inputs)

    def train(self, row_indices: np.ndarray, signed_weights: np.ndarray) -> Iterator[tf.Tensor]:
        """Runs one step per batch and yields its summed loss.

        The iterator must be exhausted before the next call of `train` or `score`.

        Args:
            signed_weights: Sample weights, negated for label 0, shape [rows].
        """
        step_count = self._start_epoch(row_indices, signed_weights)
        return (self._train_function(self._iterator) for _ in range(step_count))

    def score(self, row_indices: np.ndarray) -> np.ndarray:
        """Returns the model's scores in the order of `row_indices`, on every worker."""
        if not len(row_indices):
            return np.zeros(0, np.float32)
        step_count = self._start_epoch(row_indices, np.zeros(len(row_indices)))
        batches = [self._predict_function(self._iterator).numpy() for _ in range(step_count)]
        return np.stack(batches)[:, : self.config.batch_size].ravel()[: len(row_indices)]

    @contextlib.contextmanager
    def use_averaged_weights(self) -> Iterator[None]:
        """Gives the model the moving averages of its weights, if the config keeps any."""
        variables = self.model.trainable_variables if self._averages else []
        current_weights = read_values(variables)
        assign_values(variables, read_values(self._averages))
        yield
        assign_values(variables, current_weights)

    def _build_pipeline(self, inputs: Inputs) -> tuple[list[tf.Variable], Any]:
        """Returns variables for row indices and weights, and an iterator that reads from them.

        The variables have shape [steps, padded batch size]. Each element of the iterator maps a
        local replica's index to its microbatches of (features, signed weights).
        """
        with tf.device("CPU"):
            variables = [
                tf.Variable(tf.zeros((0, 0), dtype), shape=(None, None), trainable=False)
                for dtype in (tf.int64, tf.float32)
            ]
        replica_indices = get_local_replica_indices(self.strategy)
        shape = self._batch_shape

        def load_microbatches(row_indices: tf.Tensor, weights: tf.Tensor) -> dict[int, tuple]:
            row_indices, weights = tf.reshape(row_indices, shape), tf.reshape(weights, shape)
            return {
                replica: tuple(
                    (inputs(row_indices[replica, microbatch]), weights[replica, microbatch])
                    for microbatch in range(shape[1])
                )
                for replica in replica_indices
            }

        def build_epoch(_: tf.Tensor) -> tf.data.Dataset:
            steps = tf.data.Dataset.from_tensor_slices(tuple(map(tf.convert_to_tensor, variables)))
            return steps.map(load_microbatches, num_parallel_calls=2).prefetch(2)

        # Creating or autotuning an iterator takes longer than a small epoch, so one is reused. It
        # must read the variables only when an epoch's first batch is requested, never earlier.
        options = tf.data.Options()
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        options.experimental_optimization.inject_prefetch = False
        epochs = tf.data.Dataset.range(1).repeat().flat_map(build_epoch)
        return variables, iter(epochs.with_options(options))

    def _start_epoch(self, row_indices: np.ndarray, weights: np.ndarray) -> int:
        """Assigns the padded batches of the next epoch, and returns its step count."""
        batch_size = self.config.batch_size
        step_count = math.ceil(len(row_indices) / batch_size)
        padding = math.prod(self._batch_shape) - batch_size
        for variable, values in zip(self._epoch_variables, (row_indices, weights), strict=True):
            values = np.pad(values, (0, step_count * batch_size - len(values)))
            batches = np.pad(values.reshape(step_count, batch_size), ((0, 0), (0, padding)))
            variable.assign(batches.astype(variable.dtype.as_numpy_dtype))
        return step_count

    def _run_on_replicas(self, function: Callable[..., Any], iterator: Any) -> Any:
        microbatches_by_replica = iterator.get_next()
        microbatches = self.strategy.experimental_distribute_values_from_function(
            lambda context: microbatches_by_replica[context.replica_id_in_sync_group]
        )
        return self.strategy.run(function, args=microbatches)

    def _run_predict_step(self, iterator: Any) -> tf.Tensor:
        def score_microbatches(*microbatches: tuple) -> tf.Tensor:
            return tf.concat([self._score_function(features) for features, _ in microbatches], 0)

        scores = self._run_on_replicas(score_microbatches, iterator)
        return tf.reshape(gather_in_replica_order(self.strategy, scores), [-1])

    def _run_train_step(self, iterator: Any) -> tf.Tensor:
        def sum_microbatches(*microbatches: tuple) -> list[tf.Tensor]:
            outputs = [self._gradient_function(*microbatch) for microbatch in microbatches]
            return [tf.add_n(list(terms)) for terms in zip(*outputs, strict=True)]

        losses, *gradients = self._run_on_replicas(sum_microbatches, iterator)
        self._apply_gradients(gradients)
        return self.strategy.reduce("SUM", losses, axis=None)

    def _compute_loss_and_gradients(
        self, features: dict[str, tf.Tensor], signed_weights: tf.Tensor
    ) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            margins = tf.sign(signed_weights) * self.model(features, training=True)[:, 0]
            loss = tf.reduce_sum(tf.abs(signed_weights) * tf.nn.softplus(-margins))
            mean_loss = loss / self.config.batch_size
        return [loss, *map(tf.convert_to_tensor, tape.gradient(mean_loss, self._variables))]

    def _apply_gradients(self, replica_gradients: list[Any]) -> None:
        """Sums the replicas' gradients in one all-reduce, clips the sum and updates the variables.

        `optimizer.apply` cannot do this: it clips each replica's gradient before its all-reduce.
        """
        extended = self.strategy.extended
        pairs = list(zip(replica_gradients, self._variables, strict=True))
        gradients = extended.batch_reduce_to(tf.distribute.ReduceOp.SUM, pairs)
        local_copies = [self.strategy.experimental_local_results(g)[0] for g in gradients]
        max_norm = self.config.global_clipnorm
        scale = max_norm / tf.maximum(tf.linalg.global_norm(local_copies), max_norm)

        def update_variable(variable: tf.Variable, gradient: tf.Tensor, multiplier: float) -> None:
            learning_rate = multiplier * self.optimizer.learning_rate
            self.optimizer.update_step(gradient * scale, variable, learning_rate)

        for variable, gradient in zip(self.model.trainable_variables, gradients, strict=True):
            multiplier = self.config.learning_rate_multipliers.get(variable.path, 1.0)
            extended.update(
                variable.value, update_variable, args=(gradient, multiplier), group=False
            )
        self.optimizer.iterations.assign_add(1)
        if self._averages:
            self._update_averages()

    def _update_averages(self) -> None:
        """Applies polynomial-decay averaging, whose window is a constant share of the steps."""
        power = self.config.averaging_power
        rate = (power + 1) / (power + tf.cast(self.optimizer.iterations, tf.float32))

        def update_average(average: tf.Variable, variable: tf.Variable) -> None:
            average.assign_add(rate * (variable - average))

        for average, variable in zip(self._averages, self._variables, strict=True):
            self.strategy.extended.update(
                average.value, update_average, args=(variable,), group=False
            )


def read_values(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def assign_values(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
