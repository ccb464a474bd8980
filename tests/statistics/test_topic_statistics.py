import numpy as np
import pytest
from scipy import sparse

from polar_tf.statistics.accuracy import OutOfFoldPredictions, estimate_balanced_accuracy
from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.statistics.topics import (
    adjust_p_values,
    compare_topic_shares,
    compare_with_reference,
    predict_from_topic_shares,
)


def build_posts(post_counts):
    accounts = np.repeat(np.arange(len(post_counts)), post_counts)
    return ExampleMetadata(accounts, accounts % 2, accounts, accounts // 2 % 5)


def test_adjust_p_values_applies_holm():
    assert adjust_p_values([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_difference_is_narrower_for_shared_accounts():
    accounts, scores = np.arange(200), np.random.default_rng(0).normal(size=200)
    reference = OutOfFoldPredictions(accounts, accounts % 2, scores)
    disjoint = OutOfFoldPredictions(accounts + 200, accounts % 2, scores)
    paired, unpaired = compare_with_reference([reference, disjoint], reference)
    assert paired.value == unpaired.value == 0
    assert 5 * paired.interval[1] < unpaired.interval[1]


def test_shares_weigh_accounts_equally_and_may_overlap():
    posts = build_posts([100, 1, 1, 1])
    membership = np.column_stack([posts.account_indices == 0, np.ones(103)])
    first, second = compare_topic_shares(sparse.csr_array(membership), posts)
    assert (first.shares, second.shares) == ([0.5, 0], [1, 1])


def test_share_accuracy_does_not_follow_the_number_of_posts():
    posts = build_posts([2, 60] * 200)
    membership = sparse.csr_array(np.random.default_rng(0).random((len(posts), 3)) < 0.1)
    predictions = predict_from_topic_shares(membership.astype(float), posts, 2, None, seed=0)
    assert np.bincount(predictions.account_indices).tolist() == [1, 20] * 200
    low, high = estimate_balanced_accuracy(predictions).interval
    assert low < 0.5 < high
