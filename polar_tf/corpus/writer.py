"""Writes a table in the format of its file's suffix, a batch at a time."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl
import pyarrow.parquet

from polar_tf.errors import InputError
from polar_tf.files import make_private_directory, write_atomically
from polar_tf.threads import prefetch_items

_SUFFIXES = (".parquet", ".csv", ".tsv", ".jsonl")


def validate_output_path(path: Path) -> None:
    if path.suffix not in _SUFFIXES or path.is_dir():
        raise InputError(f"--out must be a file ending in {', '.join(_SUFFIXES)}, but is {path}.")


def write_table(batches: Iterable[pl.DataFrame], path: Path) -> None:
    """Writes one or more batches to `path` atomically."""
    validate_output_path(path)
    with _open_unlinked(path) as file:
        if path.suffix == ".parquet":
            _write_parquet(batches, file)
            return
        for index, batch in enumerate(batches):
            if path.suffix == ".jsonl":
                batch.write_ndjson(file)
            else:
                flat = batch.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
                separator = "\t" if path.suffix == ".tsv" else ","
                flat.write_csv(file, include_header=index == 0, separator=separator)


@contextmanager
def _open_unlinked(path: Path) -> Iterator[IO[bytes]]:
    """Opens a file that is linked at `path` only when complete, so that a kill leaves nothing."""
    make_private_directory(path.parent)
    try:
        descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o600)
    except AttributeError, OSError:  # macOS and NFS lack O_TMPFILE; a rerun clears the staging
        with write_atomically(path) as staging, staging.open("wb") as file:
            yield file
        return
    with os.fdopen(descriptor, "wb") as file:
        yield file
        file.flush()
        with write_atomically(path) as staging:
            os.link(f"/proc/self/fd/{descriptor}", staging, follow_symlinks=True)


def _write_parquet(batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    tables = prefetch_items(x.to_arrow(compat_level=pl.CompatLevel.newest()) for x in batches)
    first_table = next(tables)
    # String views need no copy, but older readers would fail on a stored schema that names them.
    options = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    with pyarrow.parquet.ParquetWriter(file, first_table.schema, **options) as writer:
        writer.write_table(first_table)
        for table in tables:
            writer.write_table(table)
