"""Detects which platform or collector wrote a JSON file."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from polar_tf.config.inputs import InputOptions
from polar_tf.readers.chunk import Chunk, merge_chunks
from polar_tf.readers.formats.json_projection import read_projection
from polar_tf.readers.formats.json_records import ENVELOPES, JsonRecords, get_path
from polar_tf.readers.formats.json_table import read_json_table
from polar_tf.readers.platforms import bluesky, twitter_v2
from polar_tf.readers.platforms.schema import SCHEMAS, Schema

# The exports that need code. Each module has `matches_record` and `PLATFORM`.
_PLATFORM_MODULES = (twitter_v2, bluesky)
_INCLUDES_KEYS = {"users", "tweets", "media", "places", "polls"}
_ADDED_KEYS = ("group", "label", "party", "images", "lang")  # that a user may add to records


def read_json_posts(
    records: JsonRecords, options: InputOptions, may_unwrap: bool = True
) -> tuple[Schema | None, Iterator[Chunk]]:
    """Returns the schema, or None for a plain table, and the rows."""
    samples = [sample for sample in records.samples if isinstance(sample, dict)]
    paths = options.get_user_headers()
    # academictwitteR's users_*.json is a page's `includes`, whose tweets are other people's.
    if samples and get_path(samples[0], "users.username") and samples[0].keys() <= _INCLUDES_KEYS:
        return None, iter(())
    for sample in samples:
        for schema, item, item_paths in _find_schemas(sample):
            added = [key for key in _ADDED_KEYS if key in item or key in sample]
            schema_paths = schema.get_paths(with_repost_text=options.reposts)
            return schema, read_projection(records, schema_paths, paths + added, item_paths)
        for module in _PLATFORM_MODULES:
            if module.matches_record(sample):
                return module.PLATFORM.schema, merge_chunks(module.PLATFORM.read(records, paths))
    text_path = options.get_column_mapping().get("text", "")
    if any(get_path(sample, text_path) for sample in samples):
        prefixes = itertools.accumulate(text_path.split(".")[:-1], lambda x, y: f"{x}.{y}")
        lists = (x for x in prefixes if any(type(get_path(y, x)) is list for y in samples))
        return None, merge_chunks(read_json_table(records, paths, next(lists, None)))
    if may_unwrap and (unwrapped := records.unwrap()) is not records:
        return read_json_posts(unwrapped, options, may_unwrap=False)
    return None, merge_chunks(read_json_table(records, paths))


def _find_schemas(sample: dict[str, Any]) -> Iterator[tuple[Schema, Any, Sequence[str]]]:
    """Yields each schema of the record or of what it wraps, that item, and the items' paths."""
    for prefix in ("", *(x for x in ENVELOPES if x.partition(".")[0] in sample and " " not in x)):
        item = get_path(sample, prefix) if prefix else sample
        item = item[0] if isinstance(item, list) and item else item
        for schema in SCHEMAS if isinstance(item, dict) else ():
            # ^ must refer to the item's parent, so such records are unwrapped first.
            needs_parent = any(path[0] == "^" for path in schema.get_paths()) if prefix else False
            if not needs_parent and schema.matches(functools.partial(_has_path, item)):
                inner_paths = schema.items if _has_path(item, schema.items[0]) else [""]
                yield schema, item, [f"{prefix}.{path}".strip(".") for path in inner_paths]


def _has_path(item: Any, path: str) -> bool:
    key, _, rest = path.partition(".")
    return isinstance(item, dict) and key in item and (not rest or _has_path(item[key], rest))
