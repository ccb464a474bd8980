"""Finds topics in short texts of any language, without labels or a list of stop words.

The positive pointwise mutual information (PMI) of the terms within posts is factorized. A function
word occurs with every other term about as often as chance predicts, so it gets little weight.
"""

import warnings

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning

_PSEUDOCOUNT = 3  # shrinks the PMI of rare pairs
_MIN_Z = 2
_MAX_PAIRS_PER_TERM = 100  # on average; the weaker pairs are mostly those of function words
_MAX_ITERATIONS = 150
# A post's best topic must score this many times as much as the next.
_MIN_SCORE_RATIO = 1.5


def compute_associations(counts: sparse.csr_array) -> sparse.csr_array:
    """Returns the shifted positive PMI, [terms, terms]. `counts` is 0 or 1, [posts, terms]."""
    pairs = (counts.T @ counts).tocoo()
    is_distinct = pairs.row != pairs.col
    rows, columns, observed = (x[is_distinct] for x in (pairs.row, pairs.col, pairs.data))
    totals = np.bincount(rows, observed, counts.shape[1])
    expected = totals[rows] * totals[columns] / max(totals.sum(), 1)
    weights = np.log((observed + _PSEUDOCOUNT) / (expected + _PSEUDOCOUNT))
    weights[observed < expected + _MIN_Z * np.sqrt(expected)] = 0
    if len(weights) > (max_count := _MAX_PAIRS_PER_TERM * counts.shape[1]):
        weights -= np.partition(weights, -max_count)[-max_count]
    is_kept = weights > 0
    return sparse.csr_array((weights[is_kept], (rows[is_kept], columns[is_kept])), pairs.shape)


def count_supported_topics(associations: sparse.csr_array, max_count: int) -> int:
    """Counts the eigenvalues that exceed the noise, whose size the most negative one shows."""
    start = np.random.default_rng(0).random(associations.shape[0])
    largest, (smallest,) = (
        eigsh(associations, count, which=end, v0=start, tol=1e-3, return_eigenvectors=False)
        for count, end in ((max_count, "LA"), (1, "SA"))
    )
    return max(int((largest > -smallest).sum()), 2)


def fit_topic_loadings(associations: sparse.csr_array, topic_count: int, seed: int) -> np.ndarray:
    """Returns nonnegative loadings, [topics, terms]."""
    model = NMF(topic_count, init="nndsvda", max_iter=_MAX_ITERATIONS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        left_factors = model.fit_transform(associations)
    # The matrix is symmetric, and only the product of the two factors has a scale.
    return left_factors.T * model.components_


def assign_topics(counts: sparse.csr_array, loadings: np.ndarray) -> np.ndarray:
    """Returns each post's topic, or -1 if no topic clearly leads."""
    scores = counts @ loadings.T
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    return np.where(best > _MIN_SCORE_RATIO * second, scores.argmax(axis=1), -1)
