"""Parses any unambiguous spelling of a time to UTC. A time without a zone is taken to be UTC."""

import re
from datetime import UTC, datetime, timedelta, timezone

import dateutil.parser
import polars as pl

from polar_tf.errors import InputError
from polar_tf.readers.chunk import set_null
from polar_tf.readers.ids import to_values

TIME = pl.Datetime("us", "UTC")

# Day and month as numbers, in either order, before the year.
_NUMERIC_DATE = r"^(?:\p{L}+,? )?(\d{1,2})[./-] ?(\d{1,2})[./-] ?(\d{4}|\d{2})\b,?(.*)$"
_ISO_FORMATS = (
    # Polars parses a format of fixed width seven times as fast as the general ones.
    *(f"%Y-%m-%d %H:%M:%S{x}" for x in ("", "+00:00")),
    *(f"%Y-%m-%dT%H:%M:%S{x}" for x in ("Z", ".%3fZ", ".%3f", "+00:00", ".%6f+0000")),
    *("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f"),
    *("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M", "%Y-%m-%d", "%Y-%m-%d %I:%M:%S %p"),
    "%Y-%m-%d %I:%M %p",
)
# Not CST or IST, each of which names several zones in the tz database.
_ZONE_HOURS = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2},
    **{"EEST": 3, "MSK": 3, "WAT": 1, "CAT": 2, "SAST": 2, "EAT": 3, "PKT": 5, "WIB": 7, "HKT": 8},
    **{"SGT": 8, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"BRT": -3, "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
}
_SPREADSHEET_EPOCH_DAY = 25_569


class DateParser:
    """Parses the dates of one file, and remembers whether day or month comes first in it."""

    def __init__(self, name: str, order: str | None = None, *, infer_order: bool = True) -> None:
        self._name = name
        self._order = order
        self._is_order_given = order is not None
        self._infer_order = infer_order

    def parse(self, column: pl.Series, lines: pl.Series) -> tuple[pl.Series, pl.Series]:
        """Returns the times, and a mask of the values that are present but are no time."""
        if isinstance(column.dtype, pl.Datetime | pl.Date):
            return column.cast(TIME), pl.repeat(False, len(column), eager=True)
        text = to_values(column)
        times = _build_nulls(text)
        steps = (_parse_twitter, _parse_iso, _parse_numbers)
        is_numeric = text.head(1).str.contains(r"^\d+$").any()
        for step in (*steps[:: -1 if is_numeric else 1], None, _parse_each):
            indices = (times.is_null() & text.is_not_null()).arg_true()
            if indices.is_empty():
                break
            if step is None:
                reordered = self._move_year_first(text.gather(indices), lines.gather(indices))
                text, step = text.clone().scatter(indices, reordered), _parse_iso
            times = times.scatter(indices, step(text.gather(indices)))
        return times, times.is_null() & text.is_not_null()

    def _move_year_first(self, text: pl.Series, lines: pl.Series) -> pl.Series:
        groups = text.str.extract_groups(_NUMERIC_DATE)
        parts = groups.struct.rename_fields(["first", "second", "year", "rest"]).struct.unnest()
        first, second = parts["first"].cast(pl.Int8), parts["second"].cast(pl.Int8)
        if not self._is_order_given:
            evidence = {"day_first": first > 12, "month_first": second > 12}
            is_valid = (first <= 12) | (second <= 12)
            orders = {order for order, mask in evidence.items() if (mask & is_valid).any()}
            orders |= {self._order} if self._order else set()
            for index in (first != second).arg_true():
                if len(orders) == 1 and self._infer_order:
                    break
                raise InputError(
                    f"{self._name}, line {lines[index]}: the date {text[index]} is ambiguous, as "
                    "day and month cannot be told apart in this file. Say which comes first with "
                    "--date_order=day_first or --date_order=month_first."
                )
            self._order = min(orders, default=None)
        names = ("second", "first") if self._order == "day_first" else ("first", "second")
        year = pl.col("year").str.replace(r"^([0-6]\d)$", "20$1").str.replace(r"^(\d\d)$", "19$1")
        iso = pl.format("{}-{}-{}{}", year, *(pl.col(x).str.zfill(2) for x in names), "rest")
        return parts.select(pl.coalesce(iso, text)).to_series()


