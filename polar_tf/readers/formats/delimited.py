"""CSV, TSV and the like.

Arrow parses a block that is well formed throughout. Any other block goes through the `csv` module
a row at a time, so that a broken line costs only itself.
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv

from polar_tf.readers import limits, streams
from polar_tf.readers.chunk import (
    HEADER_SEARCH_ROWS,
    LINE,
    Chunk,
    HeaderTest,
    build_chunk,
    deduplicate_headers,
    find_header_row,
)
from polar_tf.readers.formats.arrow import convert_arrow_table

_SEPARATORS = ",\t;|"
_MIN_ARROW_BYTES = 4096  # below it, Arrow takes longer to start than `csv` to finish
# Hides a bare carriage return from the csv module. Decoding never yields this code point.
_HIDDEN_CR = "\ud800"

csv.field_size_limit(limits.MAX_RECORD_BYTES)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    has_spaces: bool  # a space follows each separator
    names: list[str]


def read_delimited(blocks: Iterator[bytes], is_known: HeaderTest) -> Iterator[Chunk]:
    """Parses blocks of whole lines. If no header is known, the first row is data."""
    head = next(blocks, b"")
    first_lines = head.split(b"\n", HEADER_SEARCH_ROWS)[:-1]
    dialect, skipped_count = _detect_dialect(
        [line[:100_000].decode(errors="replace") for line in first_lines], is_known
    )
    # Where lines end in CRLF, so do those inside a text.
    ends_in_crlf = bool(first_lines) and first_lines[0].endswith(b"\r")
    line, rest = skipped_count + 1, b""
    block: bytes | None = head.split(b"\n", skipped_count)[-1]
    while block is not None:
        next_block = next(blocks, None)
        block = rest + (block.replace(b"\r\n", b"\n") if ends_in_crlf else block)
        block, rest = (block, b"") if next_block is None else _split_open_row(block)
        chunk = _parse_with_arrow(block, line, dialect) if len(block) > _MIN_ARROW_BYTES else None
        if chunk is None:
            chunk, unfinished = _parse_rows(block, line, dialect, is_last=next_block is None)
            block, rest = block[: len(block) - len(unfinished)], unfinished + rest
        yield chunk
        line, block = line + _count_byte(block, b"\n"), next_block


def _detect_dialect(lines: list[str], is_known: HeaderTest) -> tuple[_Dialect, int]:
    """Returns the dialect that gives the most known headers, and the line count before the data."""
    lines = [line.replace("\r", "") for line in lines] or [""]
    candidates = []
    for separator in [x for x in _SEPARATORS if any(x in line for line in lines)] or ",":
        rows = [next(csv.reader([x], delimiter=separator, skipinitialspace=True)) for x in lines]
        index, score = find_header_row(rows, is_known)
        index = index if score else next((i for i, row in enumerate(rows) if row), 0)
        candidates.append((score, len(rows[index]), separator, index, rows[index]))
    score, _, separator, index, header = max(candidates, key=lambda candidate: candidate[:2])
    has_spaces = all(
        line.count(f"{separator} ") >= len(header) - 1 > 0 for line in lines[index:][:2]
    )
    names = deduplicate_headers(header if score else [""] * max(len(header), 1))
    return _Dialect(separator, has_spaces, names), index + 1 if score else 0


def _count_byte(block: bytes, byte: bytes) -> int:
    """Counts several times as fast as `bytes.count`, and without the GIL."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(byte)))


def _split_open_row(block: bytes) -> tuple[bytes, bytes]:
    """Holds back a last row whose quotes are still open, so that the rest can go to Arrow."""
    end, quotes = len(block), _count_byte(block, b'"')
    for _ in range(100):
        if quotes % 2 == 0:
            return block[:end], block[end:]
        start = block.rfind(b"\n", 0, end - 1) + 1
        end, quotes = start, quotes - block.count(b'"', start, end)
    return block, b""


def _parse_with_arrow(block: bytes, line: int, dialect: _Dialect) -> Chunk | None:
    # Arrow would join a line that is truncated inside quotes to the next, and end a row at a CR.
    separator = re.escape(dialect.separator)
    cell = rf'(?:"(?:[^"]|"")*"|[^"{separator}\r\n][^{separator}\r\n]*)?'
    try:
        text = pl.Series([block]).cast(pl.String)
        if dialect.has_spaces or not text.str.contains(rf"\A(?:{cell}[{separator}\n])*\z").item():
            return None
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(column_names=dialect.names, block_size=len(block) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(dialect.names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid, pl.exceptions.PolarsError:
        return None
    rows = convert_arrow_table(table)
    lines = pl.int_range(line, line + pl.len())
    if rows.height != _count_byte(block, b"\n"):
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        lines += breaks.cum_sum() - breaks
    return Chunk(rows.with_columns(lines.alias(LINE)))


def _parse_rows(block: bytes, line: int, dialect: _Dialect, is_last: bool) -> tuple[Chunk, bytes]:
    """Returns the chunk, and the lines of a last row that continues in the next block."""
    raw_lines = block.split(b"\n")[:-1]
    text = re.sub(r"\r(?!\r{0,2}\n)", _HIDDEN_CR, block.decode(errors="surrogateescape"))
    lines = [x + "\n" for x in text.split("\n")[:-1]]
    names, width = dialect.names, len(dialect.names)
    rows, line_numbers, errors = [], [], []
    start = reported_until = 0
    while start < len(lines):
        window = range(start, min(start + limits.MAX_RECORD_LINES, len(lines)))
        cells, line_count = _parse_first_row(map(lines.__getitem__, window), dialect)
        if (
            cells is None
            and start + line_count == len(lines)
            and not is_last
            and _is_within_limit(raw_lines[start:])
        ):
            break
        if cells is None and dialect.separator == "\t":  # most TSV writers never quote
            cells, line_count = lines[start].rstrip("\r\n").split("\t"), 1
        if cells is not None and not any(map(str.strip, cells)):
            start += line_count
            continue
        cause = streams.diagnose_bytes(
            b"\n".join(raw_lines[start : start + (line_count if cells else 1)])
        )
        if cells is None:
            cause = cause or "a quotation mark is unclosed or out of place"
        elif len(cells) != width:
            cause = cause or f"{len(cells)} fields, where the header has {width}"
        elif not cause:
            rows.append([cell.replace(_HIDDEN_CR, "\r") for cell in cells])
            line_numbers.append(line + start)
            start += line_count
            continue
        if start >= reported_until:
            errors.append((line + start, cause))
            reported_until = start + (line_count if cells else 1)
        # A stray quote may have consumed valid lines, so those are parsed again.
        start += line_count if cells and len(cells) == width else 1
    columns = {x: pl.Series([y[i] for y in rows], dtype=pl.String) for i, x in enumerate(names)}
    unfinished = b"".join(x + b"\n" for x in raw_lines[start:])
    return build_chunk(columns, line_numbers, errors), unfinished


def _is_within_limit(lines: list[bytes]) -> bool:
    return sum(map(len, lines)) < limits.MAX_RECORD_BYTES


def _parse_first_row(lines: Iterator[str], dialect: _Dialect) -> tuple[list[str] | None, int]:
    """Returns the cells, or None if the quotes are invalid, and the number of lines read."""
    reader = csv.reader(
        lines, delimiter=dialect.separator, skipinitialspace=dialect.has_spaces, strict=True
    )
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None, reader.line_num
