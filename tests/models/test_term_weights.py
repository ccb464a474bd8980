import numpy as np
import pytest

from polar_tf.config.data import DataOptions
from polar_tf.data.examples import build_example_tables
from polar_tf.models import term_statistics
from polar_tf.models.naive_bayes import compute_log_rate_ratios
from polar_tf.models.term_branch import compute_term_weights
from polar_tf.models.term_sources import NgramSource
from polar_tf.models.term_statistics import GroupStatistics, TermStatistics
from polar_tf.training.classifier import Task
from polar_tf.training.features import Features
from polar_tf.training.members import assign_members
from tests.measurements import make_corpus


def summarize_accounts(*accounts):
    """Returns the statistics of accounts, each given as its count of every term."""
    counts = np.float32(accounts)
    rates = counts / counts.sum(axis=1, keepdims=True)
    sums = ((rates**power).sum(0) for power in (1, 2))
    return GroupStatistics((counts > 0).sum(0), *sums, counts.sum(1))


def test_term_weights_count_accounts_instead_of_uses():
    first = summarize_accounts([1, 900, 1, 0, 0], *[[1, 0, 1, 0, 0]] * 9)
    second = summarize_accounts([0, 1, 1, 0, 1], *[[0, 0, 1, 0, 1]] * 9)
    widespread, one_author, shared, unused, _ = compute_term_weights(first, second)
    assert widespread > 3 * one_author > 3 * shared > unused == 0


def test_term_weights_do_not_depend_on_which_group_is_larger():
    small, large = summarize_accounts(*[[1, 1, 0]] * 10), summarize_accounts(*[[1, 0, 1]] * 100)
    shared, *_ = weights = compute_term_weights(small, large)
    assert shared == pytest.approx(0.2)
    np.testing.assert_allclose(weights, compute_term_weights(large, small), rtol=1e-6)


def test_naive_bayes_ignores_a_habit_of_one_account():
    first = summarize_accounts([90, 10, 900, 900], *[[90, 10, 0, 900]] * 19)
    second = summarize_accounts(*[[10, 90, 0, 900]] * 20)
    first_marker, second_marker, habit, shared = compute_log_rate_ratios(first, second)
    assert first_marker < -2 and second_marker > 2
    assert habit == shared


def test_each_column_sums_only_its_own_training_accounts(monkeypatch):
    monkeypatch.setattr(term_statistics, "_BATCH_ENTRIES", 500)
    tables = build_example_tables(make_corpus(), {}, DataOptions(posts_per_example=5))
    task = Task.from_features(Features(tables))
    members = assign_members(task.examples, task.splits, seed=0)
    counts = tables.count_ngrams().counts.toarray().reshape(60, 6, -1).sum(axis=1)
    for function in (
        compute_term_weights,
        compute_log_rate_ratios,
        lambda x, _: x.squared_rate_sums,
    ):
        actual = TermStatistics(NgramSource(task.features), members).compute_columns(function)
        for column, is_training in enumerate(members.is_training[::6].T):
            groups = (
                summarize_accounts(*counts[label::2][is_training[label::2]]) for label in (0, 1)
            )
            np.testing.assert_allclose(actual[:, column], function(*groups), rtol=1e-3, atol=1e-5)
