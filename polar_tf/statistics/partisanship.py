"""The leave-out estimator of partisanship of Gentzkow, Shapiro and Taddy (2019)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec import Struct
from scipy import sparse, special

from polar_tf.statistics.counts import SpeakerCounts
from polar_tf.statistics.permutation import permute_labels

JACKKNIFE_BLOCK_COUNT = 24
PERMUTATION_COUNT = 11
_EPSILON = np.finfo(np.float32).tiny
_OMITTED = -1  # the label of a speaker whom a jackknife replicate leaves out
_ENTRY_BATCH_SIZE = 8192  # arrays of [entries, replicates] then fit in the CPU's cache


class Partisanship(Struct, frozen=True):
    """π, the mean posterior probability of a speaker's true group after one term.

    Attributes:
        value: 0.5 if the groups do not differ.
        interval: 95%, for the estimator's mean over new samples of people of the same size.
        random_value: The estimator's mean with the groups permuted among people.
        person_count: The number of people in at least one sample.
    """

    value: float
    interval: tuple[float, float]
    random_value: float
    person_count: int


def estimate_partisanship(samples: Sequence[SpeakerCounts], seed: int = 0) -> Partisanship | None:
    """Estimates the mean of π over `samples`, with a delete-a-block jackknife by person.

    Without a group difference, π is a degenerate U-statistic, whose jackknife variance can be near
    zero by chance. Its variance under random groups is therefore the floor.

    Args:
        samples: One sample, or several draws. They may share people, under the same indices, and
            may have different terms.
        seed: The seed of the blocks and the permutations.

    Returns:
        None if no sample has, in each group, two speakers who share a term with another speaker.
    """
    samples = [x for x in map(_select_shared_terms, samples) if _count_smaller_group(x) >= 2]
    if not samples:
        return None
    keys = [2 * x.person_indices.astype(np.int64) + x.labels for x in samples]
    speakers = np.unique(np.concatenate(keys))
    person_indices, labels = np.divmod(speakers, 2)
    rng = np.random.default_rng(seed)
    blocks = _assign_blocks(labels, person_indices, rng)
    block_count = blocks.max() + 1
    replicate_labels = np.stack(
        [
            labels,
            *(np.where(blocks == block, _OMITTED, labels) for block in range(block_count)),
            *(permute_labels(labels, person_indices, rng) for _ in range(PERMUTATION_COUNT)),
        ],
        axis=1,
        dtype=np.int8,
    )
    replicates = [
        _compute_replicates(sample.counts, replicate_labels[np.searchsorted(speakers, key)])
        for sample, key in zip(samples, keys, strict=True)
    ]
    (value,), jackknife, permuted = np.split(np.mean(replicates, axis=0), [1, 1 + block_count])
    variance = max((block_count - 1) * jackknife.var(), permuted.var(ddof=1))
    degrees_of_freedom = min(block_count, *np.bincount(labels)) - 1
    half_width = special.stdtrit(degrees_of_freedom, 0.975) * np.sqrt(variance)
    return Partisanship(
        value=float(value),
        interval=(float(max(value - half_width, 0)), float(min(value + half_width, 1))),
        random_value=float(permuted.mean()),
        person_count=len(np.unique(person_indices)),
    )


def _select_shared_terms(sample: SpeakerCounts) -> SpeakerCounts:
    """Keeps the terms of at least two speakers, and the speakers who use any, in CSC format."""
    counts = sample.counts.tocsc().astype(np.float32, copy=False)
    counts.eliminate_zeros()
    counts = counts[:, np.diff(counts.indptr) >= 2]
    rows = np.flatnonzero(counts.sum(axis=1))
    counts = counts[rows] if len(rows) < counts.shape[0] else counts
    return SpeakerCounts(counts, sample.labels[rows], sample.person_indices[rows])


def _count_smaller_group(sample: SpeakerCounts) -> int:
    return int(np.bincount(sample.labels, minlength=2).min())


def _assign_blocks(
    labels: np.ndarray, person_indices: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Returns each speaker's block. A person has one, and each group is spread evenly."""
    _, first_rows, inverse = np.unique(person_indices, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first_rows)), labels[first_rows]))
    return (np.argsort(order) % JACKKNIFE_BLOCK_COUNT)[inverse]


def _compute_replicates(counts: sparse.csc_array, labels: np.ndarray) -> np.ndarray:
    """Computes π under each column of `labels`, [replicates].

    Args:
        counts: Term counts, [speakers, terms]. No row or column is empty.
        labels: 0, 1 or `_OMITTED`, [speakers, replicates].
    """
    masks = [(labels == label).astype(np.float32) for label in (0, 1)]
    totals = counts.sum(axis=1, dtype=np.float64)[:, None]
    # Each group's total without the speaker. A group with no other speaker has no counts either.
    other_totals = [np.maximum(totals.T @ mask - totals * mask, 1) for mask in masks]
    ratios = (other_totals[1] / other_totals[0]).astype(np.float32)

    leans = np.zeros(labels.shape)  # sums of P(label 1) - P(label 0) over a speaker's terms
    batch_size = max(_ENTRY_BATCH_SIZE, len(labels))
    starts = np.searchsorted(counts.indptr, np.arange(0, counts.nnz, batch_size))
    for start, stop in pairwise(np.unique([*starts, counts.shape[1]])):
        offsets = counts.indptr[start : stop + 1]
        values, rows = (x[offsets[0] : offsets[-1]] for x in (counts.data, counts.indices))
        positions = np.arange(len(rows) + 1, dtype=offsets.dtype)
        by_term = sparse.csr_array(
            (values, rows, offsets - offsets[0]), (stop - start, len(labels))
        )
        by_entry = sparse.csr_array((values, rows, positions), (len(rows), len(labels)))
        # Each group's count of the entry's term, without the entry, [entries, replicates].
        first, second = ((by_term @ mask).repeat(np.diff(offsets), axis=0) for mask in masks)
        first -= by_entry @ masks[0]
        second -= by_entry @ masks[1]
        first *= ratios.take(rows, axis=0)
        differences = second - first
        second += first
        # A term whose other speakers are all omitted leans to neither group.
        second += _EPSILON
        differences /= second
        leans += sparse.csc_array((values, rows, positions), by_entry.shape[::-1]) @ differences
    leans /= totals
    means = [(leans * mask).sum(axis=0) / np.maximum(mask.sum(axis=0), 1) for mask in masks]
    return 0.5 + (means[1] - means[0]) / 4
