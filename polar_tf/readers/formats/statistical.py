"""Tables of R, Stata and SPSS. A labeled value is read as its label."""

import warnings
from collections.abc import Iterator, Mapping
from typing import IO, Any

import numpy as np
import polars as pl

from polar_tf.errors import InputError
from polar_tf.readers.chunk import Chunk, HeaderTest, build_text_column
from polar_tf.readers.error_log import NoPostsError
from polar_tf.readers.formats.frames import read_frame

_MAX_EXACT_INTEGER = 1e15


def read_stata(name: str, file: IO[bytes], _: HeaderTest) -> Iterator[Chunk]:
    return _read_with_readstat(name, file, "Stata")


def read_spss(name: str, file: IO[bytes], _: HeaderTest) -> Iterator[Chunk]:
    return _read_with_readstat(name, file, "SPSS")


def _read_with_readstat(name: str, file: IO[bytes], package: str) -> Iterator[Chunk]:
    import pyreadstat

    read: Any = pyreadstat.read_dta if package == "Stata" else pyreadstat.read_sav
    try:
        frame, metadata = read(file, output_format="polars")
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{name} is not a readable {package} file: {error}.") from None
    # Stata's default number type has 24 bits, so it rounds ids sooner than a double does.
    floats = [x for x, dtype in metadata.readstat_variable_types.items() if dtype == "float"]
    frame = frame.with_columns(
        pl.col(x).cast(pl.Float32) for x in floats if frame[x].dtype.is_float()
    )
    labels = metadata.variable_value_labels
    return read_frame(name, pl.DataFrame([_apply_labels(x, labels.get(x.name)) for x in frame]))


def read_r(name: str, file: IO[bytes], _: HeaderTest) -> Iterator[Chunk]:
    """Reads an .rds file of a data frame, or an .RData file that holds exactly one."""
    import rdata  # imports pandas

    constructors: Any = {
        "data.frame": _convert_data_frame,
        "factor": lambda codes, attributes: _convert_vector(codes).replace_strict(
            dict(enumerate(attributes["levels"], 1)), default=None, return_dtype=pl.String
        ),
        "POSIXct": lambda seconds, _: _convert_time(seconds, 10**6),
        "Date": lambda days, _: _convert_time(days, 86_400 * 10**6),
        "integer64": lambda bits, _: pl.Series(np.asarray(bits).view("i8")).replace(-(2**63), None),
    }
    try:
        with warnings.catch_warnings(action="ignore"):  # about every class without a constructor
            parsed = rdata.parser.parse_data(file.read(), extension=".rds")
            value = rdata.conversion.convert(parsed, constructor_dict=constructors)
    except (ValueError, NotImplementedError, EOFError, IndexError, AssertionError) as error:
        raise InputError(f"{name} is not a readable R file: {error}. Save it as CSV.") from None
    objects = value.values() if isinstance(value, dict) else [value]
    frames = [frame for frame in objects if isinstance(frame, pl.DataFrame)]
    if len(frames) != 1:
        raise NoPostsError(f"{name} holds {len(frames)} data frames. Save one with saveRDS.")
    return read_frame(name, frames[0])


def _convert_data_frame(columns: Any, attributes: Mapping[str, Any]) -> pl.DataFrame:
    columns = dict(columns) if isinstance(columns, dict) else {}
    if isinstance(attributes.get("users"), pl.DataFrame):  # where rtweet 1 keeps the authors
        columns["user"] = attributes["users"]
    vectors = [_convert_vector(values).alias(str(name)) for name, values in columns.items()]
    return pl.DataFrame([x for x in vectors if len(x) == len(vectors[0])])


def _convert_vector(values: Any) -> pl.Series:
    if isinstance(values, pl.DataFrame):
        return values.to_struct() if values.width else pl.Series()
    if isinstance(values, pl.Series):
        return values
    # rdata returns a named vector as an xarray, and a named list as a dict.
    values = list(values.values()) if isinstance(values, dict) else values
    values = values.to_numpy() if hasattr(values, "coords") else values
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "fib":
        return _apply_labels(pl.Series(values.tolist()), None)
    return build_text_column([_convert_cell(value) for value in values])


def _convert_cell(value: Any) -> Any:
    if isinstance(value, pl.DataFrame):
        return [row for row in value.to_dicts() if any(row.values())]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _convert_time(values: np.ndarray, microseconds: int) -> pl.Series:
    numbers = _convert_vector(values).cast(pl.Float64) * microseconds
    return numbers.round().cast(pl.Int64, strict=False).cast(pl.Datetime("us", "UTC"))


def _apply_labels(column: pl.Series, labels: Mapping[Any, str] | None) -> pl.Series:
    if column.dtype.is_float():  # these packages store whole numbers as floats too
        column = column.fill_nan(None)
        limit = 2**24 if column.dtype == pl.Float32 else _MAX_EXACT_INTEGER
        if ((column % 1 == 0) & (column.abs() < limit)).all():
            column = column.cast(pl.Int64)
    if not labels:
        return column
    return build_text_column([labels.get(value, value) for value in column]).alias(column.name)
