"""The image branch: a linear model of a super-tweet's mean VGG16 features, or 0 without images."""

import dataclasses
import functools
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf

from polar_tf.config.models import StoppingConfig
from polar_tf.data.ragged import split_into_batches
from polar_tf.training.classifier import FittedSplit, Task
from polar_tf.training.matrices import DenseBlock, DistributedMatrix
from polar_tf.training.members import Members
from polar_tf.training.networks import Subnetwork, apply_layer
from polar_tf.training.solver import LinearProblem, LinearWeights, fit_linear_models

_BLOCK_ROWS = 2048
_MAX_VARIANCE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class ImageBranch:
    members: Members
    config: StoppingConfig

    def fit_splits(self, task: Task) -> Iterator[FittedSplit]:
        features, cache = task.features.image_features, task.features.image_cache
        assert features is not None
        has_images = task.features.tables.examples["pictures"].list.len().to_numpy() > 0
        (rows,) = np.nonzero(has_images)
        members = self.members.select_rows(rows)
        batches = split_into_batches(
            np.arange(len(rows)), len(rows), _BLOCK_ROWS, task.strategy.num_replicas_in_sync
        )
        matrix = DistributedMatrix(task.strategy, batches, lambda b: DenseBlock(features[rows[b]]))
        stride = 1 + len(rows) // _MAX_VARIANCE_ROWS
        variances = _compute_variances(features[rows[::stride]], members.is_training[::stride])
        # This preconditioner is equivalent to standardizing the features.
        problem = LinearProblem(
            matrix,
            members,
            tf.constant(members.compute_sample_weights()),
            tf.constant(1 / variances),
        )
        checkpoints = task.checkpoints.with_key(cache and cache.fingerprint)
        fits = fit_linear_models(
            problem, dataclasses.replace(task, checkpoints=checkpoints), self.config, "images"
        )

        def get_batch(indices: tf.Tensor) -> dict[str, tf.Tensor]:
            return {
                "picture_features": tf.constant(features[indices], tf.float32),
                "has_pictures": tf.constant(has_images[indices, None].astype(np.float32)),
            }

        for index, fit in enumerate(fits):
            scores = np.zeros((len(features), len(fit.bias)), np.float32)
            scores[rows] = matrix.matmul(tf.constant(fit.kernel)).numpy() + fit.bias
            subnetwork = Subnetwork(get_batch, functools.partial(build_image_layers, fit))
            yield FittedSplit(self.members.combine_scores(index, scores), subnetwork)


def build_image_layers(
    fit: LinearWeights, inputs: dict[str, keras.KerasTensor]
) -> keras.KerasTensor:
    """Returns the members' mean score, [batch, 1]."""
    layer = keras.layers.Dense(1, kernel_initializer="zeros", name="visual")
    weights = (values.mean(axis=-1, keepdims=True) for values in fit)
    return apply_layer(layer, inputs["picture_features"], *weights) * inputs["has_pictures"]


def _compute_variances(features: np.ndarray, is_training: np.ndarray) -> np.ndarray:
    """Returns the variance of each feature over each column's rows, [features, columns]."""
    weights = (is_training / np.maximum(is_training.sum(axis=0), 1)).astype(np.float32)
    features = features.astype(np.float32).T
    variances = np.maximum(features**2 @ weights - (features @ weights) ** 2, 0)
    # The floor keeps a feature that is almost constant in training from dominating a test score.
    return variances + 0.1 * variances.mean(axis=0) + 1e-3
