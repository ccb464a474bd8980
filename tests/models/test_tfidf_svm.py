import dataclasses

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from polar_tf.config.data import DataOptions
from polar_tf.data.examples import build_example_tables
from polar_tf.models.tfidf_svm import build_tfidf_svm
from polar_tf.statistics.accuracy import estimate_balanced_accuracy
from polar_tf.training.classifier import Task, cross_validate
from polar_tf.training.features import Features
from tests.measurements import add_partisan_word, make_corpus

TABLES = build_example_tables(make_corpus(add_partisan_word), {}, DataOptions(posts_per_example=5))
TASK = Task.from_features(Features(TABLES), test_folds=[0])


def test_scores_match_scikit_learn_pipeline():
    counts, [split] = TABLES.count_ngrams().counts, TASK.splits
    pipeline = make_pipeline(TfidfTransformer(sublinear_tf=True), LinearSVC())
    pipeline.fit(counts[split.train], TASK.examples.labels[split.train])
    expected = pipeline.decision_function(counts[split.test])
    np.testing.assert_allclose(cross_validate(build_tfidf_svm(), TASK).scores, expected, atol=0.05)


def test_scores_do_not_depend_on_test_labels():
    task = make_unequal_task()  # so that a threshold is estimated
    task = dataclasses.replace(task, splits=task.splits[:1])
    labels = task.examples.labels ^ (task.examples.fold_indices == 0)
    flipped = dataclasses.replace(task, examples=dataclasses.replace(task.examples, labels=labels))
    expected, actual = (cross_validate(build_tfidf_svm(), x).scores for x in (task, flipped))
    np.testing.assert_array_equal(actual, expected)


def make_unequal_task():
    """Returns a task with 76 accounts of one group and 14 of the other."""
    corpus = make_corpus(add_partisan_word, account_count=152, post_count=20)
    tables = build_example_tables(corpus, {}, DataOptions(posts_per_example=10))
    units = tables.get_units()
    rows = ((units["label"] == 0) | (units["account"] < 28)).arg_true().to_numpy()
    return Task.from_features(Features(tables.select_rows(rows)))


def test_threshold_balances_76_accounts_against_14():
    estimate = estimate_balanced_accuracy(cross_validate(build_tfidf_svm(), make_unequal_task()))
    assert estimate.account_counts == (76, 14)
    assert min(estimate.group_accuracy) > 0.7
