"""Options for the number of image clusters."""

import math
from dataclasses import dataclass

from polar_tf.config.images import ImageOptions
from polar_tf.config.options import option
from polar_tf.errors import InputError
from polar_tf.study_options.base import StudyOptions

DEFAULT_MAX_CLUSTERS = 40


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(ImageOptions, StudyOptions):
    clusters: int | None = option(
        None,
        "The k of k-means. Default: chosen by silhouette.",
        minimum=2,
        maximum=1000,
    )
    min_clusters: int = option(2, "The minimum k that is tried.", minimum=2, maximum=1000)
    max_clusters: int | None = option(
        None,
        "The maximum k that is tried. Default: the square root of half the number of distinct "
        f"pictures, up to {DEFAULT_MAX_CLUSTERS}.",
        minimum=2,
        maximum=1000,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.get_candidates(0):
            raise InputError(
                f"--max_clusters={self.max_clusters} is below --min_clusters={self.min_clusters}."
            )

    def get_candidates(self, distinct_image_count: int) -> range:
        """Returns the values of k to try."""
        # On varied photos the silhouette rises with k, until no cluster is large enough to test.
        data_bound = min(math.isqrt(distinct_image_count // 2), DEFAULT_MAX_CLUSTERS)
        maximum = self.clusters or self.max_clusters or max(data_bound, self.min_clusters)
        return range(self.clusters or self.min_clusters, maximum + 1)
