"""How each member's training accounts use each term, which every text branch starts from.

Statistics are by account, so that one prolific author's habits do not count as a group's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from polar_tf.data.ragged import split_into_batches
from polar_tf.models.term_sources import TermSource
from polar_tf.statistics.counts import sum_rows
from polar_tf.threads import map_in_threads
from polar_tf.training.members import Members

_BATCH_ENTRIES = 2_000_000


@dataclass(frozen=True)
class GroupStatistics:
    """Sums over one group's accounts. A rate is a term's share of all of an account's terms.

    Attributes:
        document_frequency, rate_sums, squared_rate_sums: Shape [terms].
        term_totals: The number of terms that each account wrote, shape [accounts].
    """

    document_frequency: np.ndarray
    rate_sums: np.ndarray
    squared_rate_sums: np.ndarray
    term_totals: np.ndarray

    @property
    def account_count(self) -> int:
        return len(self.term_totals)


@dataclass(frozen=True, eq=False)
class TermStatistics:
    source: TermSource
    members: Members

    def compute_columns(
        self, function: Callable[[GroupStatistics, GroupStatistics], np.ndarray]
    ) -> np.ndarray:
        """Applies `function` to each column's two groups, and returns shape [terms, columns]."""
        labels, is_training, sums, term_totals = self._row_group_sums

        def compute_column(column: int) -> np.ndarray:
            groups = []
            for label in (0, 1):
                (indices,) = np.nonzero(is_training[:, column] & (labels == label))
                totals = np.concatenate([term_totals[index] for index in indices])
                frequency, rates, squares = np.sum([sums[i] for i in indices], axis=0)
                groups.append(GroupStatistics(frequency, rates, squares, totals))
            return function(*groups).astype(np.float32)

        return np.column_stack(list(map_in_threads(compute_column, range(is_training.shape[1]))))

    def map_counts(self, function: Callable[[sparse.csr_array], np.ndarray]) -> np.ndarray:
        """Concatenates `function` of the visible counts over batches of all examples."""
        lengths = self.source.lengths
        batches = split_into_batches(np.arange(len(lengths)), lengths.sum(), _BATCH_ENTRIES)
        outputs = map_in_threads(lambda rows: function(self.source.count_visible(rows)), batches)
        return np.concatenate(list(outputs))

    @cached_property
    def _row_group_sums(self) -> tuple[np.ndarray, np.ndarray, tuple, tuple]:
        """Sums each row group once: the examples of one label that train the same columns."""
        is_training, labels = self.members.is_training, self.members.examples.labels
        codes = 2 * (is_training @ 2 ** np.arange(is_training.shape[1])) + labels
        first_rows = np.unique(codes, return_index=True)[1]
        row_groups = (np.flatnonzero(codes == codes[row]) for row in first_rows)
        sums, term_totals = zip(*map_in_threads(self._sum_accounts, row_groups), strict=True)
        return labels[first_rows], is_training[first_rows], sums, term_totals

    def _sum_accounts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the three sums of `GroupStatistics`, [3, terms], and the term totals."""
        accounts, owners = np.unique(
            self.members.examples.account_indices[rows], return_inverse=True
        )
        entry_count, expansion = self.source.lengths[rows].sum(), self.source.expansion
        sums, term_totals = np.zeros((3, 1), np.float32), []
        for batch in filter(
            len, split_into_batches(np.arange(len(accounts)), entry_count, _BATCH_ENTRIES)
        ):
            is_in_batch = (batch[0] <= owners) & (owners <= batch[-1])
            counts = self.source.count(rows[is_in_batch]).to_float()
            counts = sum_rows(counts, owners[is_in_batch] - batch[0], len(batch))
            counts = counts if expansion is None else counts @ expansion
            term_totals.append(counts.sum(axis=1))
            scales = 1 / np.maximum(term_totals[-1], 1)
            sums = sums + [
                scales**power
                @ sparse.csr_array(
                    (counts.data**power, counts.indices, counts.indptr), counts.shape
                )
                for power in range(3)
            ]
        return sums, np.concatenate(term_totals)
