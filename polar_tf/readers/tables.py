"""Detects a file's format from its content, and opens it with that format's reader."""

import io
import re
from collections.abc import Iterator
from typing import Any

from polar_tf.errors import InputError
from polar_tf.readers import limits, streams
from polar_tf.readers.chunk import Chunk, HeaderTest, merge_chunks
from polar_tf.readers.formats import arrow, statistical
from polar_tf.readers.formats.delimited import read_delimited
from polar_tf.readers.formats.frames import read_frame
from polar_tf.readers.formats.json_records import JsonRecords, is_json, read_json_records
from polar_tf.readers.formats.json_table import read_json_table
from polar_tf.readers.formats.spreadsheet import read_spreadsheet
from polar_tf.readers.sources import Source, open_single_source

# By the file's first bytes: the format's name and its reader.
_BINARY_FORMATS: dict[bytes, tuple[str, Any]] = {
    rb"PAR1": ("Parquet", arrow.read_arrow),
    rb"ARROW1|\xff{4}": ("Arrow", arrow.read_arrow),
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": ("workbook", read_spreadsheet),
    rb"(?:RDX[23]\n)?X\n\0\0\0": ("R data", statistical.read_r),
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": ("Stata", statistical.read_stata),
    rb"\$FL[23]": ("SPSS", statistical.read_spss),
}


def open_table(
    source: Source, encoding: str | None, is_known: HeaderTest
) -> tuple[str, Iterator[Chunk] | JsonRecords]:
    """Returns the format's name, and the rows of a table or the records of a JSON file."""
    if source.path.suffix.lower() == ".parquet" and not source.archive:
        return "Parquet", _read_binary(source, None, arrow.read_arrow, is_known)
    head, blocks = streams.peek_block(streams.read_blocks(source))
    if head[257:262] == b"ustar":  # its first file would pass for a table with an odd header
        raise InputError(f"{source} is a tar archive. Unpack it, and name the directory.")
    for magic, (name, read) in _BINARY_FORMATS.items():
        if re.match(magic, head):
            return name, _read_binary(source, blocks, read, is_known)
    head, blocks = streams.peek_block(streams.recode_to_utf8(source, blocks, encoding))
    if not head or head.isspace():
        return "empty", iter(())
    if is_json(source, head):
        return "JSON", read_json_records(source, blocks)
    return "delimited text", read_delimited(streams.align_to_lines(source, blocks), is_known)


def read_strict_table(
    table: Any, flag: str, encoding: str | None, is_known: HeaderTest
) -> Iterator[Chunk]:
    """Reads the path or data frame `table`, and raises on any row that does not parse."""
    if not isinstance(table, str):
        yield from read_frame(flag, table)
        return
    with open_single_source(table, flag) as source:
        _, data = open_table(source, encoding, is_known)
        if isinstance(data, JsonRecords):
            data = merge_chunks(read_json_table(data.unwrap()))
        for chunk in data:
            for line, cause in chunk.errors:
                raise InputError(f"{source}, line {line}: {cause}. Correct or delete that line.")
            yield chunk
        if source.is_truncated:
            raise InputError(f"{source} is truncated. Copy or download it again.")


def _read_binary(
    source: Source, blocks: Iterator[bytes] | None, read: Any, is_known: HeaderTest
) -> Iterator[Chunk]:
    """Calls `read` on `blocks` collected in memory, or without them on the file itself."""
    with io.BytesIO() if blocks else source.open() as file:
        for block in blocks or ():
            if file.tell() + file.write(block) > limits.MAX_IN_MEMORY_BYTES:
                raise InputError(f"{source} is too large. Save it as CSV or as a .parquet file.")
        file.seek(0)
        yield from read(str(source), file, is_known)
