import dataclasses
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.ledger import Ledger
from polar_tf.corpus.matching import match_accounts
from polar_tf.data.examples import build_example_tables
from polar_tf.errors import InputError


def make_corpus(seed=0, **columns):
    """Returns a corpus with an image in every post. Group b is newer, and mostly senators."""
    rng = np.random.default_rng(seed)
    labels = np.arange(40) % 2
    ids = np.array([f"{index:02}" for index in range(40)])
    chamber = np.where(rng.random(40) < 0.25 + 0.5 * labels, "senate", "house")
    group = np.array(["a", "b"])[labels]
    accounts = pl.DataFrame({"account_id": ids, "group": group, "chamber": chamber, **columns})
    owner_indices = np.repeat(np.arange(40), rng.integers(1, 60, 40))
    days = rng.uniform(0, 200, len(owner_indices)) + 100 * labels[owner_indices]
    dates = [datetime(2020, 1, 1, tzinfo=UTC) + timedelta(day) for day in days]
    posts = pl.DataFrame({"account_id": ids[owner_indices], "created_at": dates, "text": "words"})
    posts = posts.with_columns(post_id=pl.int_range(pl.len()).cast(pl.String))
    posts = posts.sort("account_id", "created_at")
    pictures = posts.select("account_id", "post_id", path="post_id")
    return Corpus(posts, accounts, pictures, ("a", "b"), Ledger(posts.height))


def run_matching(corpus, match_on, **options):
    return match_accounts(
        corpus, DataOptions(match_on=match_on, **({"posts_per_example": 5} | options))
    )


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_pairs_share_their_covariates_and_the_month_of_every_post(seed):
    result = run_matching(make_corpus(seed), "period,chamber", match_period="month")
    months = result.posts.group_by("account_id").agg(pl.col("created_at").dt.month())
    pairs = result.accounts.join(months, on="account_id").partition_by("person_id")
    assert len(pairs) >= 3
    for pair in pairs:
        assert sorted(pair["group"]) == ["a", "b"]
        first, second = pair.select("chamber", "created_at").rows()
        assert first == second
        assert len(first[1]) >= 5
    assert result.ledger.kept == result.posts.height
    assert result.pictures["post_id"].equals(result.posts["post_id"])


def test_sets_of_three_groups_share_their_covariates_and_months():
    corpus = make_corpus()
    accounts = corpus.accounts.with_columns(group=np.resize(["a", "b", "c"], 40))
    posts = corpus.posts.with_columns(lang=pl.lit("en"))
    corpus = dataclasses.replace(corpus, posts=posts, accounts=accounts, groups=("a", "b", "c"))
    result = run_matching(corpus, "period,chamber", match_period="month")
    months = result.posts.group_by("account_id").agg(pl.col("created_at").dt.month())
    sets = result.accounts.join(months, on="account_id").partition_by("person_id")
    assert len(sets) >= 3
    for members in sets:
        assert sorted(members["group"]) == ["a", "b", "c"]
        assert members.select("chamber", "created_at").n_unique() == 1
    options = DataOptions(match_on="period,chamber", posts_per_example=5, min_tokens=1)
    labels = build_example_tables(result, {}, options).get_units()["label"]
    assert labels.value_counts()["count"].to_list() == [len(labels) // 3] * 3


def test_matching_on_a_covariate_keeps_the_maximum_number_of_whole_accounts():
    corpus = make_corpus()
    result = run_matching(corpus, "chamber", posts_per_example=1)
    min_counts = corpus.accounts.group_by("chamber", "group").len().group_by("chamber").min()
    assert result.accounts.height == 2 * min_counts["len"].sum()
    kept = pl.col("account_id").is_in(result.accounts["account_id"].implode())
    assert result.posts.equals(corpus.posts.filter(kept))


def test_numbers_are_matched_by_quintile():
    result = run_matching(make_corpus(age=[str(20 + index) for index in range(40)]), "age")
    ages = result.accounts.group_by("person_id").agg(pl.col("age").cast(int))["age"].to_list()
    assert len(ages) > 10
    assert all((first - 20) // 8 == (second - 20) // 8 for first, second in ages)


def test_matching_preserves_user_folds_and_person_ids():
    owner_indices = np.arange(40) // 4
    corpus = make_corpus(person_id=owner_indices.astype(str), fold=(owner_indices % 2).astype(str))
    accounts = run_matching(corpus, "period").accounts
    by_owner = accounts.group_by(pl.col("account_id").cast(int) // 4)
    assert by_owner.agg(pl.n_unique("person_id"))["person_id"].max() == 1
    assert accounts.group_by("person_id").agg(pl.n_unique("fold"))["fold"].max() == 1


def test_seed_determines_the_sample():
    first, repeated, other = (
        run_matching(make_corpus(), "period", seed=seed).posts for seed in (1, 1, 2)
    )
    assert first.equals(repeated)
    assert not first.equals(other)


@pytest.mark.parametrize(
    ("match_on", "message"), [("state", "It has: chamber, side"), ("side", "finds no two accounts")]
)
def test_impossible_matching_raises_input_error(match_on, message):
    with pytest.raises(InputError, match=message):
        run_matching(make_corpus(side=["left", "right"] * 20), match_on)


def test_example_is_dropped_when_its_counterpart_is_too_short():
    corpus = make_corpus()
    short_account_ids = corpus.accounts.filter(group="b", chamber="senate")["account_id"].implode()
    text = pl.when(pl.col("account_id").is_in(short_account_ids)).then(1).otherwise(9)
    posts = corpus.posts.with_columns(pl.col("text").repeat_by(text).list.join(" "), lang=None)
    options = DataOptions(match_on="period,chamber", posts_per_example=5, min_tokens=25)
    tables = build_example_tables(
        match_accounts(dataclasses.replace(corpus, posts=posts), options), {}, options
    )
    assert set(tables.covariates["chamber"].gather(tables.examples["account"])) == {"house"}
    assert (
        tables.ledger.dropped["match_was_too_short"]
        == tables.ledger.dropped["in_short_super_tweet"]
    )


def test_period_matching_drops_images_of_posts_without_text():
    corpus = make_corpus()
    image_only = corpus.pictures.with_columns(pl.col("post_id") + "-image-only")
    result = run_matching(dataclasses.replace(corpus, pictures=image_only), "period")
    assert result.pictures.is_empty()
