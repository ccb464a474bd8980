"""The result of a trend."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import force_setattr

from polar_tf.results.base import SIGNIFICANCE_LEVEL, AccuracyRow
from polar_tf.results.samples import SampleEstimate, SampleResult
from polar_tf.statistics.comparison import Change, Difference


class Period(SampleEstimate, frozen=True):
    """The estimates of one period.

    Attributes:
        period: Its name, such as 2020, 2020-Q1, 2020-01, 2020-W05 or "from 2020-03-11".
        start, end: ISO dates or times in UTC; `end` is excluded. None in files of release 0.1.0.
    """

    period: str
    start: str | None = None
    end: str | None = None

    @property
    def row(self) -> AccuracyRow | None:
        return self.to_row(self.period)


class EventWindow(SampleEstimate, frozen=True):
    """The estimates on one side of a date. `available` counts people with posts on both sides."""

    dates: str


class Shift(Struct, frozen=True, kw_only=True):
    """The accuracy after a date minus that before it, on the same accounts.

    Attributes:
        interval: 95%.
        p_value: Two-sided, against a difference of 0.
    """

    date: str
    difference: float
    interval: tuple[float, float]
    p_value: float
    before: EventWindow
    after: EventWindow

    @property
    def rows(self) -> list[AccuracyRow]:
        rows = self.before.to_row("before"), self.after.to_row("after")
        return [row for row in rows if row]

    def to_difference(self) -> Difference:
        return Difference(self.difference, self.interval, self.p_value)


class Event(Shift, frozen=True, kw_only=True):
    """The shift at an event, and the sizes of its samples, which the placebo dates share.

    Attributes:
        window: The span on each side, such as "6 months".
        active_accounts: By group, the accounts with a post on either side.
        missing_placebos: By date, why a placebo date that the posts span was not measured.
    """

    window: str
    posts_per_example: int
    min_tokens: int
    accounts_per_group: int
    examples_per_account: int
    active_accounts: Mapping[str, int]
    placebos: tuple[Shift, ...] = ()
    missing_placebos: Mapping[str, str] = {}

    @property
    def windows_by_name(self) -> dict[str, EventWindow]:
        return {"before the event": self.before, "after the event": self.after}


class Trend(SampleResult, frozen=True, kw_only=True):
    """The accuracy in each period, from samples of equal size.

    Attributes:
        verdict: Derived from `change`: "rise", "fall", "uneven" (the periods differ, with no
            significant slope) or "none".
        period: The span of a period, which is also the time unit of the slope: a calendar unit,
            "period" with --breaks, or "window" for the windows of an event.
    """

    study: str = "trend"
    verdict: str = "none"
    periods: tuple[Period, ...]
    change: Change
    period: str
    panel: bool
    event: Event | None = None

    def __post_init__(self) -> None:
        if self.change.slope.p_value < SIGNIFICANCE_LEVEL:
            verdict = "rise" if self.change.slope.value > 0 else "fall"
        else:
            verdict = "uneven" if self.change.p_any < SIGNIFICANCE_LEVEL else "none"
        force_setattr(self, "verdict", verdict)

    @property
    def rows(self) -> list[AccuracyRow]:
        """The rows of the measured periods."""
        return [period.row for period in self.periods if period.row]

    @property
    def estimates_by_name(self) -> dict[str, SampleEstimate]:
        """The periods, then the two windows of the event."""
        periods = {period.period: period for period in self.periods}
        return {**periods, **(self.event.windows_by_name if self.event else {})}
