"""Finds the files of the images that an export mentions. Nothing is ever downloaded."""

import functools
import os
import re
from pathlib import Path

import polars as pl

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif")
_EXTENSION = "|".join(suffix[1:] for suffix in IMAGE_SUFFIXES)
# A file name or URL's stem, or a bare key. The first branch consumes Twitter's video thumbnails.
_MEDIA_STEM = re.compile(rf"_thumb/[^\s\"']*|\b([\w-]+)(?:\.(?:{_EXTENSION})|\?|$)", re.MULTILINE)


def resolve_image_lists(cells: pl.Series, directory: Path) -> pl.Series:
    """Converts cells that list files to absolute paths, one per line. URLs are omitted."""
    if not cells.count():
        return cells

    def resolve_cell(cell: str) -> str | None:
        paths = (resolve_path(name, directory) for name in cell.split("\n"))
        return "\n".join(filter(None, paths)) or None

    # Commas and spaces occur in names too, so they separate only after an extension.
    lists = (
        cells.str.replace_all(r"""^\[\s*["']?|["']?\s*\]$""", "")
        .str.replace_all(rf"""(?i)(\.(?:{_EXTENSION}))["']?[\s,;|]+["']?""", "$1\n")
        .str.replace_all("|", "\n", literal=True)
    )
    return pl.Series([resolve_cell(cell) if cell else None for cell in lists], dtype=pl.String)


def resolve_path(name: str, directory: Path) -> str | None:
    name = name.strip().replace("\\", "/")
    return os.path.normpath(directory / name) if name and "://" not in name else None


class MediaIndex:
    """Finds a platform's images under their own names, beside the export or in `--images`."""

    def __init__(self, image_directory: str | None) -> None:
        self._directories = [Path(image_directory).absolute()] if image_directory else []
        self._index_directory = functools.cache(_index_by_stem)

    def find_paths(self, cells: pl.Series, directory: Path) -> pl.Series:
        """Converts cells with URLs or media keys to the paths of saved images, one per line."""
        directories = [*self._directories, directory, directory / "media", directory / "images"]
        indexes = list(
            filter(None, map(self._index_directory, directories if cells.count() else ()))
        )
        if not indexes:
            return cells.clear(len(cells))

        def find_cell_paths(cell: str) -> str | None:
            stems = _MEDIA_STEM.findall(cell)
            paths = (next((x[stem] for x in indexes if stem in x), None) for stem in stems)
            return "\n".join(dict.fromkeys(filter(None, paths))) or None

        return pl.Series([find_cell_paths(x) if x else None for x in cells], dtype=pl.String)


def _index_by_stem(directory: Path) -> dict[str, str]:
    files = sorted(directory.iterdir()) if directory.is_dir() else []
    return {x.stem: os.path.normpath(x) for x in files if x.suffix.lower() in IMAGE_SUFFIXES}
