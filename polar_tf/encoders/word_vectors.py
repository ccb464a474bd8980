"""Word vectors, from the user's file or learned from the posts. Row i is token id i."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

from polar_tf import files
from polar_tf.data.examples import ExampleTables
from polar_tf.encoders.vector_files import read_embedding_dim, read_word_vectors
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.threads import map_in_threads

DEFAULT_EMBEDDING_DIM = 25
_FORMAT_VERSION = 1
_MAX_PRETRAINED_TOKENS = 400_000
_MAX_LEARNED_TOKENS = 30_000
_MAX_EXAMPLES = 50_000
# Approximately that of GloVe's Twitter vectors, for which the paper chose its padding.
_TARGET_STD = 0.5


def resolve_embedding_dim(path: str | None, requested: int | None) -> int:
    if path is None:
        return requested or DEFAULT_EMBEDDING_DIM
    actual = read_embedding_dim(path)
    if requested not in (None, actual):
        raise InputError(
            f"--embedding_dim is {requested}, but the vectors in {path} have length {actual}."
        )
    return actual


def load_word_vectors(vocabulary: pl.Series, path: str) -> np.ndarray:
    """Returns [tokens, dimension]. A missing token gets zeros, and a missing mention <user>."""
    tokens = vocabulary[:_MAX_PRETRAINED_TOKENS]
    requested_tokens = tokens.to_list()
    if "<user>" not in requested_tokens:
        requested_tokens.append("<user>")
    vectors, is_found = read_word_vectors(path, requested_tokens)
    if not is_found[1 : len(tokens)].any():
        raise InputError(f"None of the posts' words is in --word_vectors={path}.")
    mentions = np.flatnonzero(tokens.str.starts_with("@").to_numpy() & ~is_found[: len(tokens)])
    vectors[mentions] = vectors[requested_tokens.index("<user>")]
    logger.info(f"{is_found.sum():,} of {len(tokens):,} distinct tokens have a word vector.")
    return vectors[: len(tokens)]


def learn_word_vectors(
    tables: ExampleTables,
    training_sets: Sequence[np.ndarray],
    embedding_dim: int,
    seed: int,
    directory: Path | None,
) -> list[np.ndarray]:
    """Returns vectors, [tokens, embedding_dim], for each array of example indices.

    Each is learned from its own examples only, and cached in `directory`, which must be that of
    the data set of `tables`.
    """
    if directory is None:
        return _compute_word_vectors(tables, training_sets, embedding_dim, seed)
    cache_keys = (
        files.compute_fingerprint(_FORMAT_VERSION, rows.tolist(), embedding_dim, seed)
        for rows in training_sets
    )
    paths = [directory / "word_vectors" / f"{cache_key}.npz" for cache_key in cache_keys]
    stored = {path: arrays for path in paths if (arrays := files.read_arrays(path))}
    pairs = zip(paths, training_sets, strict=True)
    if missing := {path: rows for path, rows in pairs if path not in stored}:
        computed = _compute_word_vectors(tables, list(missing.values()), embedding_dim, seed)
        for path, vectors in zip(missing, computed, strict=True):
            stored[path] = {"vectors": vectors}
            files.write_arrays(path, stored[path])
    return [stored[path]["vectors"] for path in paths]


def _compute_word_vectors(
    tables: ExampleTables, training_sets: Sequence[np.ndarray], embedding_dim: int, seed: int
) -> list[np.ndarray]:
    """Counts the tokens once, and factorizes each training set's counts in its own thread."""
    pairs = tables.ngrams.pairs
    is_unigram = (pairs[:, 1] == 0) & (pairs[:, 0] < _MAX_LEARNED_TOKENS)
    token_count = min(len(tables.tokens.vocabulary), _MAX_LEARNED_TOKENS)
    samples = [
        np.sort(np.random.default_rng(seed).permutation(rows)[:_MAX_EXAMPLES])
        for rows in training_sets
    ]
    counted_rows = np.unique(np.concatenate(samples))
    counts = tables.select_rows(counted_rows).select_ngrams(is_unigram).count_ngrams().counts

    def compute_vectors(rows: np.ndarray) -> np.ndarray:
        vectors = np.zeros((token_count, embedding_dim), np.float32)
        training_counts = counts[np.searchsorted(counted_rows, rows)].astype(np.float32)
        if training_counts.nnz:
            factors = _factorize_ppmi(training_counts, embedding_dim, seed)
            vectors[pairs[is_unigram, 0], : factors.shape[1]] = factors
        return vectors

    return list(map_in_threads(compute_vectors, samples))


def _factorize_ppmi(counts: sparse.csr_array, rank: int, seed: int) -> np.ndarray:
    """Factorizes the positive pointwise mutual information of `counts`, [examples, tokens].

    Returns:
        Shape [tokens, rank], or fewer columns if `counts` is too small.
    """
    from sklearn.utils.extmath import randomized_svd

    frequency = counts.sum(axis=0) / counts.sum()
    expected = np.repeat(counts.sum(axis=1), np.diff(counts.indptr)) * frequency[counts.indices]
    ppmi = np.log(counts.data / expected).clip(min=0)
    matrix = sparse.csr_array((ppmi, counts.indices, counts.indptr), counts.shape)
    matrix.eliminate_zeros()
    # The first component only encodes word frequency.
    _, _, components = randomized_svd(matrix, rank + 1, n_iter=3, random_state=seed)
    factors = components[1:].T
    factors = factors / np.sqrt(np.linalg.norm(factors, axis=1, keepdims=True) + 1e-12)
    factors *= _TARGET_STD / np.sqrt(frequency @ np.mean(factors**2, axis=1) + 1e-12)
    return factors
