import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from polar_tf.data.subwords import build_subword_matrix


def list_subwords(word):
    spaced = f" {word} "
    ngrams = {spaced[i : i + n] for n in (3, 4, 5) for i in range(len(spaced) - n + 1)}
    return ngrams | {spaced}


@given(st.lists(st.text("ab#ü語🙂", min_size=1, max_size=9), unique=True, max_size=8))
def test_words_share_as_many_columns_as_subwords(words):
    matrix = build_subword_matrix(pl.Series(words, dtype=pl.String)).toarray()
    expected = [[len(list_subwords(a) & list_subwords(b)) for b in words] for a in words]
    np.testing.assert_array_equal(matrix @ matrix.T, np.reshape(expected, [len(words)] * 2))
