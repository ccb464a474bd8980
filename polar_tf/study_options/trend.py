"""Options for measuring polarization over time."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from polar_tf.config.inputs import parse_time
from polar_tf.config.options import option
from polar_tf.errors import InputError
from polar_tf.study_options.samples import SampleOptions

DEFAULT_WINDOW = "6m"
# A bound on the default. With longer examples the accuracy is often too near 100% to rise.
MAX_EVENT_POSTS_PER_EXAMPLE = 5
_UNITS = {"h": "hour", "d": "day", "w": "week", "m": "month", "y": "year"}
_UNITS_PER_YEAR = {"hour": 8760, "day": 365, "week": 52, "month": 12, "year": 1}
_MAX_WINDOW_YEARS = 50


class Duration(NamedTuple):
    """A number of calendar units: "hour", "day", "week", "month", "quarter" or "year"."""

    unit_count: int
    unit: str

    @classmethod
    def parse_window(cls, text: str) -> Self:
        match = re.fullmatch(r"([1-9][0-9]{0,5}) ?([a-z]+)", text.strip().lower())
        suffix = match[2] if match else ""
        unit = _UNITS.get(suffix) or {"mo": "month"}.get(suffix) or suffix.removesuffix("s")
        if not match or int(match[1]) > _MAX_WINDOW_YEARS * _UNITS_PER_YEAR.get(unit, 0):
            raise InputError(
                "--window must be a whole number of hours, days, weeks, months or years, as 12h, "
                f"30d, 4w, 6m or 1y, and at most {_MAX_WINDOW_YEARS} years, but is {text!r}."
            )
        return cls(int(match[1]), unit)

    def __str__(self) -> str:
        return f"{self.unit_count} {self.unit}{'s' * (self.unit_count != 1)}"


@dataclass(frozen=True, kw_only=True)
class TrendOptions(SampleOptions):
    period: str | None = option(
        None,
        "The calendar span, in UTC; a week starts on Monday. Default: year, or with --event its "
        "windows.",
        choices=("year", "quarter", "month", "week"),
    )
    breaks: tuple[str, ...] = option(
        (), "UTC dates or times at which a new period starts, instead of --period."
    )
    panel: bool = option(False, "Uses only accounts that are active in every measured period.")
    event: str | None = option(
        None, "Compares the same accounts before and from this UTC date or time, as 2020-03-11."
    )
    window: str | None = option(
        None,
        "The span on each side of --event, as 12h, 30d, 4w, 6m (months) or 1y. "
        f"Default: {DEFAULT_WINDOW}.",
    )
    placebo_dates: int = option(
        2,
        "Repeats the comparison of --event at up to this many dates on each side of it, one "
        "window apart.",
        minimum=0,
        maximum=20,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period and self.breaks:
            raise InputError("--period and --breaks both define the periods. Use one of them.")
        if self.window is not None and self.event is None:
            raise InputError(f"--window={self.window} needs --event, the date in its middle.")
        if len(set(times := self.get_break_times())) < len(times):
            raise InputError(f"--breaks names a date twice: {','.join(self.breaks)}.")
        self.get_event_time()
        self.get_window()

    def get_break_times(self) -> list[datetime]:
        return sorted(parse_time("breaks", text) for text in self.breaks)

    def get_event_time(self) -> datetime | None:
        return None if self.event is None else parse_time("event", self.event)

    def get_window(self) -> Duration:
        return Duration.parse_window(DEFAULT_WINDOW if self.window is None else self.window)
