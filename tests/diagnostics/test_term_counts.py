import dataclasses

import polars as pl
import pytest

from polar_tf.config.data import DataOptions
from polar_tf.data.examples import build_example_tables
from polar_tf.diagnostics.term_counts import count_speaker_terms, find_publishable_terms
from tests.measurements import make_corpus


@pytest.mark.parametrize(("owner_of_account_0", "is_listed"), [("0", True), ("1", False)])
def test_person_in_both_groups_counts_once_towards_ten_people(owner_of_account_0, is_listed):
    # Nine accounts of one group, and account 0 of the other, use the term.
    def make_suffix(rng, account, day):
        return "zebra" if account in (0, *range(1, 19, 2)) else ""

    corpus = make_corpus(make_suffix, account_count=200, post_count=20)
    accounts = corpus.accounts.with_columns(
        person_id=pl.Series([owner_of_account_0, *map(str, range(1, 200))]),
        group=pl.when(pl.int_range(pl.len()) < 20).then("group").otherwise(pl.lit("left")),
    )
    tables = build_example_tables(dataclasses.replace(corpus, accounts=accounts), {}, DataOptions())
    terms = find_publishable_terms(tables, *count_speaker_terms(tables)).terms
    assert ("zebra" in [term.text for term in terms]) == is_listed
