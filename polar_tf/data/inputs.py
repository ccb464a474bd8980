"""Model inputs, as functions from example indices to a batch."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from polar_tf.data.ragged import RaggedArray

Inputs = Callable[[tf.Tensor], dict[str, tf.Tensor]]

_IMAGE_SPEC = tf.TensorSpec((224, 224, 3), tf.uint8)


def make_token_inputs(token_ids: RaggedArray, timesteps: int) -> Inputs:
    """Returns `token_ids`, [batch, timesteps]: the first tokens, then zeros. Can be traced."""
    import tensorflow_text  # slow to import, and the other inputs do not need it

    lengths = np.minimum(token_ids.lengths, timesteps)
    values, starts, stops = map(
        _make_host_variable, (token_ids.values, token_ids.starts, token_ids.starts + lengths)
    )

    def get_batch(rows: tf.Tensor) -> dict[str, tf.Tensor]:
        indices = tf.ragged.range(tf.gather(starts, rows), tf.gather(stops, rows))
        tokens = indices.with_values(tf.gather(values, indices.values))
        padded, _ = tensorflow_text.pad_model_inputs(tokens, timesteps)
        return {"token_ids": tf.ensure_shape(padded, [rows.shape[0], timesteps])}

    return get_batch


def make_jpeg_inputs(jpegs: RaggedArray) -> Inputs:
    """Returns `image`, [batch, 224, 224, 3], from the bytes of JPEG files. Can be traced."""
    bounds = zip(jpegs.starts, jpegs.starts + jpegs.lengths, strict=True)
    encoded = _make_host_variable([jpegs.values[start:stop].tobytes() for start, stop in bounds])

    def get_batch(rows: tf.Tensor) -> dict[str, tf.Tensor]:
        batch = tf.gather(encoded, rows)
        images = tf.map_fn(tf.io.decode_jpeg, batch, fn_output_signature=_IMAGE_SPEC)
        return {"image": tf.cast(images, tf.float32)}

    return get_batch


def make_padded_inputs(columns: Mapping[str, RaggedArray], width: int) -> Inputs:
    """Returns each of `columns`, truncated or padded with zeros to [batch, width]."""

    def get_batch(rows: tf.Tensor) -> dict[str, tf.Tensor]:
        return {
            name: tf.RaggedTensor.from_row_splits(
                *column.gather_rows(np.asarray(rows)), validate=False
            ).to_tensor(shape=[None, width])
            for name, column in columns.items()
        }

    return get_batch


def _make_host_variable(values: object) -> tf.Variable:
    # A variable, because tf.data would copy a constant into every pipeline's graph.
    with tf.device("CPU"):
        return tf.Variable(values, trainable=False)
