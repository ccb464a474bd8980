"""The owners and folds of examples, and the train-test splits that follow from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from polar_tf.statistics.accuracy import OutOfFoldPredictions, compute_sample_weights

MIN_PEOPLE_PER_GROUP = 10  # for any estimate


@dataclass(frozen=True, eq=False)
class ExampleMetadata:
    """The account, label, person and fold of each example, all of shape [examples]."""

    account_indices: np.ndarray
    labels: np.ndarray
    person_indices: np.ndarray
    fold_indices: np.ndarray

    @classmethod
    def from_table(cls, table: pl.DataFrame) -> Self:
        """Reads the columns `account`, `label`, `person` and `fold`."""
        return cls(*(table[name].to_numpy() for name in ("account", "label", "person", "fold")))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> Self:
        columns = self.account_indices, self.labels, self.person_indices, self.fold_indices
        return type(self)(*(column[rows] for column in columns))

    @property
    def has_both_groups(self) -> bool:
        return 0 < self.labels.sum() < len(self)

    @cached_property
    def sample_weights(self) -> np.ndarray:
        """Weights with mean 1, under which accounts count equally, as do the groups."""
        return compute_sample_weights(self.account_indices, self.labels)

    def to_predictions(self, rows: np.ndarray, scores: np.ndarray) -> OutOfFoldPredictions:
        """Returns the predictions of the examples `rows`, whose `scores` are in the same order."""
        tested = self[rows]
        return OutOfFoldPredictions(
            tested.account_indices, tested.labels, scores, tested.person_indices, rows
        )


@dataclass(frozen=True, eq=False)
class Split:
    """The sorted example indices that train and test the model of one fold."""

    fold: int
    train: np.ndarray
    test: np.ndarray

    @property
    def name(self) -> str:
        return f"fold{self.fold}"


def make_splits(examples: ExampleMetadata, test_folds: Iterable[int] | None = None) -> list[Split]:
    """Returns a split for each of `test_folds` (default: all) that leaves enough to train on."""
    folds = examples.fold_indices
    splits = [
        Split(int(fold), np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in (np.unique(folds) if test_folds is None else test_folds)
    ]
    return [split for split in splits if len(split.test) and _is_trainable(examples[split.train])]


def _is_trainable(training: ExampleMetadata) -> bool:
    """Returns whether each group has one person to train on and one to validate on."""
    return all(len(np.unique(training.person_indices[training.labels == x])) >= 2 for x in (0, 1))


def subsample_per_account(account_indices: np.ndarray, max_count: int, seed: int) -> np.ndarray:
    """Returns a mask of at most `max_count` random rows, but at least one of each account.

    The accounts with the most rows are reduced first.
    """
    if len(account_indices) <= max_count:
        return np.ones(len(account_indices), dtype=bool)
    order = np.argsort(np.random.default_rng(seed).random(len(account_indices)))
    ranks = np.empty(len(order), dtype=int)
    ranks[order] = rank_within_accounts(account_indices[order])
    return ranks < max(np.partition(ranks, max_count)[max_count], 1)


def rank_within_accounts(account_indices: np.ndarray) -> np.ndarray:
    """Returns, for each row, the number of earlier rows of the same account."""
    order = np.argsort(account_indices, kind="stable")
    ranks = np.empty(len(order), dtype=int)
    ranks[order] = np.arange(len(order)) - np.searchsorted(
        account_indices[order], account_indices[order]
    )
    return ranks
