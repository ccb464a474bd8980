"""Holds batches of posts until the filters that compare posts have seen all of them."""

from collections.abc import Iterable, Iterator
from typing import IO

import polars as pl
import pyarrow as pa

MAX_MEMORY_BYTES = 150 * 2**20


class Spool:
    """Keeps the first batches in memory and the rest in `file`, an unlinked temporary file."""

    def __init__(self, batches: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
        self._parts: list[pl.LazyFrame] = []
        self._file = file
        self._writer = None
        byte_count = 0.0
        for batch in batches:
            byte_count += batch.estimated_size()
            if byte_count < MAX_MEMORY_BYTES:
                self._parts.append(batch.lazy())
                continue
            table = batch.to_arrow(compat_level=pl.CompatLevel.newest())
            self._writer = self._writer or pa.ipc.new_file(file, table.schema)
            self._writer.write(table)
        if self._writer:
            self._writer.close()
            file.seek(0)

    def scan(self) -> pl.LazyFrame:
        """Returns all the batches as one table, of which only the selected columns are read."""
        return pl.concat([*self._parts, *([pl.scan_ipc(self._file)] if self._writer else [])])

    def __iter__(self) -> Iterator[pl.DataFrame]:
        yield from (part.collect() for part in self._parts)
        if self._writer:
            reader = pa.ipc.open_file(self._file)
            for index in range(reader.num_record_batches):
                yield pl.DataFrame(reader.get_batch(index))
