import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from polar_tf.errors import InputError
from polar_tf.statistics import clustering


def test_find_clusters_recovers_synthetic_clusters_from_subsample(monkeypatch):
    monkeypatch.setattr(clustering, "_MAX_SEARCH_SAMPLES", 300)
    monkeypatch.setattr(clustering, "_MAX_PAIRWISE_SAMPLES", 200)
    rng = np.random.default_rng(0)
    labels = rng.choice(4, 900, p=[0.1, 0.2, 0.3, 0.4])
    features = rng.random((4, 64))[labels] + 0.1 * rng.standard_normal((900, 64))
    result = clustering.find_clusters(features * rng.uniform(1, 20, (900, 1)), range(2, 8), 0)
    assert adjusted_rand_score(labels, result.cluster) == 1
    assert (result.cluster == 3 - labels).all()


def test_find_clusters_rejects_identical_images():
    with pytest.raises(InputError, match="there are 1"):
        clustering.find_clusters(np.ones((30, 8)), range(2, 5), 0)


@pytest.mark.parametrize(
    ("silhouettes", "largest_shares", "expected"),
    [
        ([0.09, 0.07, 0.08], [0.8, 0.4, 0.3], 2),
        ([0.6, 0.07, 0.08], [0.8, 0.4, 0.3], 0),
        ([0.07, 0.09], [0.9, 0.8], 1),
    ],
)
def test_select_clustering_avoids_a_weak_catch_all_cluster(silhouettes, largest_shares, expected):
    assert clustering.select_clustering(np.array(silhouettes), np.array(largest_shares)) == expected
