"""Assembles, runs and saves Keras functional models that end in a softmax over the two groups."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf

from polar_tf import files
from polar_tf.data.inputs import Inputs
from polar_tf.data.ragged import split_into_batches
from polar_tf.statistics.splits import Split
from polar_tf.threads import map_in_threads
from polar_tf.training.classifier import Task

# Maps the log-odds of label 1 to the logits of the two labels.
_LOGIT_SCALES = np.array([-0.5, 0.5])
_MAX_BATCH_VALUES = 500_000


@dataclass(frozen=True, eq=False)
class Subnetwork:
    """A fitted branch as stock Keras layers.

    Attributes:
        inputs: The batches that it reads. Branches with the same inputs share this function.
        build_layers: Maps symbolic inputs, by name, to scores of shape [batch, 1].
    """

    inputs: Inputs
    build_layers: Callable[[dict[str, keras.KerasTensor]], keras.KerasTensor]


def apply_layer(
    layer: keras.Layer, inputs: keras.KerasTensor, *weights: np.ndarray
) -> keras.KerasTensor:
    """Returns `layer(inputs)`, with the layer's weights set to `weights`."""
    outputs = layer(inputs)
    layer.set_weights(weights)
    return outputs


def build_logits_layer(name: str = "logits") -> keras.layers.Dense:
    """Returns a layer that starts at even odds, so that an untrained model scores at chance."""
    return keras.layers.Dense(2, kernel_initializer="zeros", dtype="float32", name=name)


def build_softmax_model(
    inputs: dict[str, keras.KerasTensor], logits: keras.KerasTensor, name: str
) -> keras.Model:
    return keras.Model(inputs, keras.layers.Softmax(name="groups")(logits), name=name)


def build_log_odds_model(model: keras.Model) -> keras.Model:
    """Returns a model of the same layers that outputs the log-odds of label 1, [batch, 1]."""
    logits = model.get_layer("groups").input
    return keras.Model(model.input, logits[:, 1:] - logits[:, :1])


def reset_to_zeros(layer: keras.Layer) -> None:
    layer.set_weights([np.zeros(weights.shape, np.float32) for weights in layer.weights])


class FusedModel:
    """A softmax over `slopes @ branch_scores + intercept`, with its inputs."""

    def __init__(
        self, name: str, branches: Sequence[Subnetwork], slopes: np.ndarray, intercept: float
    ) -> None:
        self._inputs = list(dict.fromkeys(branch.inputs for branch in branches))
        inputs = {
            key: keras.Input(tuple(batch.shape[1:]), dtype=batch.dtype.name, name=key)
            for key, batch in self._get_batch(np.zeros(1, int)).items()
        }
        scores = keras.ops.concatenate([branch.build_layers(inputs) for branch in branches], axis=1)
        weights = np.outer(slopes, _LOGIT_SCALES), intercept * _LOGIT_SCALES
        logits = apply_layer(build_logits_layer(), scores, *weights)
        self.model = build_softmax_model(inputs, logits, name)

    def predict_log_odds(self, rows: np.ndarray) -> np.ndarray:
        model = build_log_odds_model(self.model)
        value_count = len(rows) * max(tensor.shape[1] for tensor in model.inputs)
        batches = split_into_batches(rows, value_count, _MAX_BATCH_VALUES)
        scores = map_in_threads(lambda batch: model(self._get_batch(batch)).numpy(), batches)
        return np.concatenate(list(scores))[:, 0]

    def _get_batch(self, rows: np.ndarray) -> dict[str, tf.Tensor]:
        batches = (get_batch(tf.constant(rows)) for get_batch in self._inputs)
        return {name: tensor for batch in batches for name, tensor in batch.items()}


def save_model(task: Task, split: Split, model: keras.Model) -> None:
    """Writes the model to `task.model_directory`, and the first fold's graph to TensorBoard."""
    if task.model_directory is None:
        return
    with files.write_atomically(task.model_directory / f"{split.name}.keras") as staging:
        model.save(staging)
    if task.is_first(split):
        specs = {name: tf.TensorSpec(x.shape, x.dtype, name) for name, x in model.input.items()}
        traced = tf.function(model, autograph=False).get_concrete_function(specs)
        task.summaries.write_graph(traced.graph.as_graph_def().SerializeToString())
