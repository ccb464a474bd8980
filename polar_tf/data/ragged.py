"""Ragged arrays: rows of unequal length, held as flat values and the offset of each row."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """Returns the offsets, shape [rows + 1], of rows of these lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def concatenate_arrays(arrays: Iterable[np.ndarray], dtype: type) -> np.ndarray:
    """Concatenates 1-D arrays without holding both them and the result in memory."""
    buffer = bytearray()
    for array in arrays:
        buffer += np.ascontiguousarray(array, dtype).data
    return np.frombuffer(buffer, dtype)


class RaggedArray:
    """Rows of unequal length, which may be stored in any order.

    Args:
        storage_indices: The position in `offsets` of each row. Default: they are in order.
    """

    def __init__(
        self, values: np.ndarray, offsets: np.ndarray, storage_indices: np.ndarray | None = None
    ) -> None:
        self.values, self._offsets, self._storage_indices = values, offsets, storage_indices
        # Arrow copies a byte string in one call, but a list item by item.
        buffers = [pa.py_buffer(offsets * np.int64(values.itemsize)), pa.py_buffer(values)]
        self._rows = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, [None, *buffers])

    @cached_property
    def starts(self) -> np.ndarray:
        """The index in `values` at which each row starts."""
        return self._to_row_order(self._offsets[:-1])

    @cached_property
    def lengths(self) -> np.ndarray:
        return self._to_row_order(np.diff(self._offsets))

    def gather_rows(self, row_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the values and offsets of these rows. Index -1 gives an empty row."""
        stored = (
            row_indices if self._storage_indices is None else self._storage_indices[row_indices]
        )
        _, byte_offsets, content = self._rows.take(pa.array(stored, mask=row_indices < 0)).buffers()
        offsets = np.frombuffer(byte_offsets, np.int64, len(stored) + 1) // self.values.itemsize
        return np.frombuffer(content, self.values.dtype, offsets[-1]), offsets

    def _to_row_order(self, stored: np.ndarray) -> np.ndarray:
        return stored if self._storage_indices is None else stored[self._storage_indices]


def split_into_batches(
    rows: np.ndarray, total_size: int, max_size: int, multiple: int = 1
) -> list[np.ndarray]:
    """Splits `rows` evenly into a multiple of `multiple` batches of about `max_size` at most."""
    return np.array_split(rows, multiple * max(1, math.ceil(total_size / max_size / multiple)))
