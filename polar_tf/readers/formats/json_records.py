"""Splits JSON into records: one per line, the items of an array, or concatenated values."""

import codecs
import contextlib
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from polar_tf.errors import InputError
from polar_tf.readers import limits, streams
from polar_tf.readers.chunk import ParseErrors, replace_surrogates
from polar_tf.readers.sources import Source
from polar_tf.threads import prefetch_items

Batch = tuple[Sequence[int], list[Any]]  # line numbers, and records as bytes or `msgspec.Raw`
DecodedBatch = tuple[Sequence[int], list[Any], ParseErrors]  # errors are of the other lines
_Shallow = dict[str, msgspec.Raw] | list[msgspec.Raw] | str | int | float | bool | None

_SAMPLE_SIZE = 200
_MAX_SAMPLE_BYTES = 2**20
_MAX_ARRAY_BYTES = 256 * 2**20  # a longer array is streamed, which is slower
BATCH_SIZE, _BATCH_BYTES = 4_000, 2**21  # so that the decoded records stay in the CPU cache
# Where a response, or a person, puts lists of records. The paths of one entry are read together.
ENVELOPES = (
    *("data", "statuses", "tweets", "posts", "feed", "results", "records", "items", "rows"),
    *("data.videos", "data.comments", "data.children", "result.posts", "ancestors descendants"),
    *("chats.list left_chats.list", "messages", "comments", "videos"),
    *("accounts", "users", "followers", "ids"),
)
_SEPARATOR = re.compile(r"[\s,\[\]]*")
_LENIENT_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda _: None)


@dataclass
class JsonRecords:
    """The unparsed records of a file, and the first few of them parsed."""

    samples: list[Any]
    batches: Iterator[Batch]

    @classmethod
    def from_batches(cls, batches: Iterator[Batch]) -> JsonRecords:
        lines, records = next((batch for batch in batches if batch[1]), ([], []))
        sizes = itertools.accumulate(map(len, records[:_SAMPLE_SIZE]))
        count = max(20, sum(size < _MAX_SAMPLE_BYTES for size in sizes))
        _, samples, _ = _decode_batch((lines[:count], records[:count]), _decode_sample)
        return cls(samples, itertools.chain([(lines, records)], batches))

    def unwrap(self) -> JsonRecords:
        """Returns the records inside `{"posts": [...]}` and the like, or else these records."""
        for sample, envelope in itertools.product(self.samples[:5], ENVELOPES):
            paths = envelope.split()
            is_list = any(isinstance(get_path(sample, path), list) for path in paths)
            if is_list and not sample.keys() & {"id", "text"}:
                return JsonRecords.from_batches(_unwrap(batch, paths) for batch in self.batches)
        return self

    def decode(self, decode: Callable[[Any], Any]) -> Iterator[DecodedBatch]:
        return (_decode_batch(batch, decode) for batch in self.batches if batch[1])


def get_path(value: Any, path: str) -> Any:
    """Returns the value at a dotted path, or None. Through a list, returns each item's value."""
    key, _, rest = path.partition(".")
    if isinstance(value, list):
        return [found for item in value if (found := get_path(item, path)) is not None] or None
    if not isinstance(value, dict):
        return None
    return value[path] if path in value else get_path(value.get(key), rest) if rest else None


def is_json(source: Source, head: bytes) -> bool:
    has_suffix = source.suffix in (".json", ".jsonl", ".ndjson")
    return has_suffix or bool(re.match(rb'[\s\[]*\{\s*"', head[:10_000]))


def read_json_records(source: Source, blocks: Iterator[bytes]) -> JsonRecords:
    head, blocks = streams.peek_block(blocks)
    is_array = bool(re.match(rb"\s*\[", head))
    # Two lines that start a record. A single one is a document, which may exceed a line's limit.
    if not is_array and b"\n{" in head and re.search(rb"(?m)^\{.*\}\s*$", head):
        return JsonRecords.from_batches(_split_lines(source, blocks))
    return JsonRecords.from_batches(_split_document(source, blocks, is_array))


def _decode_sample(record: Any) -> Any:
    """Decodes a record, but only the first items of its long lists."""

    def decode_children(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: decode_children(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(_decode_sample, value[:20]))
        return _decode_sample(value) if isinstance(value, msgspec.Raw) else value

    if len(record) < _MAX_SAMPLE_BYTES:
        return msgspec.json.decode(record)
    return decode_children(msgspec.json.decode(record, type=dict[str, _Shallow] | list | str))


def _decode_batch(batch: Batch, decode: Callable[[Any], Any]) -> DecodedBatch:
    with contextlib.suppress(ValueError, RecursionError):
        return batch[0], [decode(record) for record in batch[1]], []
    lines, values, errors = [], [], []
    for line, record in zip(*batch, strict=True):
        try:
            values.append(_decode_leniently(bytes(record), decode))
            lines.append(line)
        except RecursionError:
            errors.append((line, "nested deeper than about 1,000 levels"))
        except json.JSONDecodeError as error:
            errors.append((line, f"not valid JSON ({error.msg})"))
        except ValueError as error:
            cause = streams.diagnose_bytes(bytes(record))
            errors.append((line, cause or f"not like the file's other records ({error})"))
    return lines, values, errors


def _decode_leniently(record: bytes, decode: Callable[[Any], Any]) -> Any:
    try:
        return decode(record)
    except msgspec.DecodeError:
        # msgspec refuses what other programs write: half an emoji, NaN, a raw tab, R's {} for null.
        text = json.dumps(_drop_empty(_LENIENT_DECODER.decode(record.decode())), ensure_ascii=False)
        return decode(replace_surrogates(text).encode())


def _drop_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _drop_empty(item) for key, item in value.items() if item not in ({}, [])}
    return list(map(_drop_empty, value)) if isinstance(value, list) else value


