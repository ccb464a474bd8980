"""Tests of topics: their accuracies against all posts, and their shares of the groups' posts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.statistics.cluster_shares import compare_shares_by_account, compute_share_intervals
from polar_tf.statistics.comparison import Difference, compute_clustered_difference
from polar_tf.statistics.counts import sum_by_speaker, sum_rows
from polar_tf.statistics.splits import ExampleMetadata, make_splits, rank_within_accounts

_MAX_SHARE_EXAMPLES = 20  # of an account
_RIDGE_PENALTY = 0.1  # relative to the variance of a share


class ShareTest(NamedTuple):
    """One topic's mean share and its 95% interval in each group, and a two-sided p-value."""

    shares: list[float]
    intervals: list[tuple[float, float]]
    p_value: float


def compare_with_reference(
    topics: Sequence[OutOfFoldPredictions], reference: OutOfFoldPredictions
) -> list[Difference]:
    """Returns each topic's accuracy minus the reference's, paired for the people in both."""
    return [compute_clustered_difference(topic, reference) for topic in topics]


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Applies Holm's correction for the number of tests."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[np.argsort(order)].tolist()


def compare_topic_shares(membership: sparse.csr_array, posts: ExampleMetadata) -> list[ShareTest]:
    """Tests each topic's share of a person's posts. A post may be in any number of topics.

    Args:
        membership: 1 where a post is in a topic, [posts, topics].
        posts: The author of each post.
    """
    with_total = sparse.hstack([membership, np.ones((len(posts), 1), np.float32)], format="csr")
    speakers = sum_by_speaker(with_total, posts.person_indices, posts.labels)
    *topic_counts, totals = speakers.counts.toarray().astype(float).T
    tests = []
    for column in topic_counts:
        counts = np.column_stack([column, totals - column])
        test = compare_shares_by_account(counts, speakers.labels)
        bounds = (compute_share_intervals(counts[speakers.labels == x])[0] for x in (0, 1))
        intervals = [(float(low), float(high)) for low, high in bounds]
        tests.append(ShareTest(test.share[:, 0].tolist(), intervals, float(test.p_value[0])))
    return tests


def predict_from_topic_shares(
    membership: sparse.csr_array,
    posts: ExampleMetadata,
    posts_per_example: int,
    test_folds: Iterable[int] | None,
    seed: int,
) -> OutOfFoldPredictions | None:
    """Cross-validates a linear classifier on the topic shares of random sets of an account's posts.

    The sets have one size. The shares of all of an account's posts would reveal their number.

    Returns:
        None if no fold leaves enough people to train on.
    """
    order = np.random.default_rng(seed).permutation(len(posts))
    accounts = posts.account_indices[order].astype(np.int64)
    set_indices = rank_within_accounts(accounts) // posts_per_example
    set_counts = (np.bincount(accounts) // posts_per_example).clip(max=_MAX_SHARE_EXAMPLES)
    is_used = set_indices < set_counts[accounts]
    keys = (accounts * _MAX_SHARE_EXAMPLES + set_indices)[is_used]
    _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    examples, rows = posts[order[is_used][first_rows]], order[is_used]
    splits = make_splits(examples, test_folds)
    if not splits:
        return None
    counts = sum_rows(membership[rows], inverse, len(examples)).toarray().astype(float)
    features = counts / np.maximum(counts.std(axis=0), 1e-9)
    scores = []
    for split in splits:
        training = examples[split.train]
        model = Ridge(alpha=_RIDGE_PENALTY * len(training))
        model.fit(features[split.train], 2 * training.labels - 1, training.sample_weights)
        # Rounded, so that constant features give a tie and not the sign of a rounding error.
        scores.append(model.predict(features[split.test]).round(9))
    return examples.to_predictions(np.concatenate([x.test for x in splits]), np.concatenate(scores))
