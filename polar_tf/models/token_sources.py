"""Terms that are derived from token ids, both in NumPy and by the saved model's layers."""

import abc
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import keras
import numpy as np
from keras import ops
from scipy import sparse

from polar_tf.data.inputs import Inputs, make_padded_inputs
from polar_tf.data.ngrams import MAX_NGRAMS, TermCounts, count_terms, get_min_account_count
from polar_tf.data.ragged import RaggedArray, split_into_batches
from polar_tf.data.subwords import build_subword_matrix
from polar_tf.data.tokens import Tokens
from polar_tf.models.term_sources import Embed, compute_input_width
from polar_tf.threads import map_in_threads
from polar_tf.training.features import Features

_BATCH_TOKENS = 500_000
# Token ids are in order of frequency, so rarer tokens than this have no subwords.
_MAX_WORD_COUNT = 1 << 19
# A long word has more subwords than a short one, and is scaled by their number to this power.
_LENGTH_EXPONENT = -0.25
_MAX_PAIR_DISTANCE = 3
_MIN_PAIR_ACCOUNTS = 3  # two would often be a collision of rarer pairs
_PAIR_MULTIPLIER = 2_654_435_761
_BUCKETS_PER_TOKEN = 4
_MAX_BUCKET_COUNT = 1 << 23


@dataclass(frozen=True, eq=False)
class TokenColumn:
    """Each example's token ids, cut to the width of the saved model's input.

    Attributes:
        name: The data set's feature that holds the ids of `tokens`.
        part_count: The number of parts of an example that are fitted as separate rows.
    """

    features: Features
    name: str
    tokens: Tokens
    part_count: int

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.minimum(self._token_ids.lengths, self._width)

    @cached_property
    def inputs(self) -> Inputs:
        return make_padded_inputs({self.name: self._token_ids}, self._width)

    def gather_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ids and offsets of these examples. A token that is cut or hidden has id 0."""
        ids, offsets = self._token_ids.gather_rows(rows)
        is_hidden = self.features.tables.is_hidden
        ids = ids.copy() if is_hidden is None else np.where(is_hidden[ids], 0, ids)
        for row in np.flatnonzero(np.diff(offsets) > self._width):
            ids[offsets[row] + self._width : offsets[row + 1]] = 0
        return ids, offsets

    @cached_property
    def _token_ids(self) -> RaggedArray:
        return self.features.load_token_ids(self.name, self.tokens)

    @cached_property
    def _width(self) -> int:
        lengths = self._token_ids.lengths
        return compute_input_width(lengths[lengths > 0])


@dataclass(frozen=True, eq=False)
class _TokenSource(abc.ABC):
    """A `TermSource` that maps tokens to keys, and keys to ids by a table. It reads no labels."""

    column: TokenColumn

    @property
    @abc.abstractmethod
    def key_ids(self) -> np.ndarray:
        """The id of each key, or -1, as for key 0."""

    @abc.abstractmethod
    def compute_keys(self, token_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Returns the keys at each token, shape [..., tokens]."""

    @abc.abstractmethod
    def build_key_layers(self, token_ids: keras.KerasTensor) -> keras.KerasTensor:
        """Returns the same keys, shape [batch, keys]."""

    @cached_property
    def id_count(self) -> int:
        return int(self.key_ids.max()) + 1

    @property
    def part_count(self) -> int:
        return self.column.part_count

    @property
    def inputs(self) -> Inputs:
        return self.column.inputs

    def count(self, rows: np.ndarray) -> TermCounts:
        token_ids, token_offsets = self.column.gather_rows(rows)

        def get_ids(start: int, stop: int) -> np.ndarray:
            offsets = token_offsets[start : stop + 1]
            keys = self.compute_keys(token_ids[offsets[0] : offsets[-1]], offsets - offsets[0])
            return self.key_ids[keys]

        post_indices, offsets = self.column.features.tables.get_example_posts(rows)
        post_lengths = self.column.tokens.get_lengths(post_indices)
        return count_terms(get_ids, post_lengths, offsets, self.id_count, self.part_count)

    def count_visible(self, rows: np.ndarray) -> sparse.csr_array:
        return self.count(rows).to_float()

    def sum_present(
        self, inputs: dict[str, keras.KerasTensor], table: np.ndarray, embed: Embed
    ) -> keras.KerasTensor:
        # float32 holds every id exactly. Row 0 of the padded table is for the keys without one.
        keys = self.build_key_layers(inputs[self.column.name])
        ids = embed(keys, self.key_ids[:, None] + np.float32(1), "ids")
        ids = ops.cast(ops.sort(ops.squeeze(ids, 2)), "int32")
        is_first = ops.cast(ops.not_equal(ids, ops.pad(ids, [(0, 0), (1, 0)])[:, :-1]), "float32")
        rows = embed(ids, np.pad(table, [(1, 0), (0, 0)]), "weights")
        return ops.einsum("bn,bnm->bm", is_first, rows)

    def _count_accounts(self, key_count: int) -> np.ndarray:
        """Returns the number of accounts that have each key."""
        accounts = self.column.features.tables.examples["account"].to_numpy()
        order = np.argsort(accounts, kind="stable")
        batches = split_into_batches(order, self.column.lengths.sum(), _BATCH_TOKENS)
        # An account is not divided among batches.
        last_accounts = [accounts[batch[-1]] for batch in batches if len(batch)]
        stops = np.searchsorted(accounts[order], last_accounts, "right")

        def find_distinct_keys(rows: np.ndarray) -> np.ndarray:
            token_ids, offsets = self.column.gather_rows(rows)
            owners = np.repeat(accounts[rows].astype(np.int64), np.diff(offsets))
            codes = np.sort(owners << 32 | self.compute_keys(token_ids, offsets), axis=None)
            return codes[np.diff(codes, prepend=-1) > 0].astype(np.int32)

        counts = np.zeros(key_count, np.int32)
        for keys in map_in_threads(find_distinct_keys, np.split(order, stops[:-1])):
            np.add.at(counts, keys, np.int32(1))
        counts[0] = 0
        return counts


