"""A feature matrix whose rows are sharded over the replicas of a tf.distribute strategy."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import tensorflow as tf
from scipy import sparse

from polar_tf.threads import map_in_threads
from polar_tf.training.strategies import get_local_replica_indices

# TensorFlow's CPU kernel is about 4 times slower unless the columns fill whole SIMD registers.
_COLUMN_MULTIPLE = 8


class Block(Protocol):
    """Consecutive rows of a matrix X."""

    def matmul(self, right: tf.Tensor) -> tf.Tensor:
        """Returns X @ right."""

    def transposed_matmul(self, right: tf.Tensor) -> tf.Tensor:
        """Returns X.T @ right."""


def build_sparse_block(
    indices: np.ndarray, offsets: np.ndarray, feature_count: int, values: np.ndarray | None = None
) -> Block:
    """Returns sparse rows from CSR arrays. The default `values` are ones."""
    shape = len(offsets) - 1, feature_count
    if not all(shape):  # the sparse kernel divides by the row count, which would crash the process
        return DenseBlock(np.zeros(shape))
    return _SparseBlock(
        indices, offsets, shape, tf.ones(len(indices)) if values is None else values
    )


class _SparseBlock:
    def __init__(
        self, indices: np.ndarray, offsets: np.ndarray, shape: tuple[int, int], values: tf.Tensor
    ) -> None:
        coordinates = np.empty((len(indices), 2), np.int64)
        coordinates[:, 0] = np.repeat(np.arange(shape[0], dtype=np.int32), np.diff(offsets))
        coordinates[:, 1] = indices
        self._matrix = tf.raw_ops.SparseTensorToCSRSparseMatrix(
            indices=coordinates, values=values, dense_shape=shape
        )
        # With `transpose_a`, the kernel is slower and its rounding differs from run to run.
        self._transposed = tf.raw_ops.SparseMatrixTranspose(input=self._matrix, type=tf.float32)

    def matmul(self, right: tf.Tensor) -> tf.Tensor:
        return tf.raw_ops.SparseMatrixMatMul(a=self._matrix, b=right)

    def transposed_matmul(self, right: tf.Tensor) -> tf.Tensor:
        return tf.raw_ops.SparseMatrixMatMul(a=self._transposed, b=right)


class DenseBlock:
    """Dense rows, stored in their own dtype and multiplied in float32."""

    def __init__(self, values: np.ndarray) -> None:
        self._values = tf.identity(values)

    def matmul(self, right: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.cast(self._values, tf.float32), right)

    def transposed_matmul(self, right: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.cast(self._values, tf.float32), right, transpose_a=True)


class DistributedMatrix:
    """Each replica holds a share of the row blocks. Every worker gets each product in full.

    Args:
        batches: The example indices of each block, from `split_into_batches`.
        build_block: Builds the block of one batch. It is called for local replicas only.
        rows_per_example: A block holds the first row of all its examples, then the second, etc.
        expansion: If given, the matrix is the product of the blocks and this factor.

    Attributes:
        example_indices: The example of each row, shape [rows].
    """

    def __init__(
        self,
        strategy: tf.distribute.Strategy,
        batches: Sequence[np.ndarray],
        build_block: Callable[[np.ndarray], Block],
        rows_per_example: int = 1,
        expansion: sparse.csr_array | None = None,
    ) -> None:
        self._strategy, self._expansion = strategy, None
        if expansion is not None:
            self._expansion = build_sparse_block(
                expansion.indices, expansion.indptr, expansion.shape[1], expansion.data
            )
        self.example_indices = np.concatenate([np.tile(b, rows_per_example) for b in batches])
        self._offsets = np.cumsum([0, *(rows_per_example * len(batch) for batch in batches)])
        shares = np.array_split(np.arange(len(batches)), strategy.num_replicas_in_sync)
        self._devices = dict(
            zip(get_local_replica_indices(strategy), strategy.extended.worker_devices, strict=True)
        )

        def build_on_device(replica_and_index: tuple[int, int]) -> tuple[int, int, Block]:
            replica, index = replica_and_index
            with tf.device(self._devices[replica]):
                return replica, index, build_block(batches[index])

        local = [(replica, int(index)) for replica in self._devices for index in shares[replica]]
        self._blocks: dict[int, dict[int, Block]] = {replica: {} for replica in self._devices}
        for replica, index, block in map_in_threads(build_on_device, local):
            self._blocks[replica][index] = block

    def matmul(self, right: tf.Tensor) -> tf.Tensor:
        """Returns X @ right, shape [rows, columns], for `right` of shape [features, columns]."""
        padded = _pad_columns(right)
        padded = self._expansion.matmul(padded) if self._expansion else padded

        def multiply(blocks: dict[int, Block]) -> tf.Tensor:
            product = tf.concat([block.matmul(padded) for block in blocks.values()], axis=0)
            start, stop = self._offsets[[min(blocks), max(blocks) + 1]]
            return tf.pad(product[:, : right.shape[1]], [(start, self._offsets[-1] - stop), (0, 0)])

        return self.sum_over_replicas(multiply)

    def transposed_matmul(self, right: tf.Tensor) -> tf.Tensor:
        """Returns X.T @ right, shape [features, columns], for `right` of shape [rows, columns]."""
        padded = _pad_columns(right)

        def multiply(blocks: dict[int, Block]) -> tf.Tensor:
            products = (
                block.transposed_matmul(padded[self._offsets[index] : self._offsets[index + 1]])
                for index, block in blocks.items()
            )
            return sum(products, next(products))

        product = self.sum_over_replicas(multiply)
        product = self._expansion.transposed_matmul(product) if self._expansion else product
        return product[:, : right.shape[1]]

    def sum_over_replicas(self, function: Callable[[dict[int, Block]], tf.Tensor]) -> tf.Tensor:
        """Calls `function` with each replica's blocks on its device, and all-reduces the values."""

        def call_on_device(context: tf.distribute.experimental.ValueContext) -> tf.Tensor:
            replica = context.replica_id_in_sync_group
            with tf.device(self._devices[replica]):
                return function(self._blocks[replica])

        values = self._strategy.experimental_distribute_values_from_function(call_on_device)
        return self._strategy.reduce("SUM", values, axis=None)


def _pad_columns(matrix: tf.Tensor) -> tf.Tensor:
    column_count = math.ceil(matrix.shape[1] / _COLUMN_MULTIPLE) * _COLUMN_MULTIPLE
    return tf.pad(matrix, [(0, 0), (0, column_count - matrix.shape[1])])
