"""Random assignments of people to groups, and the test that follows from them."""

from collections.abc import Sequence

import numpy as np


def permute_labels(
    labels: np.ndarray,
    person_indices: np.ndarray,
    rng: np.random.Generator,
    strata: np.ndarray | None = None,
) -> np.ndarray:
    """Returns `labels` permuted among people, so that a person's rows stay together.

    People in one group exchange labels with others of their stratum. A person with rows in both
    groups, such as a matched pair, has their two labels swapped with probability 1/2.

    Args:
        labels: The group of each row, 0 or 1.
        person_indices: The owner of each row.
        strata: The stratum of each row. A person's is that of their first row.
    """
    _, first_rows, inverse = np.unique(person_indices, return_index=True, return_inverse=True)
    first_labels = labels[first_rows]
    is_in_both = np.bincount(inverse, labels != first_labels[inverse]) > 0
    is_swapped = rng.random(len(first_rows)) < 0.5
    people = np.flatnonzero(~is_in_both)
    keys = np.zeros(len(people), int) if strata is None else strata[first_rows[people]]
    targets = people[np.argsort(keys, kind="stable")]
    sources = people[np.lexsort((rng.random(len(people)), keys))]
    is_swapped[targets] = first_labels[targets] != first_labels[sources]
    return labels ^ is_swapped[inverse]


def compute_permutation_p_value(observed: float, permuted: Sequence[float]) -> float:
    """Returns the share of all values, `observed` included, that reach it. Ties count."""
    return (1 + sum(value >= observed - 1e-9 for value in permuted)) / (1 + len(permuted))
