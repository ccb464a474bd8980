"""Reads variable-length features from a data set's TFRecords with tf.data."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from polar_tf.data.ragged import RaggedArray, compute_offsets

_RECORD_BATCH_SIZE = 1024


def read_columns(directory: Path, dtypes: Mapping[str, type]) -> dict[str, RaggedArray]:
    """Returns the features named in `dtypes` of all records, indexed by the feature `row`."""
    layout = {name: tf.io.FixedLenFeature((), tf.string) for name in dtypes}
    layout["row"] = tf.io.FixedLenFeature((), tf.int64)

    @tf.autograph.experimental.do_not_convert
    def parse_batch(records: tf.Tensor) -> tuple[tf.Tensor, dict[str, tuple]]:
        batch = tf.io.parse_example(records, layout)
        return batch["row"], {
            name: (tf.strings.reduce_join(batch[name]), tf.strings.length(batch[name]))
            for name in dtypes
        }

    shards = sorted(str(path) for path in directory.glob("*.tfrecord-*"))
    dataset = tf.data.TFRecordDataset(shards, num_parallel_reads=2).batch(_RECORD_BATCH_SIZE)
    rows, buffers = [], {name: bytearray() for name in dtypes}
    byte_counts: dict[str, list[np.ndarray]] = {name: [] for name in dtypes}
    for batch_rows, features in dataset.map(parse_batch).prefetch(2).as_numpy_iterator():
        rows.append(batch_rows)
        for name, (content, lengths) in features.items():
            buffers[name] += content
            byte_counts[name].append(lengths)
    storage_indices = np.argsort(np.concatenate(rows))
    return {
        name: RaggedArray(
            np.frombuffer(buffers[name], dtype),
            compute_offsets(np.concatenate(byte_counts[name])) // np.dtype(dtype).itemsize,
            storage_indices,
        )
        for name, dtype in dtypes.items()
    }