def _parse_format(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.to_datetime(pattern, time_unit="us", time_zone="UTC", strict=False, cache=False)


def _parse_twitter(text: pl.Series) -> pl.Series:
    if not text.head(20).str.contains("^[A-Z]").any():
        return _build_nulls(text)
    zone = "+0000" if text.str.contains("+0000", literal=True).all() else "%z"  # %z is slow
    return _parse_format(text.str.slice(4), f"%b %d %H:%M:%S {zone} %Y")


def _parse_iso(text: pl.Series) -> pl.Series:
    times = _build_nulls(text)
    text = text.str.replace(r"^(\d{4})/(\d\d)/", "$1-$2-") if "/" in text[0] else text
    if text.head(20).str.contains(r":\d\d:\d\d [A-Z]{3,4}$").any():
        hours = text.str.extract(r" ([A-Z]+)$").replace_strict(_ZONE_HOURS, default=None)
        local_times = _parse_format(text.str.replace(" [A-Z]+$", ""), _ISO_FORMATS[0])
        times = local_times - (hours.cast(pl.Int64) * 3600 * 10**6).cast(pl.Duration("us"))
    # %Y would also take the 01 of 01-02-03.
    text = set_null(text, ~text.str.contains(r"^[0-9]{4}-"))
    sample = text.drop_nulls().head(20)
    for pattern in _ISO_FORMATS:
        # Failing on a whole column is slow, so a sample of the unparsed values tries the format.
        if len(sample) and _parse_format(sample, pattern).count():
            times = times.fill_null(_parse_format(text, pattern))
            text = set_null(text, times.is_not_null())
            sample = text.drop_nulls().head(20)
    return times


def _parse_numbers(text: pl.Series) -> pl.Series:
    """Parses Unix time in seconds or smaller units, or a spreadsheet's count of days."""
    number = pl.first()
    microseconds = pl.coalesce(
        *(
            pl.when(number.is_between(1e9 * unit, 4e9 * unit)).then(number * (1e6 / unit))
            for unit in (1, 1e3, 1e6, 1e9)
        ),
        pl.when(number.is_between(1e8, 1e9)).then(number * 1e6),
        pl.when(number.is_between(20_000, 70_000)).then(
            ((number - _SPREADSHEET_EPOCH_DAY) * 86_400).round() * 1e6
        ),
    )
    numbers = text.cast(pl.Float64, strict=False).to_frame()
    return numbers.select(microseconds.round().cast(pl.Int64).cast(TIME)).to_series()


def _parse_each(text: pl.Series) -> pl.Series:
    times = {value: _parse_free_form(value) for value in text.unique()}
    return pl.Series([times[value] for value in text], dtype=TIME)


def _parse_free_form(text: str) -> datetime | None:
    # Without a four-digit year or a month's name, dateutil would guess which number is which.
    if len(text) > 100 or not re.search(r"^\d{4}(?:\D|\d{4})|[A-Za-z]{3}", text):
        return None
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)  # dateutil reads GMT+2 as UTC-2
    try:
        # It fills in missing parts from the default, so two defaults show whether any is missing.
        first, second = (
            dateutil.parser.parse(text, default=datetime(2000 + n, n, n), tzinfos=_get_timezone)
            for n in (1, 3)
        )
        return first.astimezone(UTC) if first == second else None
    except ValueError, OverflowError, KeyError:
        return None


def _get_timezone(name: str | None, seconds: int | None) -> timezone:
    seconds = 3600 * _ZONE_HOURS[name or "UTC"] if seconds is None else seconds
    return timezone(timedelta(seconds=seconds))


def _build_nulls(text: pl.Series) -> pl.Series:
    return pl.Series(dtype=TIME).clear(len(text))
