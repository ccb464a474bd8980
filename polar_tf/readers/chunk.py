"""The batch of rows that every reader yields, and conversions of its columns to text."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from polar_tf.errors import InputError

LINE = "#line"
CHUNK_ROWS = 100_000
HEADER_SEARCH_ROWS = 50
_MERGED_ROWS, _MERGED_BYTES = 50_000, 32 * 2**20

_SURROGATE = re.compile("[\ud800-\udfff]")

HeaderTest = Callable[[str], bool]
ParseErrors = list[tuple[int, str]]  # line numbers and causes


@dataclass
class Chunk:
    """Rows with their line numbers in the column `LINE`, and the lines that did not parse."""

    rows: pl.DataFrame
    errors: ParseErrors = field(default_factory=list)


def build_chunk(columns: dict[str, pl.Series], lines: Any, errors: ParseErrors) -> Chunk:
    escaped = {escape_header(header): column for header, column in columns.items()}
    return Chunk(pl.DataFrame({**escaped, LINE: pl.Series(lines, dtype=pl.Int64)}), errors)


def merge_chunks(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Concatenates small chunks, whose columns may differ: each later step has a cost per chunk."""
    remaining = iter(chunks)
    for first in remaining:
        frames, errors, row_count, byte_count = [], [], 0, 0.0
        for chunk in itertools.chain([first], remaining):
            frames.append(chunk.rows)
            errors += chunk.errors
            row_count += chunk.rows.height
            byte_count += chunk.rows.estimated_size()
            if row_count + len(errors) >= _MERGED_ROWS or byte_count >= _MERGED_BYTES:
                break
        yield Chunk(pl.concat(frames, how="diagonal_relaxed", rechunk=True), errors)


def get_headers(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if name != LINE]


def find_header_row(rows: Iterable[Sequence[str]], is_known: HeaderTest) -> tuple[int, int]:
    """Returns the index of the first row with the most known headers, and their count."""
    counts = [sum(is_known(cell) for cell in set(row) if len(cell) < 100) for row in rows]
    max_count = max(counts, default=0)
    return counts.index(max_count) if max_count else 0, max_count


def escape_header(header: str) -> str:
    """Appends a space to a header that Polars would take for a selector, or that is internal."""
    return f"{header} " if re.fullmatch(r"(?s)\*|\^.*\$|#line|#text", header) else header


def deduplicate_headers(cells: Sequence[str]) -> list[str]:
    """Returns distinct headers. A repeated one gains a space, so that it is still recognized."""
    headers: list[str] = []
    for number, cell in enumerate(cells, 1):
        header = escape_header(cell.strip() or f"column {number}")
        while header in headers:
            header += " "
        headers.append(header)
    return headers


def to_text(column: pl.Series) -> pl.Series:
    """Casts any column to text, with null for a blank. A list has one item per line."""
    if isinstance(column.dtype, pl.List | pl.Array):
        column = build_text_column(column.to_list()).alias(column.name)
    elif column.dtype.is_float():
        column = column.fill_nan(None)
    try:
        column = column if column.dtype == pl.String else column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(f"The column {column.name} holds {column.dtype}, not text.") from None
    # A blank starts with a control character, a space, or white space that is not ASCII.
    indices = ((column < "!") | (column >= "\x85")).arg_true()
    blanks = indices.filter(column.gather(indices).str.strip_chars_start() == "")
    return column.clone().scatter(blanks, None) if len(blanks) else column


def set_null(column: pl.Series, mask: pl.Series) -> pl.Series:
    return column.set(mask, None) if mask.any() else column  # type: ignore[arg-type]


def build_text_column(values: Sequence[Any]) -> pl.Series:
    """Converts Python values to a column of text."""
    types = set(map(type, values)) - {type(None)}
    with contextlib.suppress(UnicodeError, OverflowError, TypeError):
        if types <= {str} or types == {int}:
            return pl.Series(values, dtype=pl.Int64 if int in types else pl.String).cast(pl.String)
    return pl.Series([x if x is None else format_value(x) for x in values], dtype=pl.String)


def format_value(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if not isinstance(value, list | tuple):
        return replace_surrogates(str(value))
    # Telegram splits a formatted text into strings and entities, such as {"type": "bold", ...}.
    if any(isinstance(x, dict) and x.keys() >= {"type", "text"} for x in value):
        return "".join(format_value(x.get("text", "") if type(x) is dict else x) for x in value)
    return "\n".join(format_value(item) for item in value if item is not None)


def replace_surrogates(text: str) -> str:
    """Replaces half an emoji, as platforms leave when they truncate, which UTF-8 cannot store."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
