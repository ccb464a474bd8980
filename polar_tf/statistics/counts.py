"""Row and column aggregates of a sparse count matrix."""

from typing import NamedTuple

import numpy as np
from scipy import sparse


class SpeakerCounts(NamedTuple):
    """Term counts, [speakers, terms], with each speaker's label and person, [speakers]."""

    counts: sparse.csr_array
    labels: np.ndarray
    person_indices: np.ndarray


def cast_counts(counts: sparse.csr_array, dtype: type) -> sparse.csr_array:
    """Returns `counts` as `dtype`. SciPy's `astype` would also sort and deduplicate the entries."""
    data = counts.data.astype(dtype, copy=False)
    return sparse.csr_array((data, counts.indices, counts.indptr), counts.shape)


def sum_rows(
    counts: sparse.csr_array, output_indices: np.ndarray, output_count: int
) -> sparse.csr_array:
    """Adds row i of `counts` to output row `output_indices[i]`. A negative index omits it."""
    (input_indices,) = np.nonzero(output_indices >= 0)
    ones = np.ones(len(input_indices), dtype=np.float32)
    # With 64-bit indices here, SciPy would widen a copy of all of `counts` to match.
    coordinates = output_indices[input_indices].astype(np.int32), input_indices.astype(np.int32)
    return sparse.csr_array((ones, coordinates), shape=(output_count, counts.shape[0])) @ counts


def sum_by_speaker(
    counts: sparse.csr_array, person_indices: np.ndarray, labels: np.ndarray
) -> SpeakerCounts:
    """Sums rows by speaker, which is a person's accounts within one group."""
    keys, inverse = np.unique(2 * person_indices.astype(np.int64) + labels, return_inverse=True)
    return SpeakerCounts(sum_rows(counts, inverse, len(keys)), keys % 2, keys // 2)


def count_people_per_term(counts: sparse.csr_array, person_indices: np.ndarray) -> np.ndarray:
    """Returns the number of distinct people whose rows have a positive count, [terms]."""
    people, inverse = np.unique(person_indices, return_inverse=True)
    if len(people) < len(person_indices):
        counts = sum_rows(counts, inverse, len(people))
    return compute_document_frequency(counts)


def compute_document_frequency(counts: sparse.csr_array) -> np.ndarray:
    """Returns the number of rows with a positive count, [terms]."""
    return np.bincount(counts.indices[counts.data > 0], minlength=counts.shape[1])


def get_entry_rows(counts: sparse.csr_array) -> np.ndarray:
    """Returns the row index of each entry of `counts.data`."""
    return np.repeat(np.arange(counts.shape[0], dtype=np.int32), np.diff(counts.indptr))
