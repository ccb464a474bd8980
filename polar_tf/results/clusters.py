"""The result of clustering the posted images."""

from collections.abc import Mapping

from msgspec import Struct

from polar_tf.corpus.ledger import Ledger
from polar_tf.results.base import Result

POOLED_NAME = "other"


class Cluster(Struct, frozen=True, kw_only=True):
    """A k-means cluster, or several that the user gave one name. Mappings are by group.

    Attributes:
        parts: The numbers of its k-means clusters, from 1.
        size: The number of its posted images, duplicates included.
        accounts: The number of accounts that posted one of them.
        shares: The mean, over a group's accounts, of the share of their images in the cluster.
        z, p_value: The score test by account. Positive means more in the second group.
        q_value: The Benjamini-Hochberg adjusted p-value, over all clusters.
        posted_more_by: A group if `q_value` is significant, else None.
        picture_shares, picture_z, picture_p_value: The paper's statistics, by image.
        share_intervals: The 95% interval of each of `shares`. Empty in a result of release 0.1.0.
        is_dominated: Whether one person posted over half of its images.
    """

    name: str
    parts: tuple[int, ...]
    size: int
    accounts: int
    shares: Mapping[str, float]
    z: float
    p_value: float
    q_value: float
    posted_more_by: str | None
    picture_shares: Mapping[str, float]
    picture_z: float
    picture_p_value: float
    share_intervals: Mapping[str, tuple[float, float]] = {}
    is_dominated: bool = False


class Clusters(Result, frozen=True, kw_only=True):
    """The image clusters, and each group's share of them.

    Attributes:
        k: The k of k-means. After merging there are fewer `clusters`.
        silhouettes: The mean silhouette of each k that was tried.
        renamed: Whether the user changed a suggested name.
        accounts, pictures: Counts by group. One person's accounts in a group count as one.
        distinct_pictures: The number of images, with identical files counted once.
        distribution_p_value: The permutation test, by account, of all the clusters at once,
            before pooling. None in a result of release 0.1.0.
        distributions_differ: Whether that test is significant.
        permutation_count: The number of permutations of that test.
        pooled_count: The number of k-means clusters that too few people posted to be reported
            singly. They are merged under `POOLED_NAME`.
    """

    study: str = "cluster"
    k: int
    clusters: tuple[Cluster, ...]
    silhouettes: Mapping[int, float]
    renamed: bool
    accounts: Mapping[str, int]
    pictures: Mapping[str, int]
    distinct_pictures: int
    precision: str
    picture_ledger: Ledger
    distribution_p_value: float | None = None
    distributions_differ: bool | None = None
    permutation_count: int = 0
    pooled_count: int = 0

    @property
    def significant_clusters(self) -> list[Cluster]:
        return [cluster for cluster in self.clusters if cluster.posted_more_by is not None]
