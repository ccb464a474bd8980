"""The structs that the results of all equal-sample studies share."""

from collections.abc import Mapping

from msgspec import Struct

from polar_tf.corpus.ledger import FollowerCounts, Ledger
from polar_tf.results.base import AccuracyRow, Result, Term
from polar_tf.results.checks import Outcome
from polar_tf.statistics.partisanship import Partisanship


class SampleEstimate(Struct, frozen=True, kw_only=True):
    """The estimates for two groups in one stratum, or the reason that they are `missing`.

    A study subclasses it to add the name of the period, pair or topic.

    Attributes:
        available: By group, the number of people with enough super-tweets in the stratum.
        accounts: The number of accounts in at least one draw.
        tokens_per_example: The mean length of the drawn super-tweets.
        partisanship: The value of `partisanship_estimate`, which files of release 0.1.0 lack.
        withheld_term_count: As in `Checks`.
        confound_checks: The outcomes of the diagnostics "metadata" and "form", if they ran.
    """

    available: Mapping[str, int]
    missing: str | None = None
    accuracy: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    predicted_share: Mapping[str, float] = {}
    accounts: int = 0
    tokens_per_example: float | None = None
    partisanship: float | None = None
    partisanship_estimate: Partisanship | None = None
    terms: tuple[Term, ...] = ()
    withheld_term_count: int | None = None
    confound_checks: Mapping[str, Outcome] = {}

    def to_row(self, name: str) -> AccuracyRow | None:
        if self.accuracy is None:
            return None
        return AccuracyRow(name, self.accuracy, self.interval, self.p_value, self.accounts)


class SampleResult(Result, frozen=True, kw_only=True):
    """The model and the sampling design of an equal-sample study. See also `Measurement`.

    Attributes:
        ledger: Its kept posts are those from which the samples were drawn.
    """

    model: str
    model_description: str | None = None
    unit: str
    posts_per_example: int
    chosen_options: tuple[str, ...] = ()
    tokens_read: int | None
    uses_pictures: bool
    accounts_per_group: int
    examples_per_account: int
    draws: int
    folds: int
    has_test_split: bool = False
    ledger: Ledger
    followers: FollowerCounts | None = None
    warnings: tuple[str, ...] = ()
