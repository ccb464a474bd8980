"""The result of measuring every pair of groups."""

from msgspec import Struct

from polar_tf.results.base import Term
from polar_tf.results.samples import SampleEstimate, SampleResult


class Pair(SampleEstimate, frozen=True, kw_only=True):
    """The estimates for two groups.

    Attributes:
        interval: 95%, for `accuracy`.
        distance: d′ = 2 Φ⁻¹(accuracy), within ±`Pairs.max_distance`. Negative below chance.
    """

    groups: tuple[str, str]
    accuracy: float
    interval: tuple[float, float]
    p_value: float
    distance: float
    distance_interval: tuple[float, float]


class GroupDistance(Struct, frozen=True, kw_only=True):
    """One group's position among the others.

    Attributes:
        distance: The mean distance from the other groups, to which `interval` refers.
        is_capped: Whether the interval of one of its pairs ends at `Pairs.max_distance`. The mean
            of the distances without that cap may then exceed `interval`.
        p_value: One-sided and Bonferroni-corrected, for `distance` exceeding the mean distance
            among the others. None if only two groups were measured.
        position: Its coordinates on the map, in units of distance.
        available: The number of people with enough super-tweets.
        accounts: The number of accounts in at least one draw.
        tokens_per_example: The mean length of the drawn super-tweets.
        terms: Those that it uses more. Their pairs are in the order: other groups, this group.
    """

    group: str
    distance: float
    interval: tuple[float, float]
    is_capped: bool = False
    is_outlier: bool
    p_value: float | None
    position: tuple[float, float]
    available: int
    accounts: int
    tokens_per_example: float
    terms: tuple[Term, ...] = ()


class MissingGroup(Struct, frozen=True):
    """A group that was too small to measure. `reason` is a sentence."""

    group: str
    reason: str


class Pairs(SampleResult, frozen=True, kw_only=True):
    """The distances between groups, from samples of equal size.

    Attributes:
        groups: All of them, including `missing_groups`.
        order: The measured groups, with similar ones adjacent.
        stress: Kruskal's stress-1 of the map. It is 0 if the map shows the distances exactly.
        max_distance: The greatest distance that a sample can resolve. A distance or a bound that
            equals it may be greater.
        withheld_term_count: As in `Checks`.
    """

    study: str = "pairs"
    pairs: tuple[Pair, ...]
    group_distances: tuple[GroupDistance, ...]
    missing_groups: tuple[MissingGroup, ...]
    order: tuple[str, ...]
    stress: float
    max_distance: float
    withheld_term_count: int | None = None

    @property
    def ranked_pairs(self) -> list[Pair]:
        """The pairs by descending accuracy."""
        return sorted(self.pairs, key=lambda pair: -pair.accuracy)

    @property
    def ranked_groups(self) -> list[GroupDistance]:
        """The measured groups by descending mean distance."""
        return sorted(self.group_distances, key=lambda group: -group.distance)
