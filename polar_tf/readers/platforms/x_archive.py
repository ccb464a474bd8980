"""The archive that X gives an account's owner. Only its account, tweets and media are opened."""

import html
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from polar_tf.errors import InputError
from polar_tf.files import compute_fingerprint, set_permissions, write_atomically
from polar_tf.readers import streams
from polar_tf.readers.chunk import Chunk, build_text_column
from polar_tf.readers.formats.json_projection import read_projection
from polar_tf.readers.formats.json_records import JsonRecords, get_path, read_json_records
from polar_tf.readers.platforms.schema import SCHEMAS
from polar_tf.readers.sources import Source, open_sources

TWEETS_FILE = re.compile(r"(tweets?|community-tweet)(-part\d+)?\.js")
_NOTES_FILE = re.compile(r"note-tweet(-part\d+)?\.js")
_IMAGE_FILE = re.compile(r"tweets?_media/(\d+)-[^/]*\.(?:jpe?g|png|gif|webp)", re.IGNORECASE)
SCHEMA = next(schema for schema in SCHEMAS if schema.name == "X archive")


class ArchivedImages:
    """Assigns paths in the user's cache to zipped images, and unpacks those of kept posts."""

    def __init__(self) -> None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
        self._directory = cache / "polar_tf" / "archives"
        self._paths_by_archive: dict[Path, dict[Path, str]] = defaultdict(dict)

    def assign_path(self, image: Source) -> str:
        if image.archive is None or image.member is None:
            return str(image.path.absolute())
        name = compute_fingerprint(image.member.filename, image.member.CRC, image.member.file_size)
        path = str(self._directory / f"{name}{image.path.suffix}")
        self._paths_by_archive[Path(image.archive.filename or "")][image.path] = path
        return path

    def unpack(self, paths: Iterable[str]) -> None:
        """Writes those of `paths` that `assign_path` returned and that do not exist yet."""
        requested = set(paths) if self._paths_by_archive else set()
        for archive, assigned in self._paths_by_archive.items():
            set_permissions(self._directory)  # 0.1.0 left it world-readable
            with open_sources(archive) as sources:
                for source in sources:
                    path = assigned.get(source.path, "")
                    if path in requested and not Path(path).exists():
                        with write_atomically(Path(path)) as staging, staging.open("wb") as file:
                            file.writelines(streams.read_blocks(source))


def get_archive_root(tweets_file: Path) -> Path:
    return tweets_file.parent.parent if tweets_file.parent.name == "data" else tweets_file.parent


def read_archive(
    tweets_file: Source, siblings: list[Source], archived: ArchivedImages, paths: Sequence[str]
) -> Iterator[Chunk]:
    """Reads one part of the tweets. `siblings` are the files in its directory and below."""
    account, notes = _read_account(tweets_file, siblings), _read_notes(siblings)
    images = defaultdict(list)
    for source in siblings:
        if match := _IMAGE_FILE.fullmatch("/".join(source.path.parts[-2:])):
            images[match[1]].append(archived.assign_path(source))

    records = _read_script(tweets_file)
    is_wrapped = any(get_path(sample, "tweet") for sample in records.samples)  # older ones are not
    for chunk in read_projection(records, SCHEMA.get_paths(), paths, ["tweet" * is_wrapped]):
        tweets = chunk.rows.select(pl.coalesce("id_str", "id"), "created_at", "full_text").rows()
        columns = {
            "accountId": [account["accountId"]] * len(tweets),
            "username": [account.get("username")] * len(tweets),
            "tweets_media": [images.get(post_id) for post_id, _, _ in tweets],
            "full_text": [_get_full_text(text, time, notes) for _, time, text in tweets],
        }
        rows = chunk.rows.with_columns(**{x: build_text_column(y) for x, y in columns.items()})
        yield Chunk(rows, chunk.errors)


def _read_script(source: Source) -> JsonRecords:
    def read_json_blocks() -> Iterator[bytes]:
        blocks = streams.recode_to_utf8(source, streams.read_blocks(source), "utf-8")
        yield re.sub(rb"\A\s*window\.YTD[^=]*=|;\s*\Z", b"", next(blocks))
        yield from blocks

    return read_json_records(source, read_json_blocks())


def _read_account(tweets_file: Source, siblings: list[Source]) -> dict[str, Any]:
    for source in siblings:
        if source.path == tweets_file.path.with_name("account.js"):
            for record in _read_script(source).samples:
                if get_path(record, "account.accountId"):
                    return record["account"]
    raise InputError(
        f"{tweets_file} is part of an X archive, but no account.js with an accountId is beside "
        "it. Give the whole archive."
    )


def _read_notes(siblings: list[Source]) -> dict[str, list[str]]:
    """Returns the whole text of long posts by time of day: the archive links them by no id."""
    notes = defaultdict(list)
    for source in (x for x in siblings if _NOTES_FILE.fullmatch(x.path.name)):
        for _, records, _ in _read_script(source).decode(msgspec.json.decode):
            for record in records:
                if text := get_path(record, "noteTweet.core.text"):
                    notes[str(get_path(record, "noteTweet.createdAt"))[11:16]].append(text)
    return notes


def _get_full_text(text: str | None, time: str | None, notes: dict[str, list[str]]) -> str | None:
    for note in notes.get((time or "")[11:16], ()) if text and "…" in text else ():
        if (escaped := html.escape(note, quote=False))[:40] in str(text):
            return escaped
    return text
