"""k-means on image features, with k chosen by silhouette. Group labels are not used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances, silhouette_score
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from polar_tf.errors import InputError
from polar_tf.progress import track_progress

COMPONENT_COUNT = 128
# A conventional threshold, at or below which clusters overlap.
WEAK_SILHOUETTE = 0.25
_MAX_SEARCH_SAMPLES = 20_000
_MAX_PAIRWISE_SAMPLES = 5000  # the silhouette needs all their pairwise distances


@dataclass(frozen=True, eq=False)
class Clustering:
    """The result of k-means. The field names are also the keys of its checkpoint.

    Attributes:
        cluster: Cluster indices, [images], numbered by decreasing size. No cluster is empty.
        distance: Distances to the cluster center, [images].
        tried: The values of k that were evaluated.
        silhouette: The mean silhouette of each value of k.
    """

    cluster: np.ndarray
    distance: np.ndarray
    tried: np.ndarray
    silhouette: np.ndarray

    @property
    def k(self) -> int:
        return int(self.cluster.max()) + 1

    def get_member_indices(self, cluster: int) -> np.ndarray:
        """Returns the cluster's row indices, by increasing distance to its center."""
        (rows,) = np.nonzero(self.cluster == cluster)
        return rows[np.argsort(self.distance[rows], kind="stable")]


def find_clusters(features: np.ndarray, candidates: Sequence[int], seed: int) -> Clustering:
    """Searches for k on a sample, then refines the best centers on all of `features`."""
    order = np.random.default_rng(seed).permutation(len(features))
    points = _project_features(features, order[:_MAX_PAIRWISE_SAMPLES], seed)
    sample = points[order[:_MAX_SEARCH_SAMPLES]]
    distances = pairwise_distances(sample[:_MAX_PAIRWISE_SAMPLES])
    # Different files can have identical pixels.
    distinct_count = len(
        np.unique(features[order[:_MAX_PAIRWISE_SAMPLES]].sum(axis=1, dtype=float))
    )
    tried = [k for k in candidates if k < distinct_count]
    if not tried:
        raise make_too_few_images_error(distinct_count, candidates[0])
    # With random initialization k-means misses small clusters, and the selected k is too low.
    initial_labels = hierarchy.cut_tree(hierarchy.ward(sample[:_MAX_PAIRWISE_SAMPLES]), tried).T
    models = [
        _fit_k_means(sample, _compute_centroids(sample[: len(labels)], labels))
        for labels in track_progress(initial_labels, "Choosing k", unit="values")
    ]
    silhouette = np.array([_compute_silhouette(distances, model.labels_) for model in models])
    largest_shares = np.array([np.bincount(x.labels_).max() / len(sample) for x in models])
    best_model = models[select_clustering(silhouette, largest_shares)]
    final_model = _fit_k_means(points, best_model.cluster_centers_)
    rank = np.argsort(np.argsort(-np.bincount(final_model.labels_), kind="stable"))
    distance = np.linalg.norm(points - final_model.cluster_centers_[final_model.labels_], axis=1)
    return Clustering(rank[final_model.labels_], distance, np.array(tried), silhouette)


def select_clustering(silhouettes: np.ndarray, largest_shares: np.ndarray) -> int:
    """Returns the index of the best silhouette, avoiding a weak one with a catch-all cluster.

    Posted pictures give nearly the same weak silhouette at every k, and its maximum can be at a k
    that leaves most of them in one cluster.

    Args:
        largest_shares: The share of the images in each clustering's largest cluster.
    """
    is_eligible = (silhouettes > WEAK_SILHOUETTE) | (largest_shares <= 0.5)
    return int(np.lexsort((-silhouettes, ~is_eligible))[0])


def make_too_few_images_error(distinct_count: int, k: int) -> InputError:
    return InputError(
        f"{k} clusters need at least {k + 1} different pictures, and there are {distinct_count}. "
        "Add pictures, or lower --clusters or --min_clusters."
    )


def _project_features(features: np.ndarray, sample_indices: np.ndarray, seed: int) -> np.ndarray:
    """Applies PCA to the L2-normalized rows, because the norm mostly encodes confidence."""
    normalized = normalize(features[sample_indices].astype(np.float32))
    mean = normalized.mean(axis=0)
    _, _, axes = randomized_svd(normalized - mean, COMPONENT_COUNT, n_iter=3, random_state=seed)
    blocks = np.array_split(features, -(-len(features) // _MAX_PAIRWISE_SAMPLES))
    return np.vstack([(normalize(block.astype(np.float32)) - mean) @ axes.T for block in blocks])


def _fit_k_means(points: np.ndarray, initial_centers: np.ndarray) -> KMeans:
    return KMeans(len(initial_centers), init=initial_centers, n_init=1).fit(points)


def _compute_centroids(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.stack([points[labels == label].mean(axis=0) for label in np.unique(labels)])


def _compute_silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    labels = labels[: len(distances)]
    if labels.min() == labels.max():
        return 0.0
    return float(silhouette_score(distances, labels, metric="precomputed"))
