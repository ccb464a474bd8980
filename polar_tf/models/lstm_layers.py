"""The paper's text branch: word vectors, random padding, and an LSTM."""

from dataclasses import dataclass

import keras
import numpy as np
from keras import ops

PADDING_VARIANCE = 0.1
# Padding cycles through this many fixed random vectors, from an offset that is a hash of the
# example's tokens. So an example has the same padding in any batch and in the reloaded model.
_PADDING_VECTOR_COUNT = 8191


@dataclass(frozen=True)
class LstmShape:
    """The architecture of the LSTM branch. `pooling` is "mean" or "last"."""

    vocabulary_size: int
    embedding_dim: int
    timesteps: int
    hidden_units: int
    pooling: str
    trainable_embeddings: bool = False


def build_embedding_table(vectors: np.ndarray, seed: int) -> np.ndarray:
    """Returns the `words` layer's weights: `vectors`, a zero out-of-vocabulary row, the padding."""
    size = (_PADDING_VECTOR_COUNT, vectors.shape[1])
    padding = np.random.default_rng(seed).normal(0, np.sqrt(PADDING_VARIANCE), size)
    return np.vstack([vectors, np.zeros_like(vectors[:1]), padding], dtype=np.float32)


def embed_tokens(
    token_ids: keras.KerasTensor, vocabulary_size: int, embedding_dim: int, trainable: bool = False
) -> keras.KerasTensor:
    """Maps zero-padded token ids, [batch, steps], to vectors, [batch, steps, embedding_dim]."""
    clipped_ids = ops.minimum(token_ids, vocabulary_size)
    offsets = ops.sum(ops.mod(clipped_ids, _PADDING_VECTOR_COUNT), axis=1, keepdims=True)
    positions = ops.cumsum(ops.ones_like(clipped_ids), axis=1)
    padding_ids = vocabulary_size + 1 + ops.mod(offsets + positions, _PADDING_VECTOR_COUNT)
    embedding = keras.layers.Embedding(
        vocabulary_size + 1 + _PADDING_VECTOR_COUNT,
        embedding_dim,
        "zeros",
        trainable=trainable,
        name="words",
    )
    is_padding = ops.equal(token_ids, 0)
    vectors = embedding(ops.where(is_padding, padding_ids, clipped_ids))
    return ops.where(ops.expand_dims(is_padding, -1), ops.stop_gradient(vectors), vectors)


def build_lstm_branch(
    token_ids: keras.KerasTensor, shape: LstmShape, layer_class: type
) -> keras.KerasTensor:
    """Returns the pooled LSTM outputs, [batch, hidden_units]."""
    is_mean_pooled = shape.pooling == "mean"
    # cuDNN requires the default activations and no mask.
    layer = layer_class(shape.hidden_units, return_sequences=is_mean_pooled, name="lstm")
    outputs = layer(
        embed_tokens(
            token_ids, shape.vocabulary_size, shape.embedding_dim, shape.trainable_embeddings
        )
    )
    return ops.mean(outputs, axis=1) if is_mean_pooled else outputs


def initialize_lstm_weights(shape: LstmShape, seed: int) -> list[np.ndarray]:
    """Returns the kernel, recurrent kernel and bias from Keras's default initializers, seeded."""
    units = shape.hidden_units
    return [
        keras.initializers.GlorotUniform(seed)((shape.embedding_dim, 4 * units)).numpy(),
        keras.initializers.Orthogonal(seed=seed)((units, 4 * units)).numpy(),
        np.repeat(np.array([0, 1, 0, 0], np.float32), units),
    ]


def build_mean_vector_model(vectors: np.ndarray, timesteps: int, seed: int) -> keras.Model:
    """Returns a model from token ids, [batch, timesteps], to the mean of the LSTM's inputs."""
    token_ids = keras.Input((timesteps,), dtype="int32")
    model = keras.Model(token_ids, ops.mean(embed_tokens(token_ids, *vectors.shape), axis=1))
    model.set_weights([build_embedding_table(vectors, seed)])
    return model
