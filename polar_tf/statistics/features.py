"""Encodings of metadata for a linear model. None of them reads the labels."""

import numpy as np

_QUANTILE_COUNT = 24
_MAX_CATEGORIES = 60
_MIN_ACCOUNTS_PER_CATEGORY = 3  # a rarer category identifies its accounts


def encode_quantiles(values: np.ndarray) -> np.ndarray:
    """Returns whether each value exceeds each quantile, so that a linear model can fit any curve.

    NaN gets its own column. Constant columns are dropped.
    """
    is_missing = np.isnan(values)
    present = values[~is_missing]
    quantiles = np.quantile(present, np.linspace(0, 1, _QUANTILE_COUNT + 1)) if len(present) else []
    return _drop_constant(np.column_stack([values[:, None] > np.unique(quantiles), is_missing]))


def encode_categories(codes: np.ndarray) -> np.ndarray:
    """Returns a one-hot encoding of the most frequent values of `codes`, shape [accounts]."""
    values, counts = np.unique(codes, return_counts=True)
    frequent = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
    frequent = frequent[counts[frequent] >= _MIN_ACCOUNTS_PER_CATEGORY]
    return _drop_constant(codes[:, None] == values[frequent])


def _drop_constant(columns: np.ndarray) -> np.ndarray:
    return columns[:, columns.any(axis=0) & ~columns.all(axis=0)]
