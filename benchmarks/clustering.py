"""Times the clustering of synthetic picture features, the search for k included.

    python benchmarks/clustering.py [PICTURES]

The default is the paper's 220,000. The features are like fc2: 4,096 wide, and mostly zero.
"""

import resource
import sys
import time

import numpy as np
from sklearn.metrics import adjusted_rand_score

from polar_tf.encoders.image_features import FEATURE_COUNT
from polar_tf.statistics.clustering import find_clusters
from polar_tf.study_options.cluster import ClusterOptions

CLASS_COUNT = 27
LATENT_DIM = 200


def generate_features(image_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns features and their classes, which overlap and differ tenfold in frequency."""
    rng = np.random.default_rng(0)
    frequency = np.geomspace(1, 10, CLASS_COUNT)
    classes = rng.choice(CLASS_COUNT, image_count, p=frequency / frequency.sum())
    centers = 0.5 * rng.standard_normal((CLASS_COUNT, LATENT_DIM), np.float32)
    mixing = rng.standard_normal((LATENT_DIM, FEATURE_COUNT), np.float32) / LATENT_DIM**0.5
    features = np.empty((image_count, FEATURE_COUNT), np.float16)
    for rows in np.array_split(np.arange(image_count), -(-image_count // 5000)):
        latent = centers[classes[rows]] + rng.standard_normal((len(rows), LATENT_DIM), np.float32)
        features[rows] = np.maximum(latent @ mixing - 0.5, 0)
    return features, classes


def main(image_count: int = 220_000) -> None:
    features, classes = generate_features(image_count)
    wall, cpu = time.perf_counter(), time.process_time()
    clustering = find_clusters(features, ClusterOptions().candidates, seed=0)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{image_count:,} pictures: {wall:.0f} s ({cpu:.0f} s of CPU), peak {peak:.1f} GiB")
    agreement = adjusted_rand_score(classes, clustering.cluster)
    print(
        f"k = {clustering.k} for {CLASS_COUNT} planted classes; adjusted Rand index {agreement:.2f}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
