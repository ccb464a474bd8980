import dataclasses

import numpy as np
import polars as pl
import pytest

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.ledger import Ledger
from polar_tf.data import examples
from polar_tf.data.example_size import choose_posts_per_example, match_most_accounts
from polar_tf.data.examples import build_example_tables
from polar_tf.data.prepared import prepare_tables
from polar_tf.studies.prepare import read_corpus


def make_corpus(first_counts, second_counts, token_count=6):
    """Builds two groups whose accounts have these post counts."""
    counts = [*first_counts, *second_counts]
    accounts = pl.DataFrame(
        {
            "account_id": [f"{index:04}" for index in range(len(counts))],
            "group": ["A"] * len(first_counts) + ["B"] * len(second_counts),
        }
    )
    posts = accounts[np.repeat(np.arange(len(counts)), counts)].select(
        "account_id",
        post_id=pl.int_range(pl.len()).cast(pl.String),
        created_at=None,
        lang=None,
        text=pl.lit("word " * token_count),
    )
    images = pl.DataFrame(schema=dict.fromkeys(["account_id", "post_id", "path"], pl.String))
    return Corpus(posts, accounts, images, ("A", "B"), Ledger(posts.height))


@pytest.mark.parametrize(
    ("first_counts", "second_counts", "expected"),
    [
        ([40] * 30, [20] * 16 + [1] * 14, 20),
        ([40] * 30, [20] * 15 + [10] * 15, 10),
        ([40] * 300, [5] * 30, 5),  # each group counts, however small
        ([1, 2, 3, 4, 5] * 300 + [40] * 12, [1, 2, 3, 4, 5] * 300 + [40] * 12, 2),
        ([1] * 30, [1] * 30, 1),
        ([20] * 12 + [0] * 100, [20] * 12, 20),  # accounts without a post do not count
        ([20] * 9 + [5] * 3, [20] * 12, 5),  # nine accounts are too few to measure
    ],
)
def test_default_size_is_largest_that_most_accounts_reach(first_counts, second_counts, expected):
    corpus = make_corpus(first_counts, second_counts)
    assert choose_posts_per_example(corpus, DataOptions()) == expected
    assert choose_posts_per_example(corpus, DataOptions(posts_per_example=7)) == 7


def test_default_size_counts_posts_within_strata():
    corpus = make_corpus([24] * 12, [24] * 12)
    assert choose_posts_per_example(corpus, DataOptions(), np.arange(576) % 4) == 5


@pytest.mark.parametrize(("token_count", "expected"), [(5, 100), (4, 40), (1, 20)])
def test_default_min_tokens_keeps_short_posts(token_count, expected):
    corpus = make_corpus([20] * 10, [20] * 10, token_count)
    tables = build_example_tables(corpus, {}, DataOptions())
    assert (tables.min_tokens, tables.examples.height) == (expected, 20)
    assert build_example_tables(corpus, {}, DataOptions(min_tokens=101)).examples.is_empty()


def test_default_min_tokens_ignores_accounts_with_too_few_posts():
    corpus = make_corpus([20] * 10 + [1] * 50, [20] * 10)
    assert build_example_tables(corpus, {}, DataOptions(posts_per_example=20)).min_tokens == 100


def test_default_size_keeps_most_matched_pairs():
    # Most of the pairs that have 2 posts also have 5, which must not raise the size afterwards.
    corpus = make_corpus(*[[5] * 14 + [2] * 10 + [1] * 16] * 2)
    levels = (["x"] * 14 + ["y"] * 10 + ["z"] * 16) * 2
    corpus = dataclasses.replace(
        corpus, accounts=corpus.accounts.with_columns(level=pl.Series(levels))
    )
    options = DataOptions(match_on="level")
    tables = build_example_tables(match_most_accounts(corpus, options), {}, options)
    assert (tables.posts_per_example, tables.examples["account"].n_unique()) == (2, 48)


def test_chosen_size_has_the_fingerprint_of_the_flags_and_tokenizes_once(monkeypatch):
    calls, find_chunks = [], examples.find_chunks
    monkeypatch.setattr(examples, "find_chunks", lambda x: calls.append(1) or find_chunks(x))
    chosen, repeated, explicit, strict = (
        prepare_tables(make_corpus([7] * 10, [7] * 10, 3), DataOptions(**flags), lambda _: None)
        for flags in ({}, {}, {"posts_per_example": 5, "min_tokens": 10}, {"min_tokens": 25})
    )
    assert chosen.fingerprint == repeated.fingerprint == explicit.fingerprint != strict.fingerprint
    assert len(calls) == 2  # for `chosen` and `strict`
    # Stored tables with a larger minimum are not mistaken for the default's.
    again = prepare_tables(make_corpus([7] * 10, [7] * 10, 3), DataOptions(), lambda _: None)
    assert (again.fingerprint, again.tables.examples.height) == (chosen.fingerprint, 20)


def test_default_size_tests_three_quarters_of_ordinary_users(real_data):
    directory = real_data / "corpora" / "catalonia"
    options = DataOptions(posts=directory / "posts.parquet", accounts=directory / "accounts.csv")
    tables = build_example_tables(read_corpus(options), {}, options)
    assert tables.examples["account"].n_unique() >= 0.75 * tables.posts["account"].n_unique()
