"""Parquet and Arrow IPC files, including Feather and Hugging Face data sets."""

import json
from collections.abc import Iterable, Iterator
from typing import IO, Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet

from polar_tf.errors import InputError
from polar_tf.readers.chunk import CHUNK_ROWS, LINE, Chunk, HeaderTest, deduplicate_headers
from polar_tf.readers.formats.frames import flatten_structs


def read_arrow(name: str, file: IO[bytes], _: HeaderTest) -> Iterator[Chunk]:
    try:
        first_line = 1
        for batch in _open_batches(file):
            batch.validate(full=True)  # Polars trusts Arrow's text to be UTF-8
            rows = flatten_structs(convert_arrow_table(batch))
            rows = _apply_class_labels(rows, batch.schema.metadata or {})
            yield Chunk(rows.with_row_index(LINE, first_line))
            first_line += rows.height
    except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name} is damaged: {error} Copy or download it again.") from None


def convert_arrow_table(table: pa.Table | pa.RecordBatch) -> pl.DataFrame:
    """Imports each column by itself, so that one column does not keep the others in memory."""
    headers = deduplicate_headers(table.schema.names)
    columns = (pl.DataFrame(table.select([index])).to_series() for index in range(len(headers)))
    return pl.DataFrame(dict(zip(headers, columns, strict=True)))


def _open_batches(file: IO[bytes]) -> Iterable[Any]:
    magic = file.read(4)
    file.seek(0)
    if magic not in (b"ARRO", b"\xff" * 4):
        parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=2**20)
        return parquet.iter_batches(CHUNK_ROWS)
    table = (pa.ipc.open_file if magic == b"ARRO" else pa.ipc.open_stream)(file).read_all()
    return (table.slice(start, CHUNK_ROWS) for start in range(0, len(table), CHUNK_ROWS))


def _apply_class_labels(rows: pl.DataFrame, metadata: dict[bytes, bytes]) -> pl.DataFrame:
    """Replaces Hugging Face's class indices by their names. The index -1 means no label."""
    features = json.loads(metadata.get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for header, feature in features.items():
        is_label = isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        if is_label and header in rows and rows[header].dtype.is_integer():
            names = dict(enumerate(feature["names"]))
            rows = rows.with_columns(pl.col(header).replace_strict(names, default=None))
    return rows
