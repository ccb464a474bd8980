"""Samples of equal size from every stratum, because accuracy rises with the amount of data."""

import functools
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP, ExampleMetadata, rank_within_accounts

# The share of a stratum's accounts that must have the default number of examples.
_MIN_RETAINED_SHARE = 0.75


@dataclass(frozen=True)
class SizeRule:
    """How the default sizes are chosen. A cell is one group within one stratum.

    Each size is that of the smallest cell that is not sparse. A cell is sparse if it has less than
    `sparse_share` of the median cell's accounts or examples per account, and also less than the
    sufficient number. It then determines no size, and is not measured.

    Attributes:
        is_relative_to_largest: Whether a cell's accounts are compared with the largest cell's,
            instead of the median cell's. The median cell is still never sparse.
        max_accounts, max_examples: Larger samples cost time and detect a difference no better.
        max_posts_per_example: An upper bound on the default posts per example.
    """

    sparse_share: float = 0.25
    sufficient_accounts: int = 20
    sufficient_examples: int = 1
    max_accounts: int = 200
    max_examples: int = 10
    max_posts_per_example: int | None = None
    is_relative_to_largest: bool = False


@dataclass(frozen=True, eq=False)
class ExampleCounts:
    """Example counts per stratum and account.

    Attributes:
        accounts: One row for each account.
        counts: Shape [strata, accounts].
        is_paired: Whether each person is a matched set, which is usable only if it is complete.
    """

    accounts: ExampleMetadata
    counts: np.ndarray
    is_paired: bool = False

    def find_eligible(self, min_examples: int) -> np.ndarray:
        """Returns the mask, [strata, accounts], of the accounts with `min_examples` or more."""
        return np.array([self.keep_complete_pairs(row) for row in self.counts >= min_examples])

    def keep_complete_pairs(self, account_mask: np.ndarray) -> np.ndarray:
        if not self.is_paired:
            return account_mask
        people = functools.reduce(np.intersect1d, self._get_people(account_mask))
        return account_mask & np.isin(self.accounts.person_indices, people)

    def count_people(self, account_mask: np.ndarray) -> list[int]:
        """Returns the number of people in each group."""
        return list(map(len, self._get_people(account_mask)))

    def count_comparable(self, min_examples: int) -> np.ndarray:
        """Returns how many eligible people a sample of each cell can have, [strata, groups].

        A group needs another to be compared with, so the second largest bounds the largest.
        """
        sizes = np.array([self.count_people(row) for row in self.find_eligible(min_examples)])
        return np.minimum(sizes, np.sort(sizes, axis=1)[:, [-2]])

    def intersect_pairs(self) -> Self:
        """Returns the counts that the strata 2i and 2i + 1 both reach, [strata / 2, accounts]."""
        return replace(self, counts=np.minimum(self.counts[::2], self.counts[1::2]))

    def _get_people(self, account_mask: np.ndarray) -> list[np.ndarray]:
        accounts, labels = self.accounts[account_mask], range(self.accounts.labels.max() + 1)
        return [np.unique(accounts.person_indices[accounts.labels == label]) for label in labels]


@dataclass(frozen=True, eq=False)
class SamplingDesign:
    """The size of every sample, and the accounts that it is drawn from.

    Attributes:
        is_in_pool: Shape [strata, accounts]. False for all of a group that is too small in a
            stratum, and for all of a stratum that has fewer than two other groups.
    """

    accounts_per_group: int
    examples_per_account: int
    is_in_pool: np.ndarray

    @property
    def measured_strata(self) -> np.ndarray:
        return np.flatnonzero(self.is_in_pool.any(axis=1))


type DesignChooser = Callable[[ExampleCounts, int | None, int | None, SizeRule], SamplingDesign]


def choose_design(
    counts: ExampleCounts,
    accounts_per_group: int | None,
    examples_per_account: int | None,
    rule: SizeRule,
) -> SamplingDesign:
    """Chooses the sizes that are None, from counts alone. Each stratum has its own pool."""
    if examples_per_account:
        available = counts.count_comparable(examples_per_account)
        size = accounts_per_group or _choose_account_count(available, rule)
    else:
        size, examples_per_account = _choose_sizes(counts, accounts_per_group, rule)
    is_measured = counts.count_comparable(examples_per_account) >= size
    pool = counts.find_eligible(examples_per_account) & is_measured[:, counts.accounts.labels]
    return SamplingDesign(size, examples_per_account, pool)


