"""The result of a study of topics."""

from collections.abc import Mapping

from msgspec import Struct

from polar_tf.results.base import SIGNIFICANCE_LEVEL, AccuracyRow
from polar_tf.results.samples import SampleEstimate, SampleResult
from polar_tf.statistics.comparison import Difference

# The ledger's reason for the posts that are dropped from a large corpus before topics are found.
DISCOVERY_SUBSAMPLE_REASON = "not_in_topic_model_sample"


class TopicShares(Struct, frozen=True):
    """The mean share of an account's posts that are in a topic, by group.

    Attributes:
        adjusted_p_value: For a difference between the groups, corrected for the number of topics.
    """

    shares: Mapping[str, float]
    intervals: Mapping[str, tuple[float, float]]
    p_value: float
    adjusted_p_value: float

    @property
    def leading_group(self) -> str | None:
        """The group with the larger share, if the difference is significant."""
        if self.adjusted_p_value >= SIGNIFICANCE_LEVEL:
            return None
        return max(self.shares, key=self.shares.__getitem__)


class Topic(SampleEstimate, frozen=True):
    """The estimates of one topic.

    Attributes:
        post_count: The posts in the topic, before any are sampled.
        difference: The accuracy minus that of all posts.
        adjusted_p_value: That of `difference`, corrected for the number of measured topics.
        prevalence: None if too few people post on the topic for its shares to be published.
        defining_terms: The terms that characterize a discovered topic.
    """

    topic: str
    post_count: int
    difference: Difference | None = None
    adjusted_p_value: float | None = None
    prevalence: TopicShares | None = None
    defining_terms: tuple[str, ...] = ()

    @property
    def row(self) -> AccuracyRow | None:
        return self.to_row(self.topic)

    @property
    def difference_sign(self) -> int:
        """1 or -1 if the accuracy is significantly above or below that of all posts, else 0."""
        if self.difference is None or self.adjusted_p_value is None:
            return 0
        sign = 1 if self.difference.value > 0 else -1
        return sign if self.adjusted_p_value < SIGNIFICANCE_LEVEL else 0


class Topics(SampleResult, frozen=True, kw_only=True):
    """Polarization within each topic, on samples of equal size, and between topics.

    Attributes:
        topic_source: "dictionary", "column" or "discovery".
        reference: The same measurement on all posts, whatever their topic.
        assigned_post_count: The posts of `reference` that are in at least one topic.
        share_accuracy: From nothing but the topic shares of `posts_per_share` posts of an account.
        share_accounts: The accounts behind each topic's `prevalence`, by group.
        max_posts_per_account: The size of the random subset of an account's posts in a topic, from
            which the samples were drawn.
        dictionary_term_count: The number of terms, if the topics came from a dictionary.
    """

    study: str = "topics"
    topics: tuple[Topic, ...]
    topic_source: str
    reference: Topic
    assigned_post_count: int
    share_accuracy: AccuracyRow | None
    posts_per_share: int
    share_accounts: Mapping[str, int]
    max_posts_per_account: int
    dictionary_term_count: int | None = None

    @property
    def estimates_by_name(self) -> dict[str, Topic]:
        """All posts and the measured topics."""
        return {x.topic: x for x in (self.reference, *self.ranked_topics) if x.row}

    @property
    def ranked_topics(self) -> list[Topic]:
        """The measured topics by descending accuracy, then the missing ones."""
        return sorted(self.topics, key=lambda x: 1 if x.accuracy is None else -x.accuracy)
