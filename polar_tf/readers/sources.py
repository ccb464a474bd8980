"""Finds the files behind paths, directories, globs and zip archives."""

import functools
import glob
import itertools
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.readers.own_outputs import build_output_test

_COMPRESSION_SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz")


@dataclass(eq=False)
class Source:
    """A file on disk, or the member `member` of the zip archive `archive`."""

    path: Path  # for a member, the archive's path followed by the member's
    size: int  # as stored
    archive: zipfile.ZipFile | None = None
    member: zipfile.ZipInfo | None = None
    is_truncated: bool = False  # known only after reading to the end

    def __str__(self) -> str:
        return str(self.path)

    @functools.cached_property
    def suffix(self) -> str:
        """The extension under any compression."""
        name = Path(self.path.name.lower())
        return Path(name.stem).suffix if name.suffix in _COMPRESSION_SUFFIXES else name.suffix

    @property
    def directory(self) -> Path:
        """The base of relative paths inside the file."""
        return Path((self.archive and self.archive.filename) or self.path).absolute().parent

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            file = self.archive.open(self.member or "") if self.archive else self.path.open("rb")
        except (OSError, RuntimeError, zipfile.BadZipFile) as error:  # a password: RuntimeError
            raise InputError(f"{self} cannot be opened: {error}.") from None
        with file:
            yield file


def find_files(pattern: str, flag: str) -> list[Path]:
    """Lists the files of a path, directory or glob, except hidden ones and polar_tf's outputs.

    An output that `pattern` names literally, or a path inside one, is not excluded.
    """
    matches = [pattern] if Path(pattern).exists() else glob.glob(pattern, recursive=True)  # noqa: PTH207
    if not pattern or not matches:
        raise InputError(f"--{flag}: {pattern} does not exist. Check the path.")
    literal_parts = itertools.takewhile(
        lambda part: matches == [pattern] or glob.escape(part) == part, Path(pattern).parts
    )
    root, is_output = Path(*literal_parts), build_output_test()

    @functools.cache
    def find_output(path: Path) -> Path | None:
        if path in (root, path.parent):
            return None
        return find_output(path.parent) or (path if is_output(path) else None)

    paths = sorted({path for match in matches for path in _walk(Path(match), find_output)})
    if outputs := sorted({str(output) for path in paths if (output := find_output(path))}):
        logger.info(f"--{flag}: skipped the outputs of polar_tf: {', '.join(outputs)}.")
    if not (files := [path for path in paths if not find_output(path)]):
        raise InputError(f"--{flag}: {pattern} holds no files.")
    return files


@contextmanager
def open_sources(path: Path) -> Iterator[list[Source]]:
    """Yields the file itself, or the members of a zip archive."""
    if path.suffix.lower() != ".zip":
        yield [Source(path, path.stat().st_size)]
        return
    try:
        archive = zipfile.ZipFile(path)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be unzipped: {error}. Download it again.") from None
    with archive:
        yield [
            Source(path / member.filename.lstrip("/"), member.compress_size, archive, member)
            for member in sorted(archive.infolist(), key=lambda member: member.filename)
            if not member.is_dir() and not any(map(_is_hidden, Path(member.filename).parts))
        ]


@contextmanager
def open_single_source(path: str, flag: str) -> Iterator[Source]:
    if not Path(path).exists() or Path(path).is_dir():
        raise InputError(f"--{flag}: {path} does not exist or is not a file. Check the path.")
    with open_sources(Path(path)) as sources:
        if len(sources) != 1:
            raise InputError(f"--{flag}: {path} holds {len(sources)} files. Name just one.")
        yield sources[0]


def _walk(path: Path, find_output: Callable[[Path], Path | None]) -> Iterator[Path]:
    """Yields the files below `path`, and the output directories in place of their files."""
    if not path.is_dir():
        yield path
        return
    visited = set()
    for name, subdirectories, files in os.walk(path, onerror=_raise_unlistable, followlinks=True):
        directory, real_path = Path(name), Path(name).resolve()
        subdirectories[:] = sorted(itertools.filterfalse(_is_hidden, subdirectories))
        if find_output(directory) or real_path in visited:
            subdirectories.clear()
            yield from filter(find_output, [directory])
        else:
            yield from (directory / file for file in files if not _is_hidden(file))
        visited.add(real_path)


def _raise_unlistable(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be listed: {error.strerror}.")


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$", "__MACOSX", "Thumbs.db"))
