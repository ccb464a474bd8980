"""Reads the exports whose records need code to become posts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import polars as pl

from polar_tf.readers.chunk import Chunk, build_chunk, build_text_column
from polar_tf.readers.formats.json_projection import transpose_structs
from polar_tf.readers.formats.json_records import JsonRecords
from polar_tf.readers.formats.json_table import read_paths
from polar_tf.readers.platforms.schema import Schema


class Post(msgspec.Struct, gc=False):
    """The values of `post_table.FIELDS` in one record."""

    post_id: Any = None
    account_id: Any = None
    handle: Any = None
    created_at: Any = None
    text: str | None = None
    repost_text: str | None = None
    lang: Any = None
    images: str | None = None
    media: str | None = None
    is_repost: bool = False
    is_reply: bool = False
    is_private: bool = False
    is_notice: bool = False
    deleted_id: Any = None
    edit_of: Any = None


@dataclass(frozen=True)
class Platform:
    """A schema, whose `fields` name a header for each attribute of `Post` that `convert` sets."""

    schema: Schema
    record_type: Any
    convert: Callable[[Any], list[Post]]

    def read(self, records: JsonRecords, paths: Sequence[str]) -> Iterator[Chunk]:
        """Yields the posts, with a further column for each of `paths` that has values."""
        decode, convert = msgspec.json.Decoder(self.record_type).decode, self.convert

        def convert_with_items(record: Any) -> list[tuple[Post, Any]]:
            posts, item = convert(decode(record)), msgspec.json.decode(record)
            inner = item.get("data") or item.get("post") or item.get("tweet") or {}
            items = inner if isinstance(inner, list) else [item | inner]
            return list(zip(posts, items, strict=True))

        batches = records.decode(convert_with_items if paths else lambda x: convert(decode(x)))
        for lines, lists, errors in batches:
            posts = [post for posts in lists for post in posts]
            if len(posts) != len(lines):
                lines = [line for line, posts in zip(lines, lists, strict=True) for _ in posts]
            columns = read_paths([item for _, item in posts], paths) if paths else {}
            fields = transpose_structs([post for post, _ in posts] if paths else posts, Post)
            for field, (header,) in self.schema.fields.items():
                if field.startswith("is_"):
                    columns[header] = pl.Series(fields[field], dtype=pl.Boolean)
                else:
                    columns[header] = build_text_column(fields[field])
            yield build_chunk(columns, lines, errors)


def build_schema(name: str, markup: Any, **headers: str) -> Schema:
    return Schema(name, {field: [header] for field, header in headers.items()}, markup=markup)
