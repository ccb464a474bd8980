"""Tells a short name from the word that is spelled like it, by its capital letter."""

import math

import polars as pl

_WORD = r"[\p{L}\p{M}]+"
_MIN_CAPITALIZED_SHARE = 2 / 3
_MAX_POSTS, _MAX_POST_LENGTH = 100_000, 500  # bound the time; the length is in characters


def find_capitalized_names(identifiers: pl.Series, texts: pl.Series) -> frozenset[str]:
    """Returns, in lower case, the words of personal names that `texts` mostly write as "Young".

    A word that the sample of `texts` lacks is included, as nothing shows it to be a common word.
    """
    names = identifiers.filter(identifiers.str.contains(r"\s")).str.to_lowercase()
    if names.is_empty():
        return frozenset()
    candidates = set(names.str.extract_all(_WORD).explode().drop_nulls())
    sample = texts.gather_every(max(math.ceil(len(texts) / _MAX_POSTS), 1))
    words = sample.str.slice(0, _MAX_POST_LENGTH).str.extract_all(_WORD).explode().rename("word")
    word, count = pl.col("word"), pl.col("count")
    shares = (
        words.value_counts()
        .group_by(word.str.to_lowercase())
        .agg(share=count.filter(word.str.contains(r"^\p{Lu}\p{M}*\p{Ll}")).sum() / count.sum())
    )
    common_words = shares.filter(pl.col("share") < _MIN_CAPITALIZED_SHARE)["word"]
    return frozenset(candidates.difference(common_words))
