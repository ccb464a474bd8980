"""Polars and pandas data frames."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from polar_tf.errors import InputError
from polar_tf.readers.chunk import (
    CHUNK_ROWS,
    LINE,
    Chunk,
    build_text_column,
    deduplicate_headers,
    escape_header,
)


def read_frame(name: str, frame: Any) -> Iterator[Chunk]:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    elif type(frame).__module__.startswith("pandas") and hasattr(frame, "columns"):
        frame = _convert_pandas_frame(frame)
    elif not isinstance(frame, pl.DataFrame):
        raise InputError(f"{name} must be a path or a data frame, not a {type(frame).__name__}.")
    frame = flatten_structs(frame).with_row_index(LINE, 1)
    for start in range(0, max(frame.height, 1), CHUNK_ROWS):
        yield Chunk(frame.slice(start, CHUNK_ROWS))


def flatten_structs(frame: pl.DataFrame) -> pl.DataFrame:
    """Replaces each struct column by its fields, named as paths such as `user.id`."""
    frame = frame.clone()
    frame.columns = list(map(escape_header, frame.columns))
    structs = [name for name, dtype in frame.schema.items() if dtype == pl.Struct]
    return flatten_structs(frame.unnest(structs, separator=".")) if structs else frame


def _convert_pandas_frame(frame: Any) -> pl.DataFrame:
    if all(name and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    headers = deduplicate_headers([str(name) for name in frame.columns])
    return pl.DataFrame(
        {x: _convert_pandas_column(frame.iloc[:, i]) for i, x in enumerate(headers)}
    )


def _convert_pandas_column(column: Any) -> pl.Series:
    if getattr(column.dtype, "tz", None):  # Polars has no zone that is only an offset
        return pl.Series(column.dt.tz_convert("UTC"))
    has_objects = column.dtype.name.startswith(("object", "category", "interval", "period"))
    if has_objects or getattr(column.dtype, "storage", None) == "python":
        values = column.astype(object).where(column.notna(), None)
        return build_text_column([x.tolist() if hasattr(x, "tolist") else x for x in values])
    return pl.Series(column)
