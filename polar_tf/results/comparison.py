"""The result of comparing two runs of the main job. It is not stored."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from polar_tf.results.measurement import Measurement
from polar_tf.statistics.comparison import Difference


class RunComparison(Struct, frozen=True, kw_only=True):
    """The accuracy of `first` minus that of `second`.

    Attributes:
        difference: Of the two reported accuracies, paired on any accounts that both runs tested.
        interval: 95%.
        p_value: Two-sided.
        shared_account_count: The number of accounts that both runs tested.
        regrouped_account_count: How many of those are not on the same side in both runs.
        shared_difference: On the shared accounts alone, if the runs also tested others, and the
            shared ones are enough and on the same sides.
        options, versions: The first and the second value of each one that differs.
        inputs: The names of the inputs whose fingerprints differ, such as "posts".
    """

    first: Measurement
    second: Measurement
    difference: float
    interval: tuple[float, float]
    p_value: float
    shared_account_count: int
    regrouped_account_count: int
    shared_difference: Difference | None
    options: Mapping[str, tuple[Any, Any]]
    versions: Mapping[str, tuple[Any, Any]]
    inputs: tuple[str, ...]

    @property
    def account_count(self) -> int:
        """The number of accounts that at least one run tested."""
        total = sum(sum(run.accounts.values()) for run in (self.first, self.second))
        return total - self.shared_account_count
