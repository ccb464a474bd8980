"""The naive Bayes branch, over the terms whose rate clearly differs between the groups' accounts.

Where a few common words separate the groups, a linear model of all terms loses them in noise.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np
from keras import ops

from polar_tf.models.term_statistics import GroupStatistics, TermStatistics
from polar_tf.training.classifier import FittedSplit, Task
from polar_tf.training.networks import Subnetwork, apply_layer

# A term's weight shrinks to zero as its difference in rate falls to this many standard errors.
_MIN_Z = 3.0


def compute_log_rate_ratios(*groups: GroupStatistics) -> np.ndarray:
    """Returns a weight per term, positive for label 1, that averages zero between the groups."""
    first, second = means = [group.rate_sums / group.account_count for group in groups]
    variance = sum(
        (group.squared_rate_sums / group.account_count - mean**2) / max(group.account_count - 1, 1)
        for group, mean in zip(groups, means, strict=True)
    )
    median_total = float(np.median(np.concatenate([group.term_totals for group in groups])))
    # The rate of a single use, which smooths the ratio and bounds the variance from below.
    unit_rate = sum(1 / group.account_count for group in groups) / max(median_total, 1)
    pooled = sum(g.rate_sums for g in groups) / sum(g.account_count for g in groups)
    variance = np.maximum(variance, pooled * unit_rate)
    shrinkage = np.maximum(1 - _MIN_Z**2 * variance / ((second - first) ** 2 + 1e-30), 0)
    weights = np.log((second + unit_rate) / (first + unit_rate)) * shrinkage
    return weights - (weights * (first + second)).sum() / 2


@dataclass(frozen=True, eq=False)
class NaiveBayesBranch:
    statistics: TermStatistics

    def fit_splits(self, task: Task) -> Iterator[FittedSplit]:
        members = self.statistics.members
        weights = self.statistics.compute_columns(compute_log_rate_ratios)
        scores = self.statistics.map_counts(
            lambda counts: counts @ weights / np.maximum(counts.sum(axis=1), 1)[:, None]
        )
        for index, columns in enumerate(members.columns):
            table = weights[:, columns].mean(axis=1, keepdims=True)
            yield FittedSplit(
                members.combine_scores(index, scores[:, columns]),
                Subnetwork(
                    self.statistics.source.inputs,
                    functools.partial(build_naive_bayes_layers, table),
                ),
            )


def build_naive_bayes_layers(
    table: np.ndarray, inputs: dict[str, keras.KerasTensor]
) -> keras.KerasTensor:
    """Returns the mean of `table`, [terms, 1], over each example's terms, shape [batch, 1]."""
    counts = ops.cast(inputs["ngram_counts"], "float32")
    embedding = keras.layers.Embedding(*table.shape, "zeros", name="naive_bayes")
    sums = ops.einsum("bn,bnm->bm", counts, apply_layer(embedding, inputs["ngram_ids"], table))
    return sums / ops.maximum(ops.sum(counts, axis=1, keepdims=True), 1.0)
