"""Partitions of posts by date: periods, and the windows around an event."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from polar_tf.errors import InputError
from polar_tf.study_options.trend import Duration

# The share of a period or window that the posts must span for it to count as complete.
MIN_COVERAGE = 0.75
_POLARS_UNITS = {"hour": "h", "day": "d", "week": "w", "month": "mo", "quarter": "q", "year": "y"}
_CALENDAR_FORMATS = {"year": "%Y", "quarter": "%Y-Q%q", "month": "%Y-%m", "week": "%G-W%V"}


class TimeRange(NamedTuple):
    """The UTC times from `start` up to `end`."""

    start: datetime
    end: datetime

    @classmethod
    def from_posts(cls, posts: pl.DataFrame) -> Self:
        """Returns the times of the first and the last post."""
        dates = pl.col("created_at")
        first, last = posts.select(first=dates.min(), last=dates.max()).row(0)
        if first is None:
            raise InputError("A trend needs dates, but no post has a created_at. See --columns.")
        return cls(first, last)

    def __str__(self) -> str:
        return f"{format_time(self.start)} to {format_time(self.end)}"

    def compute_coverage(self, other: TimeRange) -> float:
        """Returns the share of this range that lies within `other`."""
        overlap = min(self.end, other.end) - max(self.start, other.start)
        return max(overlap / (self.end - self.start), 0)

    def validate_split(self, flag: str, split_time: datetime) -> None:
        """Raises InputError unless posts of this range lie on both sides of `split_time`."""
        if not self.start < split_time <= self.end:
            raise InputError(
                f"--{flag} names {format_time(split_time)}, but the posts are from "
                f"{self.start.date()} to {self.end.date()}. Choose a date with posts on both sides."
            )


@dataclass(frozen=True)
class PeriodPartition:
    """Consecutive periods.

    Attributes:
        span: What a period is called: a calendar unit, "period" or "window".
    """

    span: str
    names: list[str]
    ranges: list[TimeRange]
    unassigned_reason: str = "no_date"
    kind = "period"

    @classmethod
    def from_calendar(cls, post_range: TimeRange, span: str) -> Self:
        """Returns every calendar period from that of the first post to that of the last."""
        interval = f"1{_POLARS_UNITS[span]}"
        first, last = pl.Series(post_range).dt.truncate(interval)
        starts = pl.datetime_range(first, last, interval, eager=True)
        ranges = list(map(TimeRange, starts, starts.dt.offset_by(interval), strict=True))
        return cls(span, starts.dt.strftime(_CALENDAR_FORMATS[span]).to_list(), ranges)

    @classmethod
    def from_breaks(cls, post_range: TimeRange, breaks: Sequence[datetime]) -> Self:
        """Returns the periods between the sorted `breaks`, and one before and one after them."""
        for break_time in breaks:
            post_range.validate_split("breaks", break_time)
        # The outer edges are published, so they are whole months and not the time of a post.
        months = cls.from_calendar(post_range, "month").ranges
        ranges = _list_ranges([months[0].start, *breaks, months[-1].end])
        first, last = format_time(breaks[0]), format_time(breaks[-1])
        return cls("period", [f"before {first}", *map(str, ranges[1:-1]), f"from {last}"], ranges)

    @classmethod
    def from_windows(cls, event: datetime, window: Duration, count: int) -> Self:
        """Returns `count` consecutive windows on each side of `event`."""
        unit = _POLARS_UNITS[window.unit]
        offsets = [f"{index * window.unit_count}{unit}" for index in range(-count, count + 1)]
        edges = pl.Series([event] * len(offsets)).dt.offset_by(pl.Series(offsets))
        ranges = _list_ranges(edges.to_list())
        return cls("window", list(map(str, ranges)), ranges, "not_in_any_window")

    def assign_strata(self, posts: pl.DataFrame) -> list[np.ndarray]:
        edges = pl.Series([self.ranges[0].start, *(x.end for x in self.ranges)]).dt.epoch()
        times = posts["created_at"].dt.epoch().fill_null(edges[-1])
        indices = np.searchsorted(edges, times, side="right")
        rows = np.argsort(indices, kind="stable")
        return np.split(rows, np.searchsorted(indices[rows], np.arange(len(edges)), "right"))[1:-1]

    def list_partial_periods(self, post_range: TimeRange) -> list[str]:
        """Returns the names of the periods of fixed length that the posts span only in part."""
        periods = zip(self.names, self.ranges, strict=True) if self.span != "period" else ()
        return [name for name, x in periods if x.compute_coverage(post_range) < MIN_COVERAGE]


@dataclass(frozen=True)
class EventPartition:
    """The windows before and after several dates: date i has the strata 2i and 2i + 1.

    An account has equally many posts on both sides of a date, in random order. With consecutive
    posts, an example would span less time when the volume rises, and so be less varied.

    Attributes:
        windows: The range of each stratum. The first date is the event.
    """

    windows: list[TimeRange]
    seed: int
    kind = "window"
    unassigned_reason = "no_counterpart_in_the_other_window"

    @classmethod
    def from_windows(cls, periods: PeriodPartition, post_range: TimeRange, seed: int) -> Self:
        """Takes the middle of `periods` as the event, and other edges as placebo dates.

        No window of a placebo date contains the event, and the posts must span both.
        """
        pairs = list(pairwise(periods.ranges))
        event = pairs.pop(len(pairs) // 2)
        placebos = [
            pair
            for pair in pairs
            if min(window.compute_coverage(post_range) for window in pair) >= MIN_COVERAGE
        ]
        return cls([window for pair in (event, *placebos) for window in pair], seed)

    @property
    def names(self) -> list[str]:
        return list(map(str, self.windows))

    @property
    def dates(self) -> list[datetime]:
        return [window.start for window in self.windows[1::2]]

    def assign_strata(self, posts: pl.DataFrame) -> list[np.ndarray]:
        order = np.random.default_rng(self.seed).permutation(posts.height)
        table = posts.select(pl.col("account_id").rle_id(), "created_at").with_row_index()[order]
        cell, strata = ("account_id", "is_after"), []
        for before, after in zip(self.windows[::2], self.windows[1::2], strict=True):
            dates = pl.col("created_at")
            rows = table.filter(dates.is_between(before.start, after.end, closed="left"))
            rows = rows.with_columns(is_after=dates >= after.start)
            quota = pl.min_horizontal(pl.col("is_after").sum(), (~pl.col("is_after")).sum())
            rows = rows.filter(pl.int_range(pl.len()).over(cell) < quota.over("account_id"))
            strata += [rows.filter(is_after=side)["index"].to_numpy() for side in (False, True)]
        return strata


def format_time(value: datetime) -> str:
    """Returns the ISO date, with the time unless it is midnight."""
    if value.time() == time():
        return value.date().isoformat()
    precision = "auto" if value.second or value.microsecond else "minutes"
    return value.replace(tzinfo=None).isoformat(" ", precision)


def _list_ranges(edges: Sequence[datetime]) -> list[TimeRange]:
    return [TimeRange(*pair) for pair in pairwise(edges)]
