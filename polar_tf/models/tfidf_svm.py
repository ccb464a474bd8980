"""The baseline: TF-IDF of 1- and 2-grams with a linear SVM."""

import functools
import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

from polar_tf.models.threshold import estimate_threshold
from polar_tf.statistics.counts import cast_counts
from polar_tf.statistics.splits import ExampleMetadata, Split
from polar_tf.training.classifier import Classifier, PerSplitClassifier, Task

# LIBLINEAR's own default. scikit-learn's 1e-4 takes several times as long for the same predictions.
_TOLERANCE = 0.1
# Many short examples need hundreds of iterations, so these are limited by the entries they visit.
_MAX_ENTRY_VISITS = 300_000_000
_ITERATION_BOUNDS = (30, 1000)


def build_tfidf_svm(equalizes_groups: bool = False) -> Classifier:
    """Returns the baseline.

    Args:
        equalizes_groups: Trains on equally many accounts of each group instead of weighting them.
            With few accounts, a weighted SVM favors the group with more training accounts, which
            is the rarer one in the test fold, and so scores below chance.
    """
    count_ngrams = functools.cache(lambda task: task.features.tables.count_ngrams().counts)
    get_generator = functools.cache(
        lambda task: np.random.default_rng([task.seed, task.repetition])
    )

    def fit_predict(task: Task, split: Split) -> np.ndarray:
        train = split.train
        if equalizes_groups:
            accounts, labels = task.examples.account_indices[train], task.examples.labels[train]
            groups = [np.unique(accounts[labels == label]) for label in (0, 1)]
            kept = [get_generator(task).permutation(g)[: min(map(len, groups))] for g in groups]
            train = train[np.isin(accounts, kept)]
        predict = functools.partial(_predict_with_svm, count_ngrams(task), task.examples, task.seed)
        if equalizes_groups:
            return predict(train, split.test)
        return predict(train, split.test) - estimate_threshold(
            predict, task.examples, train, task.seed
        )

    # The last item is the version of the method.
    return PerSplitClassifier(fit_predict, ["tfidf_svm", equalizes_groups, 2])


def _predict_with_svm(
    counts: sparse.csr_array,
    examples: ExampleMetadata,
    seed: int,
    train: np.ndarray,
    test: np.ndarray,
) -> np.ndarray:
    train_counts, test_counts = (cast_counts(counts[rows], float) for rows in (train, test))
    if not train_counts.nnz:
        return np.zeros(len(test))
    tfidf, training = TfidfTransformer(sublinear_tf=True).fit(train_counts), examples[train]
    max_iter = int(np.clip(_MAX_ENTRY_VISITS // train_counts.nnz, *_ITERATION_BOUNDS))
    svm = LinearSVC(dual=True, tol=_TOLERANCE, max_iter=max_iter, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.fit(tfidf.transform(train_counts, copy=False), training.labels, training.sample_weights)
    return svm.decision_function(tfidf.transform(test_counts, copy=False))
