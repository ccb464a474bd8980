"""Atomic writes, file permissions, locks and checksums.

Whatever is written here is private to its owner, unless the caller passes `is_public`. Below a
setgid directory that contains `SHARED_MARKER`, the group gets the owner's permissions too.
"""

import hashlib
import io
import itertools
import json
import shutil
import stat
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import polars as pl

from polar_tf.progress import logger
from polar_tf.threads import map_in_threads

SHARED_MARKER = ".polar_tf_shared"
ARCHIVE_DIRECTORY = "earlier"
_CHECKSUM_FILE = "sha256.json"


def _is_shared(path: Path) -> bool:
    # The setgid bit alone is no opt-in: most project directories on a cluster have it.
    return any(
        (parent / SHARED_MARKER).exists() and parent.stat().st_mode & stat.S_ISGID
        for parent in path.resolve().parents
    )


def set_permissions(path: Path, *, is_public: bool = False, recursive: bool = False) -> None:
    """Applies this module's permissions to a path that polar_tf created, if it exists."""
    is_shared = _is_shared(path)
    for entry in [path, *(path.rglob("*") if recursive else ())]:
        # Only the owner may call chmod, and file systems such as FAT have no modes.
        with suppress(FileNotFoundError, PermissionError):
            mode = entry.lstat().st_mode
            if not stat.S_ISLNK(mode):
                group_bits = (mode & stat.S_IRWXU) >> 3 if is_shared else 0
                entry.chmod(stat.S_IMODE(mode if is_public else mode & ~0o077) | group_bits)


def _make_directory(directory: Path, is_public: bool) -> None:
    for path in [*reversed(directory.parents), directory]:
        if not path.is_dir():
            path.mkdir(0o777 if is_public else 0o700, exist_ok=True)
            set_permissions(path, is_public=is_public)


def make_private_directory(directory: Path) -> None:
    """Creates `directory` and its missing parents. Existing directories keep their modes."""
    _make_directory(directory, is_public=False)


@contextmanager
def write_atomically(target: Path, writer: str = "", *, is_public: bool = False) -> Iterator[Path]:
    """Yields a staging path for a file or directory, then renames it to `target`.

    Args:
        writer: Distinguishes concurrent writers that hold no lock. Writers with the same name
            share a staging path, so each removes what a killed one left.
        is_public: Leaves the permissions of `target` and its new parents to the umask.
    """
    staging_directory = target.with_name(f".partial{writer}.{target.name}")
    staging = staging_directory / target.name
    _make_directory(target.parent, is_public)
    remove_path(staging_directory)
    make_private_directory(staging_directory)
    try:
        yield staging
        set_permissions(staging, is_public=is_public, recursive=True)
        if staging.is_dir() and target.is_dir():
            # A directory cannot be renamed over another, nor deleted atomically.
            target.rename(staging_directory / f"{target.name}.replaced")
        staging.replace(target)
    finally:
        remove_path(staging_directory)


def remove_path(path: Path) -> None:
    if path.is_dir(follow_symlinks=False):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def archive_paths(root: Path, paths: Sequence[Path]) -> Path:
    """Moves `paths`, which are below `root`, to a new `root/earlier/N`, and returns that."""
    candidates = (root / ARCHIVE_DIRECTORY / str(number) for number in itertools.count(1))
    archive = next(candidate for candidate in candidates if not candidate.exists())
    for path in paths:
        target = archive / path.relative_to(root)
        make_private_directory(target.parent)
        shutil.move(path, target)
        set_permissions(target)
    return archive


def write_bytes(path: Path, content: bytes | memoryview, *, is_public: bool = False) -> None:
    with write_atomically(path, is_public=is_public) as staging:
        staging.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_parquet(path: Path, table: pl.DataFrame) -> None:
    # Through a buffer, because Polars does not report a full disk as an OSError.
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    write_bytes(path, buffer.getbuffer())


def encode_json(value: object) -> bytes:
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode(errors="backslashreplace")


def write_json(path: Path, value: object) -> None:
    write_bytes(path, encode_json(value))


def compute_file_digest(path: Path | str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def compute_fingerprint(*parts: object) -> str:
    """Returns a 16-digit hash of the JSON-serializable `parts`."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def write_checksums(directory: Path, *, is_public: bool = False) -> None:
    """Records the digest of each file in `directory`, which marks it as complete."""
    content = encode_json(_compute_digests(directory))
    write_bytes(directory / _CHECKSUM_FILE, content, is_public=is_public)


def has_valid_checksums(directory: Path) -> bool:
    """Returns whether every file that `write_checksums` recorded is unchanged."""
    try:
        expected = json.loads((directory / _CHECKSUM_FILE).read_bytes())
        return _compute_digests(directory).items() >= expected.items()
    except FileNotFoundError, ValueError:
        return False


def _compute_digests(directory: Path) -> dict[str, str]:
    paths = sorted(p for p in directory.iterdir() if p.is_file() and p.name != _CHECKSUM_FILE)
    digests = map_in_threads(compute_file_digest, paths)
    return {path.name: digest for path, digest in zip(paths, digests, strict=True)}


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Creates `directory` and holds an exclusive lock, which is released if the process dies."""
    make_private_directory(directory)
    path = directory / ".lock"
    lock = filelock.FileLock(path, mode=0o660 if _is_shared(path) else 0o600)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        logger.info(f"Waiting for another run that is writing to {directory}.")
        lock.acquire()
    try:
        set_permissions(path)  # `mode` applies only to a new lock file
        yield
    finally:
        lock.release()


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with write_atomically(path, writer=uuid.uuid4().hex) as staging, staging.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def read_arrays(path: Path, *names: str) -> dict[str, np.ndarray] | None:
    """Returns the named arrays (by default all), or None if the file is missing or corrupt."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            return {name: arrays[name] for name in names or arrays.files}
    except FileNotFoundError:
        return None
    except PermissionError, MemoryError:
        raise
    except Exception:  # zipfile and NumPy raise many exception types for a corrupt file
        logger.info(f"{path} is corrupt and will be recomputed.")
        return None
