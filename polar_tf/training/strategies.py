"""Selection of the tf.distribute strategy, and collective operations on it."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from polar_tf.errors import InputError, RunError
from polar_tf.progress import logger
from polar_tf.training.workers import detect_launcher, join_workers, validate_gpu_allocation

_CONNECTION_ERRORS = (
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
    tf.errors.FailedPreconditionError,
    tf.errors.UnavailableError,
)


@functools.cache
def get_strategy(name: str) -> tf.distribute.Strategy:
    """Returns this process's strategy for `--strategy=name`. Only multi_worker opens a port."""
    strategy = join_workers(name) or _create_local_strategy(name)
    devices = ", ".join(d.rpartition("device:")[2] for d in strategy.extended.worker_devices)
    logger.info(f"Training on {devices}; replicas in total: {strategy.num_replicas_in_sync}.")
    return strategy


def _create_local_strategy(name: str) -> tf.distribute.Strategy:
    gpus = tf.config.list_logical_devices("GPU")
    validate_gpu_allocation(len(gpus))
    if name == "auto" and (launcher := detect_launcher()):
        logger.warning(
            f"{launcher} describes several workers, but this process trains independently. "
            "To train them together, add --strategy=multi_worker."
        )
    devices = [device.name for device in gpus or tf.config.list_logical_devices("CPU")]
    if name == "mirrored" or (name == "auto" and len(gpus) > 1):
        return tf.distribute.MirroredStrategy(devices)
    return tf.distribute.OneDeviceStrategy(devices[0])


def has_gpu(strategy: tf.distribute.Strategy) -> bool:
    return any("GPU" in device for device in strategy.extended.worker_devices)


def get_local_replica_indices(strategy: tf.distribute.Strategy) -> list[int]:
    """Returns the global indices of the replicas that this process runs."""
    indices = strategy.experimental_distribute_values_from_function(
        lambda context: context.replica_id_in_sync_group
    )
    return [int(index) for index in strategy.experimental_local_results(indices)]


def gather_in_replica_order(strategy: tf.distribute.Strategy, values: Any) -> tf.Tensor:
    """Stacks per-replica tensors of equal shape into [replicas, ...]. Call it in a tf.function.

    `strategy.gather` concatenates in the order of the collective's ring, which follows the GPU
    topology and sorts workers as strings. A sum of disjoint slots does not depend on that order.
    """

    def pad_to_slot(value: tf.Tensor) -> tf.Tensor:
        index = tf.distribute.get_replica_context().replica_id_in_sync_group
        other_axes = [[0, 0]] * value.shape.rank
        return tf.pad(
            value[None], [[index, strategy.num_replicas_in_sync - 1 - index], *other_axes]
        )

    return strategy.reduce("SUM", strategy.run(pad_to_slot, args=(values,)), axis=None)


def check_workers_agree(strategy: tf.distribute.Strategy, key: str, step: int) -> None:
    """Raises unless all workers have the same hexadecimal checkpoint `key`, saved at `step`."""
    if len(strategy.extended.worker_devices) == strategy.num_replicas_in_sync:
        return
    local = tf.constant([int(key[:7], 16), step], tf.int64)
    has_same_key, has_same_step = (_gather_function(strategy, local) == local).numpy().all(axis=0)
    if not has_same_key:
        raise InputError(
            "The workers were given different data or options. For independent runs, remove "
            "--strategy=multi_worker."
        )
    if not has_same_step:
        raise RunError(
            "The workers see different checkpoints. Put --workdir on a file system that all "
            "workers share."
        )


_gather_function = tf.function(gather_in_replica_order, autograph=False)


@contextlib.contextmanager
def translate_tensorflow_errors(strategy_name: str) -> Iterator[None]:
    """Raises RunError in place of TensorFlow's out-of-memory and lost-connection errors."""
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        cause = error.message.strip().splitlines()[0]
        raise RunError(
            f"Out of memory or disk space ({cause}). Free some, or lower --batch_size."
        ) from error
    except _CONNECTION_ERRORS as error:
        if strategy_name != "multi_worker":
            raise
        raise RunError(
            f"Lost the connection to another worker ({type(error).__name__}). Restart all workers "
            "with the same command to resume from the last checkpoint."
        ) from error
