"""Reads the files and data frames of `--posts`, detecting each one's format from its content."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from polar_tf.config.inputs import POSTS_TABLE, InputOptions
from polar_tf.errors import InputError
from polar_tf.readers.chunk import Chunk, get_headers
from polar_tf.readers.columns import ColumnFinder
from polar_tf.readers.dates import DateParser
from polar_tf.readers.error_log import NoPostsError, ParseErrorLog
from polar_tf.readers.field_map import build_field_map
from polar_tf.readers.formats.frames import read_frame
from polar_tf.readers.formats.json_records import JsonRecords
from polar_tf.readers.image_paths import IMAGE_SUFFIXES, MediaIndex, resolve_image_lists
from polar_tf.readers.platforms import x_archive
from polar_tf.readers.platforms.detection import read_json_posts
from polar_tf.readers.platforms.schema import Schema
from polar_tf.readers.post_table import FIELDS, PostConverter
from polar_tf.readers.sources import Source, find_files, open_sources
from polar_tf.readers.summary import ReadingSummary
from polar_tf.readers.tables import open_table
from polar_tf.threads import prefetch_items

_MIN_PREFETCH_BYTES = 2**20
# Converting a chunk takes milliseconds at any size, so small files are converted together.
_MAX_SMALL_BYTES, _MAX_SMALL_ROWS, _SMALL_FILE_BATCH_SIZE = 2**16, 100, 500
_NON_POST_SUFFIXES = (
    *IMAGE_SUFFIXES,
    *(".mp4", ".mov", ".webm", ".ogg", ".mp3", ".tgs", ".md", ".pdf", ".docx", ".pptx", ".html"),
    *(".py", ".ipynb", ".r", ".cfg", ".log", ".npz", ".keras"),
)
# These may well have columns such as `user` and `comment`.
_METADATA_STEMS = ("accounts", "readme", "codebook")


@dataclass
class _Table:
    names: list[str]  # of its files
    directory: Path
    file_format: str
    schema: Schema | None
    chunks: Iterable[Chunk]
    source: Source | None = None


class _IngestOutputError(InputError):
    """A search found a table that `ingest` wrote."""


class PostReader:
    """Iterates over the records of all inputs, as frames with the columns of `schema`.

    Args:
        output_path: A file to ignore, because the caller will replace it.
    """

    def __init__(
        self, options: InputOptions, finder: ColumnFinder, output_path: Path | None
    ) -> None:
        self.schema = pl.Schema(FIELDS | dict.fromkeys(finder.post_columns, pl.String()))
        self.error_log = ParseErrorLog()
        self.summary = ReadingSummary()
        self.archived_images = x_archive.ArchivedImages()
        self._options, self._finder = options, finder
        self._seen_paths = {output_path.resolve()} if output_path else set()
        patterns = sorted(x for x in options.posts if isinstance(x, str))
        self._files_by_pattern = {pattern: find_files(pattern, "posts") for pattern in patterns}
        self._media = MediaIndex(options.images)
        self._deferred: list[Source] | None = None  # during a search: the outputs of `ingest`

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for frame in (x for x in self._options.posts if not isinstance(x, str)):
            chunks = read_frame("posts", frame)
            yield from self._convert(_Table(["posts"], Path.cwd(), "data frame", None, chunks))
        for pattern, files in self._files_by_pattern.items():
            yield from self._read_pattern(pattern, files)

    def _read_pattern(self, pattern: str, files: list[Path]) -> Iterator[pl.DataFrame]:
        is_named = files == [Path(pattern)]
        ignored = self._seen_paths | (set() if is_named else self._options.get_account_files())
        new_files = {path: file for file in files if (path := file.resolve()) not in ignored}
        self._seen_paths.update(new_files)
        sources = [Source(file, file.stat().st_size) for file in new_files.values()]
        previous_count, self._deferred = self.error_log.valid_count, None if is_named else []
        yield from self._read_sources(sources, is_named)
        deferred, self._deferred = self._deferred or [], None
        # Beside other posts they may repeat those. A directory of nothing else is input.
        if self.error_log.valid_count == previous_count:
            yield from self._read_sources(deferred, is_named)
            return
        for source in deferred:
            self._seen_paths.discard(source.path.resolve())
            self.error_log.skipped_files.append(
                f"{source}, which ingest wrote. Name it to read it."
            )

    def _read_sources(self, sources: list[Source], is_named: bool) -> Iterator[pl.DataFrame]:
        tweets_files = [x for x in sources if x_archive.TWEETS_FILE.fullmatch(x.path.name)]
        roots = {x_archive.get_archive_root(x.path) for x in tweets_files}
        selected = [
            x for x in sources if x in tweets_files or self._is_selected(x, roots, is_named)
        ]
        tables = (self._open(source, sources) for source in selected)
        for _, group in itertools.groupby(tables, _get_merge_key):
            for batch in itertools.batched(group, _SMALL_FILE_BATCH_SIZE, strict=False):
                try:
                    if len(batch) > 1:
                        yield from self._convert(_merge_tables(batch), is_merged=True)
                        continue
                except InputError:
                    pass  # converted one at a time, the error names its file
                for table in batch:
                    yield from self._read_table(table, is_named)

    def _is_selected(self, source: Source, archive_roots: set[Path], is_named: bool) -> bool:
        # An archive's other files hold direct messages. Exports saved beside it are read.
        is_document = source.suffix in (".txt", *_NON_POST_SUFFIXES)
        subtrees = (root if is_document else root / "assets" for root in archive_roots)
        if source.suffix == ".js" or any(map(source.path.is_relative_to, subtrees)):
            return False
        if not is_named and source.path.name.lower().partition(".")[0] in _METADATA_STEMS:
            self.error_log.skipped_files.append(f"{source}, by its name. Name it to read it.")
            return False
        return is_named or source.suffix not in _NON_POST_SUFFIXES

    def _open(self, source: Source, sources: list[Source]) -> _Table:
        """Opens a file. A small one is parsed at once, so that its chunks are a list."""
        table = _Table([str(source)], source.directory, "zip", None, (), source)
        if x_archive.TWEETS_FILE.fullmatch(source.path.name):
            directory = source.path.parent
            if not source.archive:
                sources = [Source(path, 0) for path in find_files(str(directory), "posts")]
            siblings = [x for x in sources if x.path.is_relative_to(directory)]
            table.file_format, table.schema = "JSON", x_archive.SCHEMA
            paths = self._options.get_user_headers()
            table.chunks = x_archive.read_archive(source, siblings, self.archived_images, paths)
        elif source.archive or source.path.suffix.lower() != ".zip":
            table.file_format, data = open_table(
                source, self._options.encoding, self._finder.is_known
            )
            if isinstance(data, JsonRecords):
                table.schema, data = read_json_posts(data, self._options)
            table.chunks = prefetch_items(data) if source.size > _MIN_PREFETCH_BYTES else data
            if source.size < _MAX_SMALL_BYTES and table.file_format != "R data":  # may be no table
                table.chunks = list(data)
        return table

    def _read_table(self, table: _Table, is_named: bool) -> Iterator[pl.DataFrame]:
        source = table.source
        assert source
        if table.file_format == "zip":
            with open_sources(source.path) as members:
                yield from self._read_sources(members, is_named and len(members) == 1)
            return
        try:
            yield from self._convert(table)
        except _IngestOutputError:
            assert self._deferred is not None
            self._deferred.append(source)
        except NoPostsError as error:
            if is_named:
                raise
            self.error_log.skipped_files.append(str(error))
        if source.is_truncated:
            self.error_log.broken_records.append(f"{source}, at its end: the file is truncated")

    def _convert(self, table: _Table, is_merged: bool = False) -> Iterator[pl.DataFrame]:
        """Yields the posts. A merged table raises on anything that must name a file."""
        options, name = self._options, table.names[0]
        dates = DateParser(name, options.date_order, infer_order=not is_merged)
        with_groups = options.accounts is None and not options.followers
        can_defer = self._deferred is not None and table.source and not table.source.archive
        chunk = None
        for chunk in table.chunks:
            rows, posts = chunk.rows, self.schema.to_frame()
            if can_defer and set(POSTS_TABLE) <= set(rows.columns):
                raise _IngestOutputError
            if rows.height or (get_headers(rows) and not table.schema):
                field_map = build_field_map(rows, table.schema, self._finder, name, with_groups)
                chunk = PostConverter(chunk, field_map, name).convert(dates, options)
                if is_merged and chunk.errors:
                    raise InputError(name)
                if rows.height:
                    self.summary.add(table.names, table.file_format, field_map, rows)
                posts = self._add_images(chunk.rows, table.directory)
            errors = (f"{name}, line {line}: {cause}" for line, cause in sorted(chunk.errors))
            self.error_log.broken_records += errors
            self.error_log.add_valid(posts.height)
            yield posts
        if chunk is None:
            state = "is empty" if table.file_format == "empty" else "holds no posts"
            raise NoPostsError(f"No posts: {name} {state}.")

    def _add_images(self, posts: pl.DataFrame, directory: Path) -> pl.DataFrame:
        images = resolve_image_lists(posts["images"], directory)
        images = images.fill_null(self._media.find_paths(posts["media"], directory))
        absent = (pl.lit(None, pl.String).alias(x) for x in self.schema if x not in posts.columns)
        return posts.with_columns(absent, images=images)[self.schema.names()]


def _get_merge_key(table: _Table) -> Any:
    """Returns a key that is equal only for small, valid tables with the same columns."""
    if isinstance(table.chunks, list) and len(table.chunks) == 1 and table.source:
        rows, errors = table.chunks[0].rows, table.chunks[0].errors
        if rows.height <= _MAX_SMALL_ROWS and not errors and not table.source.is_truncated:
            return table.directory, table.file_format, table.schema, rows.columns, rows.dtypes
    return object()


def _merge_tables(tables: tuple[_Table, ...]) -> _Table:
    rows = pl.concat((chunk.rows for table in tables for chunk in table.chunks), rechunk=True)
    return dataclasses.replace(tables[0], names=[x.names[0] for x in tables], chunks=[Chunk(rows)])
