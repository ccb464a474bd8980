"""Reads ids as text, and refuses those that lost digits as floating-point numbers."""

from decimal import Decimal

import polars as pl

from polar_tf.errors import InputError
from polar_tf.readers.chunk import LINE, set_null, to_text

# How R, pandas, databases and spreadsheets write an empty cell.
_MISSING = r"NA N/A n/a #N/A <NA> NaN nan NaT null NULL None \N {} []".split()  # noqa: SIM905
# Reddit has ids such as 3e12, so an exponent counts only with a point or a sign.
_SCIENTIFIC = r"^(?:\d[.,]\d+[eE]\+?\d+|\d[eE]\+\d+|\d{16,}\.0+)$"
RTWEET_ID = r"^x(\d{4,})$"  # rtweet's write_as_csv adds the x
_SAMPLE_SIZE = 300
_MIN_EVIDENCE_BITS = 20


def to_values(column: pl.Series) -> pl.Series:
    """Casts a column to trimmed text, with null for every spelling of an empty cell."""
    text = to_text(column).str.strip_chars()
    return set_null(text, text.is_in(_MISSING))


def read_ids(rows: pl.DataFrame, header: str, table_name: str) -> pl.Series:
    column = rows[header]
    ids = to_text(column)
    is_integer = ids.cast(pl.UInt64, strict=False).null_count() == ids.null_count()
    ids = ids if is_integer else to_values(ids)
    if header in ("user_id", "status_id") and not is_integer and ids.str.contains(RTWEET_ID).all():
        ids = ids.str.slice(1)
    may_be_float = not is_integer and ids.str.contains(r"^\d+[.,eE]").any()
    if column.dtype.is_float():
        is_rounded = column.fill_nan(None).abs() >= (2**24 if column.dtype == pl.Float32 else 1e15)
    elif _lacks_low_digits(ids):
        is_rounded = ids.str.len_bytes() >= 17
    else:
        is_rounded = ids.str.contains(_SCIENTIFIC) if may_be_float else pl.Series([False])
    for index in is_rounded.arg_true():
        raise InputError(
            f"{table_name}, line {rows[LINE][index]}: {header} is {ids[index]}, an id that was "
            "rounded as a number, so different ids may have become one. Export the table again "
            "with its ids as text."
        )
    return ids.str.replace(r"^(\d+)\.0+$", "$1") if may_be_float else ids


def _lacks_low_digits(ids: pl.Series) -> bool:
    """Tests whether a sample of the long ids passed through a spreadsheet or a double."""
    sample = ids.gather_every(len(ids) // _SAMPLE_SIZE + 1)
    numbers = [int(x) for x in sample.filter(sample.str.contains(r"^[1-9][0-9]{16,24}$")).unique()]
    # A spreadsheet keeps 15 digits. One real id in a thousand ends in such zeros.
    is_zeroed = [x % 10 ** (len(str(x)) - 15) == 0 for x in numbers if x >= 10**17]
    if sum(is_zeroed) > max(1, len(is_zeroed) / 2):
        return True
    evidence_bits = 0.0
    for number in numbers:
        if float(number) == number:
            # Many real tweet ids fit a double: their low 12 bits are a counter that is often 0.
            evidence_bits += number.bit_length() - 53 if number % 4096 else 0.2
        elif Decimal(repr(float(number))) == number:  # a double, as JavaScript prints it
            evidence_bits += 2
        else:
            return False
    return evidence_bits >= _MIN_EVIDENCE_BITS