def _split_lines(source: Source, blocks: Iterator[bytes]) -> Iterator[Batch]:
    first_line = 1
    blocks = streams.align_to_lines(source, blocks)
    for block in prefetch_items(blocks) if source.size > _MAX_SAMPLE_BYTES else blocks:
        file = io.BytesIO(block)
        while records := file.readlines(_BATCH_BYTES):  # several times faster than `split`
            lines: Sequence[int] = range(first_line, first_line + len(records))
            first_line += len(records)
            if any(map(bytes.isspace, records)):
                lines = [n for n, x in zip(lines, records, strict=True) if not x.isspace()]
                records = [record for record in records if not record.isspace()]
            yield lines, records


def _split_document(source: Source, blocks: Iterator[bytes], is_array: bool) -> Iterator[Batch]:
    """Splits one valid array or object in memory, or else streams the values."""
    content = bytearray()
    records: Any = None
    for block in blocks:
        content += block
        if len(content) > (_MAX_ARRAY_BYTES if is_array else limits.MAX_IN_MEMORY_BYTES):
            break
    else:
        with contextlib.suppress(ValueError, RecursionError):
            records = msgspec.json.decode(
                content, type=list[msgspec.Raw] if is_array else msgspec.Raw
            )
    if records is not None and not is_array:
        yield [1], [records]
    elif records is None or any(memoryview(x)[0] != ord("{") for x in records[:1]):
        size = streams.BLOCK_BYTES
        buffered = (bytes(content[start : start + size]) for start in range(0, len(content), size))
        yield from _split_values(source, itertools.chain(buffered, blocks))
    else:
        line, start, end = 1, 0, 0
        for batch in itertools.batched(records, BATCH_SIZE, strict=False):
            lines = []
            for record in batch:
                previous, start = start, content.find(memoryview(record)[0], end)
                lines.append(line := line + content.count(b"\n", previous, start))
                end = start + len(record)
            yield lines, list(batch)


def _split_values(source: Source, blocks: Iterator[bytes]) -> Iterator[Batch]:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="surrogateescape")
    text, line, indent = "", 1, ""
    for block in itertools.chain(blocks, [None]):
        text += decoder.decode(block or b"", final=block is None)
        lines, records, end = [], [], 0
        while (start := _SEPARATOR.match(text, end).end()) < len(text):  # type: ignore[union-attr]
            gap = text[end:start]
            indent = gap.rpartition("\n")[2] if "\n" in gap else indent
            stop = _find_value_end(source, text, start, indent, is_last=block is None)
            if stop is None:
                break
            line += gap.count("\n")
            lines.append(line)
            records.append(text[start:stop].encode(errors="surrogateescape"))
            line, end = line + text.count("\n", start, stop), stop
        line, text = line + text.count("\n", end, start), text[start:]
        if len(text) > limits.MAX_RECORD_BYTES:
            raise InputError(
                f"{source}, line {line}: a JSON value is damaged or too long. "
                "Save the file with one record on each line."
            )
        yield lines, records


def _find_value_end(
    source: Source, text: str, start: int, indent: str, is_last: bool
) -> int | None:
    """Returns where the value ends, valid or not, or None if that requires more text."""
    try:
        end = _LENIENT_DECODER.raw_decode(text, start)[1]
        return end if is_last or end < len(text) else None
    except (ValueError, RecursionError) as error:
        # The next record is the next object with the same indentation.
        if match := re.compile(rf"\n{re.escape(indent.rstrip('['))}\[?\{{").search(text, start):
            return match.start()
        if not is_last:
            return None
        if text.find('{"', getattr(error, "pos", start) + 1) >= 0:
            raise InputError(
                f"{source} is not valid JSON, and the records after the damage cannot be told "
                f"apart ({error}). Repair it, or save it with one record on each line."
            ) from None
        return len(text)


def _unwrap(batch: Batch, paths: list[str]) -> Batch:
    """Replaces each envelope by its items. Any other record stays, and so is counted later."""

    def decode_items(record: Any) -> list[Any]:
        lists = []
        for path in paths:
            value = record
            for key in path.split("."):
                value = value and msgspec.json.decode(value, type=dict[str, msgspec.Raw]).get(key)
            lists += [msgspec.json.decode(value, type=list[msgspec.Raw] | None)] if value else []
        return [item for items in lists for item in items or ()] if lists else [record]

    lines: list[int] = []
    records: list[Any] = []
    for line, record in zip(*batch, strict=True):
        _, decoded, _ = _decode_batch(([line], [record]), decode_items)
        records += decoded[0] if decoded else [record]
        lines += [line] * (len(records) - len(lines))
    return lines, records
