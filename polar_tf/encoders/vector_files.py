"""Word vectors in GloVe's text format, or word2vec's text or binary format."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polar_tf.errors import InputError
from polar_tf.readers import limits, streams
from polar_tf.readers.sources import Source, open_single_source

_HEADER = re.compile(rb"(\d+) (\d+)[ \r]*\n")
_NUMBERS = re.compile(rb"(?:[ \t][-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)+")


@dataclass(frozen=True)
class _VectorFile:
    dimension: int
    count: int | None  # as declared in the header
    entries: Iterator[tuple[bytes, bytes]]  # each token, and its unparsed vector
    parse_vector: Callable[[bytes], np.ndarray | None]


def read_embedding_dim(path: Path | str) -> int:
    with open_single_source(str(path), "word_vectors") as source:
        return _open_vector_file(source).dimension


def read_word_vectors(path: Path | str, tokens: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns float32 vectors, [tokens, dimension], zero if not found, and the found mask.

    A lower-case token takes its own entry, or else the first that differs from it only in case.
    """
    requested = set(tokens)
    exact_matches: dict[str, np.ndarray] = {}
    case_variants: dict[str, np.ndarray] = {}
    with open_single_source(str(path), "word_vectors") as source:
        file = _open_vector_file(source)
        entry_count = 0
        for entry_count, (raw, values) in enumerate(file.entries, 1):
            token = raw.decode(errors="replace")
            key, matches = (
                (token, exact_matches) if token in requested else (token.lower(), case_variants)
            )
            if key in requested and key not in matches:
                try:
                    vector = file.parse_vector(values)
                except ValueError as error:
                    raise InputError(
                        f"{source}, entry {entry_count:,} ({token}): {error}. Download it again."
                    ) from None
                if vector is not None:
                    matches[key] = vector
        if source.is_truncated or entry_count < (file.count or 0):
            raise InputError(
                f"{source} is truncated after {entry_count:,} vectors. Download it again."
            )
    vector_by_token = case_variants | exact_matches
    vectors = np.zeros((len(tokens), file.dimension), np.float32)
    mask = np.array([token in vector_by_token for token in tokens], bool)
    for row in np.flatnonzero(mask).tolist():
        vectors[row] = vector_by_token[tokens[row]]
    return vectors, mask


def _open_vector_file(source: Source) -> _VectorFile:
    blocks = streams.read_blocks(source)
    head = next(blocks, b"").removeprefix(b"\xef\xbb\xbf")
    header = _HEADER.match(head)
    head = head[header.end() :] if header else head
    _, *remainder = re.split(rb"(?=[ \t])", head[:100_000].split(b"\n")[0].rstrip(), maxsplit=1)
    dimension = len(remainder[0].split()) if remainder and _NUMBERS.fullmatch(remainder[0]) else 0
    blocks = (block for part in ([head], blocks) for block in part)
    count = int(header[1]) if header else None
    if header and dimension != int(header[2]) and dimension < 2:
        dimension = int(header[2])
        return _VectorFile(
            dimension, count, _iterate_binary_entries(source, blocks, dimension), _parse_binary
        )
    if not dimension or (header and dimension != int(header[2])):
        raise InputError(
            f"--word_vectors: {source} does not begin with a word and its numbers. "
            "Give a GloVe text file, or a word2vec text or binary file."
        )
    entries = _iterate_text_entries(source, blocks, remainder[0][:1])
    return _VectorFile(dimension, count, entries, lambda values: _parse_text(values, dimension))


def _iterate_text_entries(
    source: Source, blocks: Iterator[bytes], separator: bytes
) -> Iterator[tuple[bytes, bytes]]:
    # Bytes, because text would also split at tokens such as U+0085.
    for block in streams.align_to_lines(source, blocks):
        for line in filter(None, block.split(b"\n")):
            token, _, values = line.partition(separator)
            yield token, values


def _parse_text(values: bytes, dimension: int) -> np.ndarray | None:
    fields = values.split()
    if len(fields) > dimension:
        return None  # a token with spaces, such as ". . ." in GloVe's largest file
    if len(fields) < dimension:
        raise ValueError(f"{len(fields)} numbers, where the first entry has {dimension}")
    return _validate_finite(np.array(list(map(float, fields)), np.float32))


def _iterate_binary_entries(
    source: Source, blocks: Iterator[bytes], dimension: int
) -> Iterator[tuple[bytes, bytes]]:
    remainder = b""
    for block in blocks:
        block, start = remainder + block, 0
        while 0 <= (space := block.find(b" ", start)) < len(block) - 4 * dimension:
            yield block[start:space].lstrip(b"\n"), block[space + 1 : space + 1 + 4 * dimension]
            start = space + 1 + 4 * dimension
        remainder = block[start:]
        if len(remainder) > limits.MAX_RECORD_BYTES:
            break
    if remainder.strip():
        raise InputError(f"{source} is truncated, or is not word2vec's binary format.")


def _parse_binary(values: bytes) -> np.ndarray:
    return _validate_finite(np.frombuffer(values, "<f4"))


def _validate_finite(vector: np.ndarray) -> np.ndarray:
    if not np.isfinite(vector).all():
        raise ValueError("a value is not a finite number")
    return vector
