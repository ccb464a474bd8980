"""Replaces the generated files of a report directory, and preserves the user's files."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from polar_tf import files
from polar_tf.progress import logger

_MANIFEST_FILE = ".manifest.json"
# The subdirectories in which release 0.1.0 wrote every file in two formats.
_FORMAT_PAIRS = {"tables": (".csv", ".tex"), "figures": (".svg", ".pdf")}


def write_report_directory(
    directory: Path, contents: Mapping[str, bytes], source_name: str | None = None
) -> None:
    """Writes `contents` by relative path, in order, after removing the previous report's files.

    A generated file that the user may have edited, or a user's file that has one of the new
    paths, is moved to `earlier/` beside `directory`.

    Args:
        source_name: The file from which `contents` were made. It is only replaced atomically, so
            that an interruption cannot lose it.
    """
    previous = read_manifest(directory)
    modified = []
    for name in reversed([*(contents.keys() - previous.keys()), *previous]):
        path = directory / name
        if name == source_name:
            continue
        if path.is_file() and files.compute_file_digest(path) == previous.get(name):
            path.unlink()
        elif path.exists(follow_symlinks=False):
            modified.append(path)
    if modified:
        archive = files.archive_paths(directory.parent, modified)
        logger.info(f"Moved the files of {directory} that may have been edited to {archive}.")
    manifest = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}
    for name, content in {_MANIFEST_FILE: files.encode_json(manifest), **contents}.items():
        files.write_bytes(directory / name, content, is_public=True)


def read_manifest(directory: Path) -> dict[str, str | None]:
    """Returns the digest of each generated file by relative path, or None where it is unknown."""
    try:
        manifest = json.loads((directory / _MANIFEST_FILE).read_bytes())
    except FileNotFoundError, ValueError:
        names = [
            f"{subdirectory}/{path.stem}{suffix}"
            for subdirectory, suffixes in _FORMAT_PAIRS.items()
            for path in directory.glob(f"{subdirectory}/*{suffixes[0]}")
            if path.with_suffix(suffixes[1]).exists()
            for suffix in suffixes
        ]
        return dict.fromkeys([*names, "index.html", "result.json"])
    # The manifest decides what is deleted, so it may name nothing outside `directory`.
    return {
        name: digest
        for name, digest in manifest.items()
        if not Path(name).is_absolute() and ".." not in Path(name).parts
    }


def make_report_private(directory: Path) -> None:
    """Makes the generated files of an archived report private. The user's keep their modes."""
    for name in [_MANIFEST_FILE, *read_manifest(directory)]:
        files.set_permissions(directory / name)
        files.set_permissions((directory / name).parent)
