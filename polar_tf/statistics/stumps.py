"""Decision stumps: classifiers that threshold one feature."""

from collections.abc import Sequence

import numpy as np

from polar_tf.statistics.splits import ExampleMetadata, Split

_BIN_COUNT = 20


def cross_validate_stumps(
    shares: np.ndarray, examples: ExampleMetadata, splits: Sequence[Split]
) -> tuple[np.ndarray, np.ndarray]:
    """Fits a stump to each feature on each split.

    Args:
        shares: Values in [0, 1], shape [examples, features].

    Returns:
        The test scores of each feature's stump, [examples, features], and those of the stump that
        was the best on each split's training rows, [examples]. Untested rows are 0.
    """
    feature_count = shares.shape[1]
    bins = np.ceil(shares * _BIN_COUNT - 1e-4).astype(np.int32)
    cells = bins + np.arange(feature_count, dtype=np.int32) * (_BIN_COUNT + 1)
    scores, best_scores = np.zeros(shares.shape, np.int8), np.zeros(len(shares))
    for split in splits:
        training = examples[split.train]
        weights = np.repeat(training.sample_weights * (1 - 2 * training.labels), feature_count)
        histogram = np.bincount(
            cells[split.train].ravel(), weights, feature_count * (_BIN_COUNT + 1)
        )
        # The weight of label 0 minus that of label 1, at or below each threshold.
        gains = histogram.reshape(feature_count, -1).cumsum(axis=1).round(6)
        is_best = np.abs(gains) == np.abs(gains).max(axis=1, keepdims=True)
        # The middle one of equally good thresholds has the widest margin.
        thresholds = (2 * is_best.cumsum(axis=1) >= is_best.sum(axis=1, keepdims=True)).argmax(1)
        gains = gains[np.arange(feature_count), thresholds]
        scores[split.test] = np.where(bins[split.test] > thresholds, 1, -1) * np.sign(gains)
        best_scores[split.test] = scores[split.test, np.abs(gains).argmax()]
    return scores, best_scores
