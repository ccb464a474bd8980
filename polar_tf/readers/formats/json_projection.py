"""Reads chosen paths of JSON records as columns, and skips the rest of each record."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from polar_tf.readers.chunk import (
    LINE,
    Chunk,
    build_chunk,
    build_text_column,
    get_headers,
    merge_chunks,
)
from polar_tf.readers.formats.json_records import BATCH_SIZE, DecodedBatch, JsonRecords


def read_projection(
    records: JsonRecords, paths: list[str], user_paths: Sequence[str], item_paths: Sequence[str]
) -> Iterator[Chunk]:
    """Yields a row for each item, which is several times faster than decoding whole records.

    Args:
        paths: The columns, relative to the item, or with a leading ^ to the record. A trailing ?
            tests whether the key exists.
        user_paths: Columns that are omitted if empty, relative to the item or to the record.
        item_paths: Where in a record the items, or lists of them, are. "" is the record itself.
    """
    user_paths = [x for x in user_paths if x.isprintable() and not set(x) & set('"\\?')]
    all_paths = (*paths, *(f"^{path}" for path in user_paths), *user_paths)
    decoder = _build_decoder(all_paths, tuple(item_paths))
    for chunk in merge_chunks(_project(records.decode(decoder.decode), all_paths, item_paths)):
        rows = chunk.rows
        if all(rows[header].has_nulls() for header in get_headers(rows)):
            is_empty = pl.all_horizontal(pl.exclude(LINE).is_null(), pl.col(LINE) > 0)
            cause = "not like the file's other records"
            chunk.errors += [(line, cause) for line in rows.filter(is_empty)[LINE]]
            rows = rows.filter(~is_empty)
        names = {f"^{x}": x for x in user_paths if x not in rows and f"^{x}" not in paths}
        rows = rows.rename(names, strict=False)
        absent_paths = (path for path in paths if path not in rows)
        absent = (pl.lit(None, pl.String).alias(x) for x in absent_paths)
        yield Chunk(rows.with_columns(absent), chunk.errors)


def _project(
    batches: Iterable[DecodedBatch], paths: Sequence[str], item_paths: Sequence[str]
) -> Iterator[Chunk]:
    """Yields small chunks with the columns that have values."""
    for lines, roots, errors in batches:
        items, root_indices = _collect_items(roots, item_paths)
        root_level, line_numbers = _Level(roots), np.array(lines, np.int64)[root_indices]
        for start in range(0, max(len(items), 1), BATCH_SIZE):
            window = slice(start, start + BATCH_SIZE)
            item_level, columns = _Level(items[window]), {}
            for path in paths:
                base = root_level if path[0] == "^" else item_level
                if not (level := base.select(path.lstrip("^"))).is_absent:
                    column = level.to_column()
                    columns[path] = column[root_indices[window]] if base is root_level else column
            yield build_chunk(columns, line_numbers[window], [] if start else errors)


class _Level:
    """The values at one path of a batch of records."""

    def __init__(self, nodes: Sequence[Any]) -> None:
        self.nodes = nodes
        self.is_absent = not nodes or (nodes[0] is None and nodes.count(None) == len(nodes))

    def select(self, path: str) -> _Level:
        if not path or self.is_absent:
            return self
        key, _, rest = path.partition(".")
        return self._children.get(_encode_key(key), _Level(())).select(rest)

    @functools.cached_property
    def _children(self) -> dict[str, _Level]:
        """The values of every key."""
        types = set(map(type, self.nodes)) - {type(None)}
        lists = (x for x in self.nodes if type(x) is list) if list in types else ()
        all_types = types | {type(item) for items in lists for item in items}
        structs: list[Any] = [x for x in all_types if issubclass(x, msgspec.Struct)]
        if len(structs) == len(types) == 1 and list not in types:
            empty = structs[0]()
            columns = transpose_structs([node or empty for node in self.nodes], structs[0])
            return {name: _Level(values) for name, values in columns.items()}
        names = {name for struct in structs for name in struct.__struct_fields__}
        return {name: _Level(_get_children(self.nodes, name)) for name in names}

    def to_column(self) -> pl.Series:
        types = set(map(type, self.nodes)) - {type(None)}
        if types == {bool}:
            return pl.Series(self.nodes, dtype=pl.Boolean)
        if types == {msgspec.Raw}:
            return pl.Series([x is not None or None for x in self.nodes], dtype=pl.Boolean)
        if any(issubclass(x, msgspec.Struct) for x in types):  # read only by its children
            return build_text_column([x if type(x) in (str, int) else None for x in self.nodes])
        return build_text_column(self.nodes)


def transpose_structs(structs: list[Any], struct_type: Any) -> dict[str, list[Any]]:
    """Returns the values of each field. Keeping a tuple for each struct would trigger the GC."""
    names = struct_type.__struct_fields__
    values = list(itertools.chain.from_iterable(map(msgspec.structs.astuple, structs)))
    return {name: values[index :: len(names)] for index, name in enumerate(names)}


def _collect_items(roots: list[Any], item_paths: Sequence[str]) -> tuple[list[Any], np.ndarray]:
    """Returns the items, and the index of each one's root. A missing first path gives a None."""
    items: list[Any] = []
    index_parts: list[np.ndarray] = []
    for path in item_paths:
        nodes, indices = roots, np.arange(len(roots))
        for key in path.split(".") if path else ():
            nodes = _get_children(nodes, _encode_key(key))
            if index_parts:
                indices = indices[[node is not None for node in nodes]]
                nodes = [node for node in nodes if node is not None]
            if list in map(type, nodes):
                lists = [node if type(node) is list else [node] for node in nodes]
                nodes, indices = list(itertools.chain(*lists)), indices.repeat([*map(len, lists)])
        items += nodes
        index_parts.append(indices)
    return items, np.concatenate(index_parts)


def _get_children(nodes: Sequence[Any], name: str) -> list[Any]:
    get = _get_attribute if list in map(type, nodes) else getattr
    return [get(node, name, None) for node in nodes]


def _get_attribute(node: Any, name: str, default: None) -> Any:
    if type(node) is not list:
        return getattr(node, name, default)
    values = [_get_attribute(item, name, default) for item in node]
    return [value for value in values if value is not None] or None


@functools.cache
def _encode_key(key: str) -> str:
    return f"_{key.encode().hex()}"


@functools.cache
def _build_decoder(paths: tuple[str, ...], item_paths: tuple[str, ...]) -> msgspec.json.Decoder:
    def build_struct(tree: dict[str, Any]) -> Any:
        fields = [(_encode_key(key), build_type(key, child), None) for key, child in tree.items()]
        names = {_encode_key(key): key.removesuffix("?") for key in tree}
        return msgspec.defstruct("Node", fields, rename=names, gc=False)

    def build_type(key: str, tree: dict[str, Any]) -> Any:
        if not tree:
            return msgspec.Raw if key.endswith("?") else Any
        node = build_struct(tree) | str | int | float | bool | None
        return node | list[node]  # type: ignore[valid-type]

    root: dict[str, Any] = {}
    for path, item_path in itertools.product(paths, item_paths):
        full_path = path[1:] if path.startswith("^") else f"{item_path}.{path}".lstrip(".")
        functools.reduce(lambda tree, key: tree.setdefault(key, {}), full_path.split("."), root)
    return msgspec.json.Decoder(build_struct(root), float_hook=str)
