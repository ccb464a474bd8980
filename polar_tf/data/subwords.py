"""The character n-grams of words, which relate inflections, compounds, hashtags and typos."""

import numpy as np
import polars as pl
import pyarrow as pa
from scipy import sparse

from polar_tf.data.ngrams import HASH_MULTIPLIER
from polar_tf.data.ragged import compute_offsets

# With a space on each side of the word, so that prefixes and suffixes are n-grams of their own.
_MIN_LENGTH, _MAX_LENGTH = 3, 5
_MAX_WORD_LENGTH = 40


def build_subword_matrix(words: pl.Series) -> sparse.csr_array:
    """Returns ones, [words, subwords], for each word's character n-grams and for the whole word."""
    spaced = " " + words.str.slice(0, _MAX_WORD_LENGTH) + " "
    lengths = spaced.str.len_chars().to_numpy().astype(np.int32)
    characters = np.frombuffer(spaced.str.join().item().encode("utf-32-le"), np.uint32)
    word_indices = np.repeat(np.arange(len(words), dtype=np.int32), lengths)
    remaining = compute_offsets(lengths)[1:][word_indices] - np.arange(len(characters))
    hashes, rows, keys = np.zeros(len(characters), np.uint64), [], []
    for length in range(1, _MAX_LENGTH + 1):
        hashes = (hashes + np.roll(characters, 1 - length)) * HASH_MULTIPLIER
        hashes ^= hashes >> 32
        if length >= _MIN_LENGTH:
            rows.append(word_indices[remaining >= length])
            keys.append(hashes[remaining >= length])
    rows.append(np.flatnonzero(lengths > _MAX_LENGTH).astype(np.int32))
    keys.append(rows[-1].astype(np.uint64))
    encoded = pa.array(np.concatenate(keys)).dictionary_encode()
    coordinates = np.concatenate(rows), encoded.indices.to_numpy()
    shape = len(words), len(encoded.dictionary)
    matrix = sparse.csr_array((np.ones(len(encoded), np.float32), coordinates), shape)
    matrix.data[:] = 1
    return matrix
