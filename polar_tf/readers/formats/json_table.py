"""Converts JSON records to the rows of a table, whose headers are paths such as `user.id`."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import polars as pl

from polar_tf.readers.chunk import Chunk, build_chunk, build_text_column
from polar_tf.readers.formats.json_records import JsonRecords, get_path

_MAX_COLUMN_COUNT = 300  # above it, the keys are data


def read_json_table(
    records: JsonRecords, paths: Sequence[str] = (), list_path: str | None = None
) -> Iterator[Chunk]:
    """Reads every key to a depth of two. A list of bare values has one column.

    Args:
        paths: Further columns, at any depth.
        list_path: The path of a list whose items each become a row, beside the record's keys.
    """
    samples = [sample for sample in records.samples if isinstance(sample, dict)]
    # A float stays as it was written, so that a rounded id can be recognized.
    decoder = msgspec.json.Decoder(dict[str, Any] if samples else int | str, float_hook=str)
    is_nested = list_path or any(isinstance(v, dict) for x in samples for v in x.values())
    headers: set[str] = set()
    for lines, rows, errors in records.decode(decoder.decode):
        rows = rows if samples else [{"column 1": row} for row in rows]
        if list_path:
            lists = [get_path(row, list_path) or () for row in rows]
            lines = [line for line, items in zip(lines, lists, strict=True) for _ in items]
            rows = [
                row | {list_path: x} for row, items in zip(rows, lists, strict=True) for x in items
            ]
        flat_rows = list(map(_flatten, rows)) if is_nested else rows
        headers.update(*flat_rows)
        columns = {
            header: build_text_column(list(map(dict.get, flat_rows, itertools.repeat(header))))
            for header in (sorted(headers) if len(headers) <= _MAX_COLUMN_COUNT else ())
        }
        columns |= read_paths(rows, [path for path in paths if path not in columns])
        yield build_chunk(columns, lines, errors)


def read_paths(rows: list[Any], paths: Sequence[str]) -> dict[str, pl.Series]:
    """Returns a column for each of `paths` that has a value in any row."""
    columns = {path: build_text_column([get_path(row, path) for row in rows]) for path in paths}
    return {path: column for path, column in columns.items() if column.count()}


def _flatten(row: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in row.items():
        if isinstance(value, dict):
            flat.update({f"{key}.{inner_key}": item for inner_key, item in value.items()})
        else:
            flat[key] = value
    return flat
