"""Each added branch finds a difference that word n-grams cannot, and nothing else."""

import dataclasses
import itertools

import numpy as np
import polars as pl
import pytest

from polar_tf.config.data import DataOptions
from polar_tf.data.examples import build_example_tables
from polar_tf.models import token_sources
from polar_tf.models.evaluation import evaluate_model
from polar_tf.models.registry import get_model_spec
from polar_tf.models.token_sources import TokenColumn, WordPairSource
from polar_tf.statistics.accuracy import estimate_balanced_accuracy
from polar_tf.training.classifier import Task
from polar_tf.training.features import Features
from tests.measurements import make_corpus


def build_tables(write_suffix, account_count=40):
    """Returns groups that differ only by `write_suffix(label, unique_word, rng)` on each post."""
    corpus, rng = make_corpus(account_count=account_count, post_count=8), np.random.default_rng(0)
    labels = {x: corpus.groups.index(y) for x, y in corpus.accounts["account_id", "group"].rows()}
    suffixes = [
        write_suffix(labels[account], "".join(rng.choice(list("bcdfghklmnprstvz"), 8)), rng)
        for account in corpus.posts["account_id"]
    ]
    posts = corpus.posts.with_columns(pl.col("text") + " " + pl.Series(suffixes))
    corpus = dataclasses.replace(corpus, posts=posts)
    return build_example_tables(corpus, {}, DataOptions(posts_per_example=1))


def measure_accuracy(tables, model="fusion"):
    spec = get_model_spec(model)
    predictions = evaluate_model(spec, spec.config_class(), Task.from_features(Features(tables)))
    return estimate_balanced_accuracy(predictions).accuracy


def write_compound(label, word, rng):
    return f"#{word}{['steuer', 'klima'][label]}"


def write_stance(label, word, rng):
    index = rng.integers(2)
    return f"{['love', 'hate'][index]} {word} {['cats', 'dogs'][index ^ label]}"


def write_link(label, word, rng):
    return f"https://{['north', 'south'][label]}.example.org/{word}"


@pytest.mark.parametrize("write_suffix", [write_compound, write_link])
def test_default_model_finds_what_word_ngrams_cannot(write_suffix):
    tables = build_tables(write_suffix)
    assert measure_accuracy(tables, "ngram") < 0.6
    assert measure_accuracy(tables) > 0.95
    is_hashtag = tables.tokens.vocabulary.str.starts_with("#").to_numpy()
    assert measure_accuracy(tables.hide_tokens(is_hashtag)) < 0.6


def test_default_model_finds_pairs_of_words_that_are_apart():
    tables = build_tables(write_stance)
    assert measure_accuracy(tables, "ngram") < 0.6
    assert measure_accuracy(tables) > 0.9


def test_resolved_links_alone_do_not_separate_groups():
    def write_partly_resolved_link(label, word, rng):
        is_resolved = rng.random() < [0.9, 0.2][label]
        return f"https://{'example.org' if is_resolved else 'bit.ly'}/{word}"

    assert measure_accuracy(build_tables(write_partly_resolved_link, 80)) < 0.6


def test_resolved_links_of_one_group_and_one_other_account_do_not_separate_groups():
    second_group_posts = itertools.count()

    def write_partly_resolved_link(label, word, rng):
        is_resolved = label == 0 or next(second_group_posts) < 8  # the posts of one account
        return f"https://{'example.org' if is_resolved else 'bit.ly'}/{word}"

    assert measure_accuracy(build_tables(write_partly_resolved_link, 80)) < 0.65


def test_word_pairs_do_not_depend_on_batches(monkeypatch):
    tables = build_tables(write_stance)
    rows = np.arange(tables.examples.height)

    def count_pairs(rows):
        column = TokenColumn(Features(tables), "token_ids", tables.tokens, 1)
        return WordPairSource(column).count_visible(rows).toarray()

    expected = count_pairs(rows)
    monkeypatch.setattr(token_sources, "_BATCH_TOKENS", 50)
    np.testing.assert_array_equal(count_pairs(rows[::-1]), expected[::-1])
