"""Partitions by date, and the options that define them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from polar_tf.errors import InputError
from polar_tf.studies.periods import EventPartition, PeriodPartition, TimeRange
from polar_tf.study_options.trend import Duration, TrendOptions


def make_time(*fields):
    return datetime(*fields, tzinfo=UTC)


def assign_times(partition, *times):
    posts = pl.DataFrame({"created_at": times})
    return [rows.tolist() for rows in partition.assign_strata(posts)]


@pytest.mark.parametrize(
    ("span", "start", "names"),
    [
        ("year", (2021, 1, 1), ["2020", "2021"]),
        ("quarter", (2021, 1, 1), ["2020-Q4", "2021-Q1"]),
        ("month", (2021, 1, 1), ["2020-12", "2021-01"]),
        ("week", (2021, 1, 4), ["2020-W53", "2021-W01"]),
    ],
)
def test_calendar_period_includes_its_start_and_excludes_its_end(span, start, names):
    last = make_time(*start)
    first = last - timedelta(microseconds=1)
    partition = PeriodPartition.from_calendar(TimeRange(first, last), span)
    assert partition.names == names
    assert assign_times(partition, last, None, first) == [[2], [0]]


def test_breaks_are_sorted_and_converted_to_utc():
    breaks = TrendOptions(breaks="2020-06-01T02:30+02:00,2020-03-11").get_break_times()
    first, last = make_time(2020, 1, 15), make_time(2020, 12, 31, 23)
    partition = PeriodPartition.from_breaks(TimeRange(first, last), breaks)
    assert partition.names == [
        "before 2020-03-11",
        "2020-03-11 to 2020-06-01 00:30",
        "from 2020-06-01 00:30",
    ]
    assert assign_times(partition, first, *breaks, last) == [[0], [1], [2, 3]]


def test_windows_count_months_from_the_event():
    partition = PeriodPartition.from_windows(make_time(2020, 3, 31), Duration(1, "month"), 2)
    assert partition.names[:2] == ["2020-01-31 to 2020-02-29", "2020-02-29 to 2020-03-31"]
    assert assign_times(partition, make_time(2020, 1, 30), make_time(2020, 5, 31)) == [[]] * 4


def test_placebo_date_needs_posts_across_both_windows():
    windows = PeriodPartition.from_windows(make_time(2020, 1, 1), Duration(1, "year"), 3)
    post_range = TimeRange(make_time(2017, 2, 1), make_time(2021, 6, 1))
    partition = EventPartition.from_windows(windows, post_range, 0)
    assert [date.year for date in partition.dates] == [2020, 2018, 2019]


def test_event_windows_have_equally_many_posts_of_each_account_in_random_order():
    event = make_time(2020, 1, 1)
    days = {"a": [*range(-20, 0), *np.arange(0, 20, 1 / 3)], "b": range(9), "c": [-30, -2, -1, 0]}
    posts = pl.DataFrame(
        [(name, event + timedelta(float(day))) for name in days for day in days[name]],
        ["account_id", "created_at"],
        orient="row",
    )
    windows = PeriodPartition.from_windows(event, Duration(20, "day"), 1).ranges
    before, after = (posts[rows] for rows in EventPartition(windows, 0).assign_strata(posts))
    assert sorted(before["account_id"]) == sorted(after["account_id"]) == ["a"] * 20 + ["c"]
    assert before["created_at"].max() < event <= after["created_at"].min()
    dates = after.filter(account_id="a")["created_at"]
    assert not dates.is_sorted()
    assert dates.max() > event + timedelta(15)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("6m", "6 months"), ("6mo", "6 months"), ("1y", "1 year"), ("12 Hours", "12 hours")],
)
def test_window_is_parsed(text, expected):
    assert str(TrendOptions(event="2020-03-11", window=text).get_window()) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ({"event": "2020-03-11", "window": text}, "--window must be")
            for text in ("", "6", "0d", "-1w", "1.5y", "30min", "51y")
        ),
        ({"window": "6m"}, "needs --event"),
        ({"event": "11.3.2020"}, "--event must be a date"),
        ({"breaks": "2020-03-11,soon"}, "--breaks must be a date"),
        ({"breaks": "2020-03-11,2020-03-11T00:00"}, "twice"),
        ({"breaks": "2020-03-11", "period": "year"}, "Use one of them"),
    ],
)
def test_invalid_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        TrendOptions(**options)
