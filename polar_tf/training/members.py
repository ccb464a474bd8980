"""The ensemble members of a linear branch, each of which holds out some training accounts.

A linear model is nearly perfect on its own training data, so its number of iterations, its
threshold and its stacking weight all come from held-out scores.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polar_tf.data.folds import assign_stratified_folds
from polar_tf.statistics.splits import ExampleMetadata, Split
from polar_tf.training.classifier import make_training_size_error

# With this many folds, the other folds are the validation parts, so that two splits share each
# member. With fewer, a member would train on too little; with more, there would be too many.
_SHARED_FOLD_COUNTS = (5, 6)
_PART_COUNT = 4
_SPLIT_BATCH_SIZE = 6


@dataclass(frozen=True, eq=False)
class Members:
    """The members of several splits. Members with the same training rows share a column.

    Attributes:
        is_training: Shape [examples, columns].
        columns: For each split, the column of each of its members.
        held_out_by: Shape [splits, examples]. For a training row, the index in `columns[split]` of
            the member that holds it out; otherwise -1.
    """

    examples: ExampleMetadata
    is_training: np.ndarray
    columns: list[np.ndarray]
    held_out_by: np.ndarray

    def select_rows(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            examples=self.examples[rows],
            is_training=self.is_training[rows],
            held_out_by=self.held_out_by[:, rows],
        )

    def compute_sample_weights(self) -> np.ndarray:
        """Returns weights, [examples, columns], that sum to 1, or to 0 if a group is missing."""
        weights = np.zeros(self.is_training.shape, np.float32)
        for column, is_training in enumerate(self.is_training.T):
            examples = self.examples[is_training]
            if examples.has_both_groups:
                weights[is_training, column] = examples.sample_weights / len(examples)
        return weights

    def combine_scores(self, split_index: int, member_scores: np.ndarray) -> np.ndarray:
        """Reduces scores of shape [examples, members] to out-of-sample scores, [examples].

        A training row gets the score of the member that held it out, and any other row the mean.
        """
        held_out_by = self.held_out_by[split_index]
        (rows,) = np.nonzero(held_out_by >= 0)
        scores = member_scores.mean(axis=1)
        scores[rows] = member_scores[rows, held_out_by[rows]]
        return scores


def batch_splits(splits: Sequence[Split]) -> Iterator[Sequence[Split]]:
    """Yields as many splits at a time as are fitted together, which bounds the memory."""
    for start in range(0, len(splits), _SPLIT_BATCH_SIZE):
        yield splits[start : start + _SPLIT_BATCH_SIZE]


def assign_members(examples: ExampleMetadata, splits: Sequence[Split], seed: int) -> Members:
    """Divides each split's training rows into validation parts, one for each member."""
    inner_parts = _assign_inner_parts(examples, seed)
    column_of_mask: dict[bytes, int] = {}
    columns, held_out_by = [], np.full((len(splits), len(examples)), -1, np.int8)
    for split, split_held_out_by in zip(splits, held_out_by, strict=True):
        parts = _choose_parts(examples, split, inner_parts, seed)
        split_columns = []
        for member, part in enumerate(np.unique(parts)):
            is_training = np.zeros(len(examples), bool)
            is_training[split.train[parts != part]] = True
            split_held_out_by[split.train[parts == part]] = member
            split_columns.append(
                column_of_mask.setdefault(is_training.tobytes(), len(column_of_mask))
            )
        columns.append(np.array(split_columns))
    is_training = np.column_stack([np.frombuffer(mask, bool) for mask in column_of_mask])
    return Members(examples, is_training, columns, held_out_by)


def _choose_parts(
    examples: ExampleMetadata, split: Split, inner_parts: np.ndarray, seed: int
) -> np.ndarray:
    """Returns the first partition of `split.train` in which no part holds a whole group."""
    training = examples[split.train]
    candidates = [training.fold_indices] if _has_even_folds(training) else []
    candidates.append(inner_parts[split.train])
    candidates.append(
        assign_stratified_folds(training.person_indices, training.labels, _PART_COUNT, seed)
    )
    for parts in candidates:
        if all(training[parts != part].has_both_groups for part in np.unique(parts)):
            return parts
    raise make_training_size_error(examples, split)


def _has_even_folds(training: ExampleMetadata) -> bool:
    """Returns whether the folds can be validation parts: none has over 40% of a group's weight."""
    folds, fold_indices = np.unique(training.fold_indices, return_inverse=True)
    shares = np.bincount(2 * fold_indices + training.labels, training.sample_weights) / (
        len(training) / 2
    )
    return len(folds) + 1 in _SHARED_FOLD_COUNTS and bool(shares.max() <= 0.4)


def _assign_inner_parts(examples: ExampleMetadata, seed: int) -> np.ndarray:
    """Assigns parts within each fold, so that no part depends on the labels of another fold."""
    parts = np.empty(len(examples), int)
    for index, fold in enumerate(np.unique(examples.fold_indices)):
        is_in_fold = examples.fold_indices == fold
        subset = examples[is_in_fold]
        assigned = assign_stratified_folds(subset.person_indices, subset.labels, _PART_COUNT, seed)
        parts[is_in_fold] = (assigned + index) % _PART_COUNT
    return parts
