"""The structs that the results of all studies share."""

from collections.abc import Mapping
from typing import Any, Self

import polars as pl
from msgspec import Struct, field

from polar_tf.statistics.accuracy import OutOfFoldPredictions, estimate_balanced_accuracy
from polar_tf.statistics.comparison import Difference, compute_paired_difference

# Incremented when a key of result.json is removed or changes its meaning. A key that is added
# needs a default, so that older files still load.
FORMAT_VERSION = 1
SIGNIFICANCE_LEVEL = 0.05
# Smaller p-values and q-values, which may have underflowed to zero, are stored as this bound.
MIN_P_VALUE = 1e-300


class Provenance(Struct, frozen=True):
    """What is needed to repeat a run. `options` includes the seed, and no paths."""

    options: Mapping[str, Any]
    versions: Mapping[str, str]
    fingerprints: Mapping[str, str]


class Appearance(Struct, frozen=True):
    """The colors (#rrggbb) and labels that the user gave to groups."""

    colors: Mapping[str, str] = {}
    labels: Mapping[str, str] = {}


class Result(Struct, frozen=True, kw_only=True):
    """The base of every study's result. A subclass sets the default of `study`.

    Attributes:
        repairs: How many posts, images or accounts each repair of the data changed, by code.
        merged_groups: The input's groups that each merged group of `--groups` holds.
    """

    format_version: int = FORMAT_VERSION
    study: str
    groups: tuple[str, ...]
    provenance: Provenance
    repairs: Mapping[str, int] = {}
    appearance: Appearance = field(default_factory=Appearance)
    merged_groups: Mapping[str, tuple[str, ...]] = {}


class AccuracyRow(Struct, frozen=True):
    """A named accuracy: one row of a table or of a figure.

    Attributes:
        interval: None, like `p_value`, if the accuracy is not a valid estimate.
        accounts: The number of test accounts.
        difference: This accuracy minus that of a reference, paired by account.
    """

    name: str
    accuracy: float
    interval: tuple[float, float] | None
    p_value: float | None
    accounts: int
    difference: Difference | None = None

    @classmethod
    def from_predictions(
        cls,
        name: str,
        predictions: OutOfFoldPredictions,
        reference: OutOfFoldPredictions | None = None,
    ) -> Self:
        """Estimates the accuracy of `predictions`, and its difference from `reference`."""
        estimate = estimate_balanced_accuracy(predictions)
        return cls(
            name,
            estimate.accuracy,
            estimate.interval,
            estimate.p_value,
            sum(estimate.account_counts),
            None if reference is None else compute_paired_difference(predictions, reference),
        )

    @property
    def difference_sign(self) -> int:
        """1 or -1 if the accuracy is significantly above or below its reference, else 0."""
        if self.difference is None or self.difference.p_value >= SIGNIFICANCE_LEVEL:
            return 0
        return 1 if self.difference.value > 0 else -1

    def exceeds_chance(self, test_count: int = 1) -> bool:
        """Returns whether `p_value` is significant, Bonferroni-corrected for `test_count`."""
        return self.p_value is not None and self.p_value * test_count < SIGNIFICANCE_LEVEL

    def reaches_half_margin(self, reference: AccuracyRow) -> bool:
        """Returns whether the accuracy is at least half as far above chance as `reference`."""
        return self.accuracy - 0.5 >= (reference.accuracy - 0.5) / 2


class Term(Struct, frozen=True):
    """A term that `group` uses more. Pairs are in the order of the groups.

    Attributes:
        log_odds: Positive if the second group uses the term more, as is `z`.
        share: The term's mean share of a person's terms.
        accounts: The number of people who use it.
        interval: 95%, for `log_odds`. None in files of release 0.1.0.
    """

    text: str
    group: str
    log_odds: float
    z: float
    q_value: float
    share: tuple[float, float]
    accounts: tuple[int, int]
    interval: tuple[float, float] | None = None


class TermTable(Struct, frozen=True):
    """All tested terms, by descending |z|, with numbers rounded to four significant digits.

    Attributes:
        lines: CSV, with a header. Unlike JSON numbers, it is quick to write and read for 200,000
            terms. The columns are `term`, `log_odds`, `conf_low`, `conf_high`, `z` and `q_value`,
            and for the labels 0 and 1 `per_million_LABEL` and `people_LABEL`.
    """

    lines: tuple[str, ...]

    @classmethod
    def from_frame(cls, frame: pl.DataFrame) -> Self:
        rounded = frame.with_columns(pl.col(pl.Float64).round_sig_figs(4))
        # Polars leaves stray digits in very small numbers.
        q_values = map("{:.4g}".format, frame["q_value"].clip(MIN_P_VALUE))
        rounded = rounded.with_columns(q_value=pl.Series(q_values))
        return cls(tuple(rounded.write_csv().splitlines()))

    def to_frame(self) -> pl.DataFrame:
        types = {"term": pl.String(), "people_0": pl.Int64(), "people_1": pl.Int64()}
        schema = {name: types.get(name, pl.Float64()) for name in self.lines[0].split(",")}
        return pl.read_csv("\n".join(self.lines).encode(), schema=schema)

    def __len__(self) -> int:
        return len(self.lines) - 1

    def __repr__(self) -> str:
        return f"TermTable({len(self):,} terms)"
