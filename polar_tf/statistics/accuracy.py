"""Balanced accuracy and its uncertainty, from out-of-fold predictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

Z_95 = 1.959964
# Folds share training data, so their errors are correlated. With no signal that about doubles
# the variance; the excess halves once the accuracy is _HALVING_Z standard errors above chance.
NULL_VARIANCE_INFLATION = 2.0
# Both are empirical: benchmarks/calibration.py checks them.
_HALVING_Z = 4.0
_VARIANCE_FLOOR = 0.2  # keeps the variance above zero when all accounts have equal accuracy


@dataclass(frozen=True, eq=False)
class OutOfFoldPredictions:
    """Scores of test examples, each from a model that was not trained on its account.

    All arrays have shape [examples].

    Attributes:
        account_indices: The account of each example.
        labels: The group of each example, 0 or 1.
        scores: Positive predicts label 1 and negative label 0. Zero is a tie.
        person_indices: The owner of each example's account. If None, each account has its own.
        example_indices: The row of each example in the table of units, if there is such a table.
    """

    account_indices: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    person_indices: np.ndarray | None = None
    example_indices: np.ndarray | None = None

    def __post_init__(self) -> None:
        shapes = {name: np.shape(array) for name, array in vars(self).items() if array is not None}
        if len(set(shapes.values())) != 1 or np.ndim(self.scores) != 1:
            raise ValueError(f"Expected 1-D arrays of one length, received shapes {shapes}.")
        if not np.isfinite(self.scores).all():
            raise ValueError("scores must be finite, received NaN or infinity.")
        if not np.isin(self.labels, (0, 1)).all():
            raise ValueError(f"labels must be 0 or 1, received {np.unique(self.labels)}.")

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Joins the rows of `parts`, which must all have the same optional arrays."""
        names = [name for name, array in vars(parts[0]).items() if array is not None]
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in names})

    @property
    def correctness(self) -> np.ndarray:
        """1 for a correct prediction, 0 for an incorrect one and 0.5 for a tie."""
        return (1 + np.sign(self.scores, dtype=float) * np.where(self.labels, 1, -1)) / 2

    def select_rows(self, mask: np.ndarray) -> Self:
        """Returns the rows that `mask` selects. It holds booleans or row indices."""
        arrays = {name: array[mask] for name, array in vars(self).items() if array is not None}
        return type(self)(**arrays)


@dataclass(frozen=True, eq=False)
class AccountValues:
    """One value per account, usually its accuracy. Arrays have shape [accounts], by index."""

    account_indices: np.ndarray
    labels: np.ndarray
    person_indices: np.ndarray
    values: np.ndarray

    @classmethod
    def from_predictions(cls, predictions: OutOfFoldPredictions) -> Self:
        """Computes the accuracy of each account."""
        account_indices, first_rows, inverse = np.unique(
            predictions.account_indices, return_index=True, return_inverse=True
        )
        person_indices = predictions.person_indices
        if person_indices is None:
            person_indices = predictions.account_indices
        for column in (predictions.labels, person_indices):
            if (column[first_rows][inverse] != column).any():
                raise ValueError("Each account must have one label and one person.")
        accuracies = np.bincount(inverse, predictions.correctness) / np.bincount(inverse)
        labels = predictions.labels[first_rows].astype(int)
        return cls(account_indices, labels, person_indices[first_rows], accuracies)

    @cached_property
    def person_counts(self) -> tuple[int, int]:
        first, second = (len(np.unique(self.person_indices[self.labels == g])) for g in (0, 1))
        return first, second

    @cached_property
    def group_means(self) -> tuple[float, float]:
        first, second = (float(self.values[self.labels == label].mean()) for label in (0, 1))
        return first, second

    @property
    def balanced_mean(self) -> float:
        return sum(self.group_means) / 2

    @cached_property
    def inverse_effective_sizes(self) -> np.ndarray:
        """1/n per group, for Kish's effective sample size n of accounts clustered by person."""
        account_counts = (
            np.unique(self.person_indices[self.labels == label], return_counts=True)[1]
            for label in (0, 1)
        )
        return np.array([((counts / counts.sum()) ** 2).sum() for counts in account_counts])


@dataclass(frozen=True)
class AccuracyEstimate:
    """Balanced accuracy on test accounts. Pairs are in the order of the labels.

    Attributes:
        interval: 95%, for the mean accuracy of the fitted models on new accounts.
        p_value: One-sided, against 0.5.
        predicted_share: How often each group was predicted, with the groups weighted equally.
    """

    accuracy: float
    interval: tuple[float, float]
    p_value: float
    group_accuracy: tuple[float, float]
    predicted_share: tuple[float, float]
    account_counts: tuple[int, int]
    example_count: int


