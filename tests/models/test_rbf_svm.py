import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polar_tf.models import rbf_svm
from polar_tf.statistics.splits import ExampleMetadata, Split


def make_rings(size):
    """Returns features, on different scales, whose groups no hyperplane separates."""
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=size)
    features = rng.standard_normal((size, 8)) * (1 + 0.6 * labels[:, None])
    return (features * np.arange(1, 9) + 5).astype(np.float32), labels


def predict(features, labels, train_count, **keywords):
    """Trains on the first `train_count` rows, each its own account, and scores the rest."""
    rows = np.arange(len(labels))
    split = Split(0, rows[:train_count], rows[train_count:])
    return rbf_svm.predict_with_rbf_svm(
        features, ExampleMetadata(rows, labels, rows, rows), split, 0, **keywords
    )


def test_exact_svm_matches_scikit_learn():
    features, labels = make_rings(500)
    features[300:305] *= 100  # would move a scaler that was fitted on test rows
    pipeline = make_pipeline(StandardScaler(), SVC(class_weight="balanced"))
    expected = pipeline.fit(features[:300], labels[:300]).decision_function(features[300:])
    assert predict(features, labels, 300) == pytest.approx(expected, abs=0.01)


def test_approximation_is_within_one_point_of_exact_svm(monkeypatch):
    monkeypatch.setattr(rbf_svm, "LANDMARK_COUNT", 400)
    features, labels = make_rings(8000)
    exact, approximate = (
        np.mean((predict(features, labels, 3000, max_exact_examples=n) > 0) == labels[3000:])
        for n in (3000, 0)
    )
    assert exact > 0.75
    assert approximate == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize("max_exact_examples", [0, 1000])
def test_weights_balance_unequal_groups(max_exact_examples):
    labels = (np.arange(1600) % 8 == 0).astype(int)
    features = np.random.default_rng(0).normal(labels[:, None], size=(1600, 2)).astype(np.float32)
    scores = predict(features, labels, 600, max_exact_examples=max_exact_examples)
    assert min(np.mean((scores[labels[600:] == label] > 0) == label) for label in (0, 1)) > 0.6


def test_identical_examples_tie():
    assert predict(np.full((20, 3), 0.1), np.arange(20) % 2, 12).tolist() == [0] * 8


def test_pool_logits_takes_maximum_of_each_ten():
    assert rbf_svm.pool_logits(np.arange(1000)[None]).tolist() == [list(range(9, 1000, 10))]
