from datetime import UTC, date, datetime

import polars as pl
import pytest

from polar_tf.readers.dates import DateParser

NOON = datetime(2021, 3, 14, 12, 30, tzinfo=UTC)
SPELLINGS = [
    "2021-03-14T12:30:00.000Z",
    "2021-03-14 18:00:00+05:30",
    "2021-03-14T07:30:00-0500",
    "2021-03-14 12:30",
    "2021-03-14 12:30:00 UTC",
    "2021-03-14 08:30:00 EDT",
    "2021/03/14 12:30",
    "Sun Mar 14 12:30:00 +0000 2021",
    "Sun, 14 Mar 2021 13:30:00 +0100",
    "Sun Mar 14 2021 14:30:00 GMT+0200",
    "March 14, 2021 12:30 PM",
    "14-Mar-21 12:30",
    "14.03.2021 12:30:00",
    "3/14/21 12:30 PM",
    "20210314123000",
    "1615725000",
    "1615725000.0",
    "1615725000000",
    "44269.5208333333",
]


def parse_times(values, parser=None):
    column = pl.Series(values)
    times, bad = (parser or DateParser("a")).parse(column, pl.Series(range(len(column))))
    return ["bad" if is_invalid else time for time, is_invalid in zip(times, bad, strict=True)]


@pytest.mark.parametrize("text", SPELLINGS)
def test_parse_accepts_unambiguous_spelling(text):
    assert parse_times([text]) == [NOON]


def test_parse_converts_typed_columns_to_utc():
    assert parse_times(pl.Series([NOON]).dt.convert_time_zone("Asia/Tokyo")) == [NOON]
    assert parse_times([date(2021, 3, 14)]) == [datetime(2021, 3, 14, tzinfo=UTC)]
    assert parse_times([1615725000]) == [NOON]


def test_parse_rejects_incomplete_dates():
    vague = [
        "March 14",
        "2021",
        "12:30",
        "2021-03-14 12:30 CST",
        "2021-02-30",
        "soon",
        "7",
        "Mar 2021",
    ]
    assert parse_times([*vague, "", "NA"]) == ["bad"] * len(vague) + [None, None]


def test_parser_remembers_inferred_date_order():
    parser = DateParser("a")
    assert [time.month for time in parse_times(["01/02/2021", "13/02/2021"], parser)] == [2, 2]
    assert parse_times(["03/04/2021"], parser)[0].month == 4


def test_date_and_time_columns_are_joined(read):
    assert read("user,date,time,text\n1,2021-03-14,12:30:00,a\n")["created_at"] == [NOON]


def test_invalid_date_is_reported_with_its_line(read):
    result = read('user,date,text\n1,2021-03-14,"a\nb"\n1,soon,c\n')
    assert result.dropped == {"broken": 1}
    assert result.errors[0].endswith("line 4: 'soon' is not a date")
