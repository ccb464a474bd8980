"""The result of the main job."""

from collections.abc import Mapping

from msgspec import Struct

from polar_tf.corpus.ledger import FollowerCounts, Ledger
from polar_tf.results.base import AccuracyRow, Result
from polar_tf.results.checks import Check, Checks


class GroupCounts(Struct, frozen=True):
    """The size of a group's data, as in Table 1 of the paper."""

    accounts: int
    posts: int
    super_tweets: int
    profile_images: int
    pictures: int


class PostLengths(Struct, frozen=True):
    """Post lengths of a group or a reference. `shares[n]` is the share with n tokens."""

    name: str
    posts: int
    mean: float
    variance: float
    shares: tuple[float, ...]


class Description(Struct, frozen=True):
    """The measured data. `months` are those of the first and the last post, as YYYY-MM."""

    counts: tuple[GroupCounts, ...]
    lengths: tuple[PostLengths, ...]
    months: tuple[str, str] | None


class Placebo(Struct, frozen=True):
    """The accuracies of the model refitted with the groups permuted among people.

    Attributes:
        central_range: The 2.5th and 97.5th percentiles of `accuracies`.
        p_value: One-sided, for the measured accuracy. It is at least 1 / (permutations + 1).
    """

    accuracies: tuple[float, ...]
    mean: float
    central_range: tuple[float, float]
    p_value: float


class Measurement(Result, frozen=True, kw_only=True):
    """The balanced accuracy with which two groups are told apart. Mappings are by group.

    Attributes:
        interval: 95%, for the mean accuracy of the fitted models on new accounts.
        p_value: One-sided, against 0.5.
        predicted_share: How often each group was predicted.
        accounts: The number of test accounts.
        total_accounts: The accounts that have a post or a `unit`, after the filters and before
            matching. None in files of release 0.1.0, as is `eligible_accounts`.
        eligible_accounts: Those left with a `unit`. All are tested, except in a single split.
        chosen_options: Which of "posts_per_example" and "min_tokens" were chosen from the data.
        has_test_split: Whether the user's fold column gave one split into train and test.
        examples: The number of test examples.
        model_description: The model as a noun phrase. None in files of release 0.1.0.
        unit: What the model scored: "super-tweet", "picture" or "profile image".
        tokens_read: The model's limit on the tokens of a super-tweet, if it has one.
        dataset: The name for `tfds.load`.
        precision: The arithmetic of the model and of its image features.
        tested_folds: How many of the `folds` were held out in turn.
        followers: The sizes of the follower lists, if those defined the groups.
        placebo: None without --placebo.
        checks: None with --nochecks.
        breakdowns: The accuracy within the levels of each covariate of --by.
    """

    study: str = "measure"
    accuracy: float
    interval: tuple[float, float]
    p_value: float
    group_accuracy: Mapping[str, float]
    predicted_share: Mapping[str, float]
    accounts: Mapping[str, int]
    total_accounts: Mapping[str, int] | None = None
    eligible_accounts: Mapping[str, int] | None = None
    chosen_options: tuple[str, ...] = ()
    has_test_split: bool = False
    examples: int
    model: str
    model_description: str | None = None
    unit: str
    posts_per_example: int
    tokens_read: int | None
    uses_pictures: bool
    dataset: str
    precision: str
    folds: int
    tested_folds: int
    ledger: Ledger
    picture_ledger: Ledger
    followers: FollowerCounts | None
    description: Description
    placebo: Placebo | None = None
    checks: Checks | None = None
    breakdowns: tuple[Check, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def all_checks(self) -> tuple[Check, ...]:
        return (*(self.checks.answers if self.checks else ()), *self.breakdowns)

    def to_row(self, name: str) -> AccuracyRow:
        account_count = sum(self.accounts.values())
        return AccuracyRow(name, self.accuracy, self.interval, self.p_value, account_count)
