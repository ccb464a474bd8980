"""Finding and counting the 1- and 2-grams that several accounts use. Labels are never read."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from polar_tf.data.ragged import compute_offsets, concatenate_arrays
from polar_tf.data.tokens import Tokens
from polar_tf.statistics.counts import cast_counts
from polar_tf.threads import map_in_threads

_ID_BITS = 20
_PART_BITS = 3
MAX_NGRAMS = 1 << _ID_BITS
MAX_PARTS = 5
# Small enough that a block's temporary arrays stay in the CPU cache.
_BLOCK_TOKEN_COUNT = 200_000
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing


def get_min_account_count(account_count: int) -> int:
    """Returns how many accounts must use an n-gram. A rarer one identifies its authors."""
    return int(np.clip(account_count // 40, 2, 5))


@dataclass(frozen=True)
class TermCounts:
    """Term counts by example.

    Attributes:
        counts: Shape [examples, terms], with sorted int32 indices and data clipped to 255.
        part_masks: uint8, shape [counts.nnz]. Bit i is set if part i of the example holds the
            term. An example's posts are cut into `MAX_PARTS` even runs, or each post is a part
            if there are fewer.
    """

    counts: sparse.csr_array
    part_masks: np.ndarray

    def to_float(self) -> sparse.csr_array:
        return cast_counts(self.counts, np.float32)


@dataclass(frozen=True, eq=False)
class NGrams:
    """An n-gram vocabulary, by descending number of accounts.

    Attributes:
        pairs: Token ids, int32, shape [n-grams, 2]. The second id of a 1-gram is 0.
    """

    pairs: np.ndarray

    def __len__(self) -> int:
        return len(self.pairs)

    def get_names(self, vocabulary: pl.Series) -> pl.Series:
        """Returns the text of each n-gram, given the token vocabulary."""
        first, second = (vocabulary.gather(ids) for ids in self.pairs.T)
        return (first + " " + second).str.strip_chars_end(" ")

    def count(self, tokens: Tokens, post_indices: np.ndarray, offsets: np.ndarray) -> TermCounts:
        """Counts the n-grams of each example. No 2-gram spans two posts.

        Args:
            tokens: The tokens of all posts.
            post_indices: Rows of `tokens`, example after example. -1 is an empty post.
            offsets: Where each example starts in `post_indices`, shape [examples + 1].
        """
        table, unigram_ids = self._hash_table, self._unigram_ids

        def get_ids(start: int, stop: int) -> np.ndarray:
            block = tokens.select(post_indices[offsets[start] : offsets[stop]])
            bigram_ids = table.get_indices(_compute_bigram_keys(block))
            return np.stack([unigram_ids.take(block.ids, mode="clip"), bigram_ids])

        return count_terms(get_ids, tokens.get_lengths(post_indices), offsets, len(self))

    @cached_property
    def _hash_table(self) -> _HashTable:
        return _HashTable(np.ascontiguousarray(self.pairs).view(np.int64).ravel())

    @cached_property
    def _unigram_ids(self) -> np.ndarray:
        """The n-gram id, or -1, of each token id. The last entry is for all greater ids."""
        return self._hash_table.get_indices(np.arange(int(self.pairs.max(initial=0)) + 2))


class _HashTable:
    """Maps distinct int64 keys to their indices, by linear probing.

    Arrow's `index_in` and Polars's joins build their table again in every call.
    """

    def __init__(self, keys: np.ndarray) -> None:
        self._bit_count = len(keys).bit_length() + 2
        self._keys = np.append(keys, -1)  # index -1, of an empty slot, matches no key
        self._slots = np.full(1 << self._bit_count, -1, np.int32)
        # The last write wins, so the most common keys get the slot that is probed first.
        pending = np.arange(len(keys))[::-1]
        slots = self._hash_keys(keys[pending])
        while len(pending):
            is_empty = self._slots[slots] < 0
            self._slots[slots[is_empty]] = pending[is_empty]
            collided = self._slots[slots] != pending
            pending, slots = pending[collided], (slots[collided] + 1) % len(self._slots)

    def get_indices(self, keys: np.ndarray) -> np.ndarray:
        """Returns the int32 index of each key, or -1 where it is absent."""
        slots = self._hash_keys(keys)
        indices = self._slots.take(slots)
        pending = np.flatnonzero((self._keys.take(indices) != keys) & (indices >= 0))
        slots = slots[pending]
        while len(pending):
            slots += 1
            indices[pending] = candidates = self._slots.take(slots, mode="wrap")
            collided = (self._keys.take(candidates) != keys[pending]) & (candidates >= 0)
            pending, slots = pending[collided], slots[collided]
        return indices

    def _hash_keys(self, keys: np.ndarray) -> np.ndarray:
        hashes = keys.view(np.uint64) * HASH_MULTIPLIER
        hashes >>= 64 - self._bit_count
        return hashes.view(np.int64)


def count_terms(
    get_ids: Callable[[int, int], np.ndarray],
    post_lengths: np.ndarray,
    offsets: np.ndarray,
    term_count: int,
    max_parts: int = MAX_PARTS,
) -> TermCounts:
    """Counts the terms of each example, as uint8.

    Args:
        get_ids: Maps a range of examples to the term ids, or -1, at their tokens, [..., tokens].
        post_lengths: The token count of each post, example after example.
        offsets: Where each example starts in `post_lengths`, shape [examples + 1].
        term_count: At most `MAX_NGRAMS`.
    """
    lengths, token_offsets = np.diff(offsets), compute_offsets(post_lengths)[offsets]
    cuts = np.searchsorted(token_offsets, range(0, token_offsets[-1], _BLOCK_TOKEN_COUNT))

    def count_block(span: tuple[int, int]) -> tuple[np.ndarray, ...]:
        start, stop = span
        block_lengths = post_lengths[offsets[start] : offsets[stop]]
        return _count_block(get_ids(start, stop), block_lengths, lengths[start:stop], max_parts)

    # Growing buffers, so that the blocks and their concatenation are never both in memory.
    buffers = data, indices, part_masks, row_sizes = [bytearray() for _ in range(4)]
    spans = list(itertools.pairwise(np.unique([0, *cuts, len(lengths)])))
    for arrays in map_in_threads(count_block, spans):
        for buffer, array in zip(buffers, arrays, strict=True):
            buffer += array.data
    indptr = compute_offsets(np.frombuffer(row_sizes, np.int64))
    indptr = indptr.astype(sparse.get_index_dtype(maxval=len(data)))
    counts = sparse.csr_array(
        (np.frombuffer(data, np.uint8), np.frombuffer(indices, np.int32), indptr),
        shape=(len(lengths), term_count),
    )
    return TermCounts(counts, np.frombuffer(part_masks, np.uint8))


def _count_block(
    ids: np.ndarray, post_lengths: np.ndarray, lengths: np.ndarray, max_parts: int
) -> tuple[np.ndarray, ...]:
    """Returns the counts, term ids, part masks and row sizes of a block of examples.

    Args:
        ids: The ids, or -1, of the terms at each token, shape [..., tokens].
        post_lengths: The token count of each post.
        lengths: The post count of each example.
    """
    rows = np.repeat(np.arange(len(lengths)), lengths)
    positions = np.arange(len(rows)) - compute_offsets(lengths)[rows]
    parts = positions * np.minimum(lengths, max_parts)[rows] // lengths[rows]
    # One integer for each occurrence holds its row, n-gram id and part, so one sort groups them.
    dtype = np.min_scalar_type(len(lengths) << _ID_BITS + _PART_BITS)
    post_codes = (rows << _ID_BITS + _PART_BITS | parts).astype(dtype)
    codes = (np.repeat(post_codes, post_lengths) | ids.astype(dtype) << _PART_BITS).ravel()
    codes.sort()
    codes = codes[: np.count_nonzero(ids >= 0)]  # an id of -1 sets the high bits, and sorts last
    part_bits = np.uint8(1) << (codes.astype(np.uint8) & (1 << _PART_BITS) - 1)
    codes >>= _PART_BITS
    starts = _find_run_starts(codes)
    cells = codes[starts]
    row_starts = np.searchsorted(cells, np.arange(len(lengths) + 1, dtype=dtype) << _ID_BITS)
    return (
        np.diff(starts, append=len(codes)).clip(max=255).astype(np.uint8),
        (cells & MAX_NGRAMS - 1).astype(np.int32),
        np.bitwise_or.reduceat(part_bits, starts),
        np.diff(row_starts),
    )


def find_ngrams(tokens: Tokens, post_indices: np.ndarray, account_indices: np.ndarray) -> NGrams:
    """Returns the n-grams that enough accounts use in the given posts.

    Args:
        tokens: The tokens of all posts.
        post_indices: Rows of `tokens`. -1 is an empty post.
        account_indices: The account of each of `post_indices`, sorted.
    """
    bounds = [*_find_run_starts(account_indices), len(account_indices)]

    def find_distinct_keys(span: tuple[int, int]) -> np.ndarray:
        posts = tokens.select(post_indices[slice(*span)])
        return np.concatenate([_sort_unique(posts.ids), _sort_unique(_compute_bigram_keys(posts))])

    keys_by_account = map_in_threads(find_distinct_keys, itertools.pairwise(bounds))
    keys = concatenate_arrays(keys_by_account, np.int64)
    keys.sort()
    # In sorted keys, one that n accounts use equals the key n - 1 positions later.
    lag = get_min_account_count(len(bounds) - 1) - 1
    is_shared = keys[lag:] == keys[:-lag]
    is_shared[1:] &= keys[1:-lag] != keys[: -lag - 1]
    shared = keys[lag:][is_shared]
    shared = shared[shared != 0]
    account_counts = np.searchsorted(keys, shared, "right") - np.searchsorted(keys, shared)
    most_common = shared[np.argsort(-account_counts, kind="stable")[:MAX_NGRAMS]]
    return NGrams(most_common.view(np.int32).reshape(-1, 2))


def _compute_bigram_keys(tokens: Tokens) -> np.ndarray:
    """Returns the key of the 2-gram that each token starts, or 0 for the last of a post.

    An n-gram's key is its pair of int32 token ids read as one int64, so a 1-gram's is its token id.
    """
    pairs = np.empty((len(tokens.ids), 2), np.int32)
    pairs[:, 0], pairs[:-1, 1] = tokens.ids, tokens.ids[1:]
    keys = pairs.view(np.int64).ravel()
    if len(keys):
        keys[tokens.offsets[1:] - 1] = 0
    return keys


def _sort_unique(values: np.ndarray) -> np.ndarray:
    # Several times faster than np.unique, which hashes.
    values = np.sort(values)
    return values.take(_find_run_starts(values))


def _find_run_starts(values: np.ndarray) -> np.ndarray:
    """Returns the index at which each run of equal values starts."""
    is_start = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return np.flatnonzero(is_start)