class SubwordSource(_TokenSource):
    """The character n-grams of each example's words. The ids are the words.

    A matrix of examples by subwords would be many times larger than its two factors.
    """

    @property
    def lengths(self) -> np.ndarray:
        return self.column.lengths

    @property
    def key_ids(self) -> np.ndarray:
        return self._vocabulary[0]

    @property
    def expansion(self) -> sparse.csr_array:
        return self._vocabulary[1]

    def compute_keys(self, token_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return np.where(token_ids < _MAX_WORD_COUNT, token_ids, 0)

    def build_key_layers(self, token_ids: keras.KerasTensor) -> keras.KerasTensor:
        return ops.where(ops.less(token_ids, _MAX_WORD_COUNT), token_ids, 0)

    @cached_property
    def _vocabulary(self) -> tuple[np.ndarray, sparse.csr_array]:
        vocabulary = self.column.tokens.vocabulary
        account_counts = self._count_accounts(min(len(vocabulary), _MAX_WORD_COUNT))
        (keys,) = np.nonzero(account_counts)
        subwords = build_subword_matrix(vocabulary.gather(keys))
        # The others occur in one word of one account.
        subwords = subwords[:, np.flatnonzero(account_counts[keys] @ subwords >= 2)]
        sizes = np.diff(subwords.indptr)
        subwords.data *= np.repeat(np.maximum(sizes, 1) ** _LENGTH_EXPONENT, sizes)
        (rows,) = np.nonzero(sizes)
        return _number_keys(keys[rows], len(account_counts)), subwords[rows]


class WordPairSource(_TokenSource):
    """Hashed pairs of nearby tokens, in either order, that several accounts use."""

    expansion = None

    @cached_property
    def lengths(self) -> np.ndarray:
        return _MAX_PAIR_DISTANCE * self.column.lengths

    @cached_property
    def key_ids(self) -> np.ndarray:
        counts = self._count_accounts(self._bucket_count)
        account_count = self.column.features.tables.examples["account"].n_unique()
        (keys,) = np.nonzero(
            counts >= max(get_min_account_count(account_count), _MIN_PAIR_ACCOUNTS)
        )
        keys = keys[np.argsort(-counts[keys], kind="stable")[:MAX_NGRAMS]]
        return _number_keys(keys, len(counts))

    def compute_keys(self, token_ids: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        remaining = np.repeat(offsets[1:], np.diff(offsets)) - np.arange(len(token_ids))
        keys = np.empty((_MAX_PAIR_DISTANCE, len(token_ids)), np.int64)
        for distance, row in enumerate(keys, 1):
            others = np.roll(token_ids, -distance) * (remaining > distance)
            row[:] = self._hash_pairs(np, token_ids.astype(np.int64), others)
        return keys

    def build_key_layers(self, token_ids: keras.KerasTensor) -> keras.KerasTensor:
        ids = ops.cast(token_ids, "int64")
        distances = range(1, _MAX_PAIR_DISTANCE + 1)
        others = (ops.pad(ids, [(0, 0), (0, x)])[:, x:] for x in distances)
        return ops.concatenate([self._hash_pairs(ops, ids, x) for x in others], axis=1)

    def _hash_pairs[T](self, backend: ModuleType, first: T, second: T) -> T:
        """Returns the bucket of each pair, or 0 if an id is 0. `backend` is NumPy or `ops`."""
        low, high = backend.minimum(first, second), backend.maximum(first, second)
        return (low * _PAIR_MULTIPLIER + high * backend.sign(low)) % self._bucket_count

    @cached_property
    def _bucket_count(self) -> int:
        return min(_BUCKETS_PER_TOKEN * int(self.column.lengths.sum()), _MAX_BUCKET_COUNT) + 1


def _number_keys(keys: np.ndarray, key_count: int) -> np.ndarray:
    ids = np.full(key_count, -1, np.int32)
    ids[keys] = np.arange(len(keys))
    return ids