def choose_panel_design(
    counts: ExampleCounts,
    accounts_per_group: int | None,
    examples_per_account: int | None,
    rule: SizeRule,
) -> SamplingDesign:
    """Like `choose_design`, with one pool for all measured strata."""
    design = choose_design(counts, accounts_per_group, examples_per_account, rule)
    pool, size = design.is_in_pool, accounts_per_group or MIN_PEOPLE_PER_GROUP
    # The smallest strata are dropped until enough accounts are eligible in all the rest.
    strata = sorted(design.measured_strata, key=lambda x: min(counts.count_people(pool[x])))
    panel_pool = np.zeros_like(pool)
    for start in range(len(strata) - 1):
        panel = counts.keep_complete_pairs(pool[strata[start:]].all(axis=0))
        if (panel_size := min(counts.count_people(panel))) >= size:
            panel_pool[strata[start:]] = panel
            size = accounts_per_group or min(panel_size, rule.max_accounts)
            break
    return replace(design, accounts_per_group=size, is_in_pool=panel_pool)


def choose_event_design(
    counts: ExampleCounts,
    accounts_per_group: int | None,
    examples_per_account: int | None,
    rule: SizeRule,
) -> SamplingDesign:
    """Like `choose_design`, with one pool for each date: the strata 2i and 2i + 1.

    The first date is the event, and determines the sizes. Another date lowers the number of
    accounts only if it has at least `rule.sparse_share` of the event's.
    """
    dates = counts.intersect_pairs()
    event = replace(dates, counts=dates.counts[:1])
    design = choose_design(event, accounts_per_group, examples_per_account, rule)
    size, example_count = design.accounts_per_group, design.examples_per_account
    available = dates.count_comparable(example_count).min(axis=1)
    if not accounts_per_group:
        min_size = max(rule.sparse_share * size, MIN_PEOPLE_PER_GROUP)
        size = int(available[available >= min_size].min(initial=size))
    pool = dates.find_eligible(example_count) & (available >= size)[:, None]
    return SamplingDesign(size, example_count, pool.repeat(2, axis=0))


def _choose_account_count(available: np.ndarray, rule: SizeRule) -> int:
    sizes = available[available >= MIN_PEOPLE_PER_GROUP].clip(max=rule.max_accounts)
    if not len(sizes):
        return MIN_PEOPLE_PER_GROUP
    median = _get_median(sizes)
    reference = sizes.max() if rule.is_relative_to_largest else median
    threshold = min(rule.sparse_share * reference, median, rule.sufficient_accounts)
    return int(sizes[sizes >= threshold].min())


def _choose_sizes(
    counts: ExampleCounts, accounts_per_group: int | None, rule: SizeRule
) -> tuple[int, int]:
    """Returns the accounts per group and the examples per account."""
    available = np.array([counts.count_comparable(n + 1).ravel() for n in range(rule.max_examples)])
    min_size = accounts_per_group or _choose_account_count(available[0], rule)
    candidates = available[:, available[0] >= min_size].clip(max=max(rule.max_accounts, min_size))
    if not candidates.size:
        return min_size, 1
    required = np.maximum(
        _MIN_RETAINED_SHARE * candidates[0].clip(max=rule.max_accounts),
        accounts_per_group or MIN_PEOPLE_PER_GROUP,
    )
    capacities = (candidates >= required).sum(axis=0)
    threshold = min(rule.sparse_share * _get_median(capacities), rule.sufficient_examples)
    is_retained = capacities >= threshold
    example_count = int(capacities[is_retained].min())
    size = accounts_per_group or int(candidates[example_count - 1, is_retained].min())
    return size, example_count


def _get_median(sizes: np.ndarray) -> int:
    return statistics.median_low(sizes.tolist())


def draw_sample(examples: ExampleMetadata, design: SamplingDesign, seed: list[int]) -> np.ndarray:
    """Returns the sorted rows of one sample of `examples`, which are one stratum's pool.

    A person contributes at most one account to a group. With the same `seed`, a panel gives the
    same accounts in every stratum, and both sides of a matched pair are drawn together.
    """
    rng = np.random.default_rng(seed)
    accounts = examples[np.unique(examples.account_indices, return_index=True)[1]]
    people, person_indices = np.unique(accounts.person_indices, return_inverse=True)
    priorities = rng.permutation(len(people))[person_indices]
    shuffled = rng.permutation(len(accounts))
    selected = []
    for label in np.unique(accounts.labels):
        members = shuffled[accounts.labels[shuffled] == label]
        by_priority = members[np.unique(priorities[members], return_index=True)[1]]
        selected += accounts.account_indices[by_priority[: design.accounts_per_group]].tolist()
    rows = rng.permutation(np.flatnonzero(np.isin(examples.account_indices, selected)))
    ranks = rank_within_accounts(examples.account_indices[rows])
    return np.sort(rows[ranks < design.examples_per_account])
