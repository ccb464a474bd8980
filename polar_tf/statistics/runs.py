"""The difference in accuracy between two runs, whose test accounts may overlap in any way."""

from dataclasses import dataclass, replace

import numpy as np
import scipy  # imports a submodule on first use

from polar_tf.statistics.accuracy import AccountValues, OutOfFoldPredictions
from polar_tf.statistics.comparison import (
    Difference,
    compute_clustered_difference,
    compute_paired_difference,
)
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP


@dataclass(frozen=True)
class RunDifference:
    """The accuracy of a first run minus that of a second.

    Attributes:
        overall: Over all test accounts of each run, with errors clustered by person across both.
        shared: Over the accounts that both runs tested. None if that is `overall`, if they are
            too few, or if `regrouped_count` is not zero.
        shared_count: The number of accounts that both runs tested.
        regrouped_count: How many of those changed sides, whatever the order of the groups.
    """

    overall: Difference
    shared: Difference | None
    shared_count: int
    regrouped_count: int


def compute_run_difference(
    first: OutOfFoldPredictions, second: OutOfFoldPredictions
) -> RunDifference:
    """Compares two runs in which an account has the same index. Their person indices may differ."""
    first, second = _unify_people(first, second)
    first_accounts, second_accounts = map(AccountValues.from_predictions, (first, second))
    _, first_rows, second_rows = np.intersect1d(
        first_accounts.account_indices, second_accounts.account_indices, return_indices=True
    )
    labels = first_accounts.labels[first_rows]
    regrouped_count = int((labels != second_accounts.labels[second_rows]).sum())
    if 2 * regrouped_count > len(labels):  # the groups are in the opposite order
        second = replace(second, labels=1 - second.labels, scores=-second.scores)
        regrouped_count = len(labels) - regrouped_count
    is_same_population = len(first_accounts.labels) == len(second_accounts.labels) == len(labels)
    if is_same_population and not regrouped_count:
        return RunDifference(compute_paired_difference(first, second), None, len(labels), 0)

    people = first_accounts.person_indices[first_rows]
    person_count = min(len(np.unique(people[labels == label])) for label in (0, 1))
    can_pair = person_count >= MIN_PEOPLE_PER_GROUP and not regrouped_count
    overall = compute_clustered_difference(first, second)
    shared = compute_paired_difference(first, second) if can_pair else None
    return RunDifference(overall, shared, len(labels), regrouped_count)


def _unify_people(
    first: OutOfFoldPredictions, second: OutOfFoldPredictions
) -> tuple[OutOfFoldPredictions, OutOfFoldPredictions]:
    """Gives accounts one person index if either run counts them as one person."""
    assert first.person_indices is not None and second.person_indices is not None
    people = np.r_[first.person_indices, second.person_indices + first.person_indices.max() + 1]
    _, accounts = np.unique(
        np.r_[first.account_indices, second.account_indices], return_inverse=True
    )
    # The nodes of the graph are the accounts, followed by the people of both runs.
    people = people + accounts.max() + 1
    graph = scipy.sparse.coo_array(
        (np.ones(len(people)), (accounts, people)), shape=(people.max() + 1,) * 2
    )
    _, components = scipy.sparse.csgraph.connected_components(graph, directed=False)
    first_people, second_people = np.split(components[accounts], [len(first.scores)])
    return replace(first, person_indices=first_people), replace(
        second, person_indices=second_people
    )