def estimate_balanced_accuracy(
    predictions: OutOfFoldPredictions, variance_inflation: float | None = None
) -> AccuracyEstimate:
    """Estimates balanced accuracy, with a Wilson interval on the variance between people.

    Args:
        variance_inflation: The interval's factor on that variance. By default it falls from
            `NULL_VARIANCE_INFLATION` at chance towards 1.
    """
    accounts = AccountValues.from_predictions(predictions)
    variance = float(compute_covariance([accounts])[0, 0])
    accuracy = accounts.balanced_mean
    z = (accuracy - 0.5) / math.sqrt(variance)
    inflation = 1 + (NULL_VARIANCE_INFLATION - 1) * _HALVING_Z / (_HALVING_Z + max(z, 0))
    # `variance_inflation` scales the variance, but not the bound on the effective sample size.
    variance *= (variance_inflation or inflation) / inflation
    c = _compute_wilson_ratio(accounts, variance, Z_95**2 * inflation)
    center = (accuracy + c / 2) / (1 + c)
    half_width = math.sqrt(c * accuracy * (1 - accuracy) + c**2 / 4) / (1 + c)
    low, high = center - half_width, center + half_width
    first_accuracy, second_accuracy = accounts.group_means
    first_share = (first_accuracy + 1 - second_accuracy) / 2
    return AccuracyEstimate(
        accuracy=accuracy,
        # Rounding must not move a bound past the estimate or out of [0, 1].
        interval=(min(max(low, 0.0), accuracy), max(min(high, 1.0), accuracy)),
        p_value=compute_upper_tail(z / math.sqrt(NULL_VARIANCE_INFLATION)),
        group_accuracy=(first_accuracy, second_accuracy),
        predicted_share=(first_share, 1 - first_share),
        account_counts=(int((accounts.labels == 0).sum()), int((accounts.labels == 1).sum())),
        example_count=len(predictions.scores),
    )


def _compute_wilson_ratio(accounts: AccountValues, variance: float, z_squared: float) -> float:
    """Returns the z²/n of Wilson's formula, for the effective sample size n.

    At an accuracy of 0 or 1, n is that of one Bernoulli trial per person. It moves away from that
    value continuously, and slowly enough that more errors never raise the lower bound.
    """
    inverse_size = float(accounts.inverse_effective_sizes.sum()) / 4
    bernoulli_variance = accounts.balanced_mean * (1 - accounts.balanced_mean)
    floor = _compute_variance_floor(accounts, _VARIANCE_FLOOR) / inverse_size
    limit = z_squared * inverse_size
    return max(
        z_squared * variance / (bernoulli_variance + floor),
        limit**2 / (limit + 2 * bernoulli_variance),
    )


def _compute_variance_floor(sample: AccountValues, variance_floor: float) -> float:
    return variance_floor * float((sample.inverse_effective_sizes**2).sum()) / 4


def compute_covariance(
    samples: Sequence[AccountValues], variance_floor: float = _VARIANCE_FLOOR
) -> np.ndarray:
    """Returns the covariance of the balanced means, clustered by person, [samples, samples].

    For one sample with one account per person it is ¼ Σ over groups of (s² + floor/n) / n.
    """
    person_indices = np.unique(np.concatenate([sample.person_indices for sample in samples]))
    influence = np.zeros((len(samples), len(person_indices)))
    for row, sample in zip(influence, samples, strict=True):
        if min(sample.person_counts) < 2:
            raise ValueError(f"Each group needs two test people, received {sample.person_counts}.")
        scales = 1 / (2 * np.bincount(sample.labels) * np.sqrt(1 - sample.inverse_effective_sizes))
        residuals = sample.values - np.take(sample.group_means, sample.labels)
        columns = np.searchsorted(person_indices, sample.person_indices)
        np.add.at(row, columns, residuals * scales[sample.labels])
    floors = [_compute_variance_floor(sample, variance_floor) for sample in samples]
    return influence @ influence.T + np.diag(floors)


def compute_upper_tail(z: float) -> float:
    """Returns the probability that a standard normal variable exceeds `z`."""
    return math.erfc(z / math.sqrt(2)) / 2


def compute_sample_weights(account_indices: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns example weights, with mean 1, under which accounts and groups count equally."""
    _, first_rows, inverse, example_counts = np.unique(
        account_indices, return_index=True, return_inverse=True, return_counts=True
    )
    labels = np.asarray(labels, dtype=int)
    weights = 1 / (example_counts[inverse] * np.bincount(labels[first_rows])[labels])
    return weights / weights.mean()
