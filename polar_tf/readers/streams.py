"""Decompresses a file and recodes it to blocks of UTF-8."""

import bz2
import codecs
import gzip
import itertools
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from typing import Any

import chardet

from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.readers import limits
from polar_tf.readers.sources import Source

BLOCK_BYTES = 8 * 2**20
# Replaces a line above the limit. It is not UTF-8, so every reader counts it as broken.
_TOO_LONG = b"\xff(too long)"

# One code page per script: a few accents cannot tell Windows-1252 from Windows-1250.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "cp949", "gb18030", "big5hkscs"),
)
# The sample ends with the first line that is not ASCII, so that later damage costs only its line.
_SAMPLE = re.compile(rb"[\x00-\x7f]*.{0,10000}(?s:..)?")

_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    # Reddit's dumps use a 2 GiB window.
    rb"\x28\xb5\x2f\xfd": lambda file: zstd.open(
        file, options={zstd.DecompressionParameter.window_log_max: 31}
    ),
}


def read_blocks(source: Source) -> Iterator[bytes]:
    """Yields the decompressed content. Sets `source.is_truncated` if the stream ends early."""
    remaining = max(limits.MIN_EXPANSION_BYTES, limits.MAX_EXPANSION_RATIO * source.size)
    with source.open() as file:
        stream: Any = file
        block = bytearray()
        try:
            magic = stream.peek(8)
            for pattern, decompressor in _DECOMPRESSORS.items():
                stream = decompressor(file) if re.match(pattern, magic) else stream
            # `read` would discard its buffer at the end of a truncated file.
            while piece := stream.read1(BLOCK_BYTES):
                remaining -= len(piece)
                if remaining < 0 and (stream is not file or source.archive):
                    raise InputError(
                        f"{source} expands more than {limits.MAX_EXPANSION_RATIO} times, which "
                        "real data does not. If you trust it, unpack it yourself."
                    )
                if not block and len(piece) == BLOCK_BYTES:
                    yield piece
                    continue
                block += piece
                if len(block) >= BLOCK_BYTES:
                    yield bytes(block)
                    block.clear()
        except EOFError:
            source.is_truncated = True
        except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
            raise InputError(f"{source} is damaged: {error}. Copy or download it again.") from None
        if block:
            yield bytes(block)


def peek_block(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Returns the first block, and an iterator over all the blocks."""
    head = next(blocks, b"")
    return head, itertools.chain([head], blocks)


def recode_to_utf8(
    source: Source, blocks: Iterator[bytes], encoding: str | None
) -> Iterator[bytes]:
    """Recodes the blocks. UTF-8 passes unchanged, so that an invalid byte breaks one record."""
    head, blocks = peek_block(blocks)
    sample = head[:4096] if head.isascii() else _SAMPLE.match(head)[0]  # type: ignore[index]
    name = (
        encoding
        or chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS)[
            "encoding"
        ]
    )
    if not name or codecs.lookup(name).name in ("ascii", "utf-8", "utf-8-sig"):
        yield next(blocks).removeprefix(codecs.BOM_UTF8)
        yield from blocks
        return
    is_unicode = name.lower().startswith("utf")
    if not encoding and not is_unicode:
        logger.info(f"{source} is not UTF-8. Reading it as {name}; --encoding names another.")
    try:
        for text in codecs.iterdecode(blocks, name, "replace" if is_unicode else "strict"):
            yield text.removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise InputError(f"{source} is not {name}: {error}. Set --encoding.") from None


def align_to_lines(source: Source, blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Splits the blocks again so that each holds whole lines, and every line ends in LF."""
    head, blocks = peek_block(blocks)
    ends_in_cr = re.match(rb"[^\r\n]*+\r+[^\r\n]", head)
    rest = b""
    for block in blocks:
        block = block.replace(b"\r", b"\n") if ends_in_cr else block
        first, last = block.find(b"\n"), block.rfind(b"\n") + 1
        line_length = len(rest) + (first if last else len(block))
        if rest == _TOO_LONG or line_length > limits.MAX_RECORD_BYTES:
            rest = _TOO_LONG
            if not last:
                continue
            block, last = block[first:], last - first
        if last:
            yield rest + memoryview(block)[:last]
            rest = b""
        rest += block[last:]
    if rest and not source.is_truncated:
        yield rest + b"\n"


def diagnose_bytes(record: bytes) -> str | None:
    """Returns why `record` cannot be a record of any format, or None."""
    if record.startswith(_TOO_LONG):
        return f"the line is longer than {limits.MAX_RECORD_BYTES // 2**20} MiB"
    try:
        record.decode()
    except UnicodeDecodeError as error:
        return f"byte {record[error.start]:#x} is not UTF-8; name the encoding with --encoding"
    return None
