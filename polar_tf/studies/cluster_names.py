"""The file in which the user renames and merges clusters. It is never overwritten."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from polar_tf import files
from polar_tf.errors import InputError
from polar_tf.readers.chunk import LINE, get_headers, to_text
from polar_tf.readers.tables import read_strict_table
from polar_tf.report.tables import Column, Table

_COLUMNS = ("cluster", "name")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


def deduplicate_names(names: Sequence[str]) -> list[str]:
    """Appends a number to duplicate names, whose clusters would otherwise be merged."""
    keys: list[str] = []
    numbered = []
    for name in names:
        keys.append(_normalize_name(name))
        occurrence_count = keys.count(keys[-1])
        numbered.append(name if occurrence_count == 1 else f"{name} ({occurrence_count})")
    return numbered


def ensure_names_file(directory: Path, suggested: Mapping[str, str]) -> Path:
    """Returns the names file, creating it from `suggested` (names by cluster id) if missing."""
    original = directory / "names.csv"
    candidates = _list_names_files(directory)
    if not candidates:
        files.write_bytes(original, _encode_names(suggested))
        return original
    edited = find_edited_names_files(directory, suggested)
    if len(edited) > 1:
        raise InputError(f"Both {edited[0]} and {edited[1]} name the clusters. Move one away.")
    return (edited or candidates)[0]


def find_edited_names_files(directory: Path, suggested: Mapping[str, str]) -> list[Path]:
    """Returns the names files that differ from the one that `suggested` gives."""
    # A spreadsheet saves under its own suffix, and leaves the original as it was.
    original = _encode_names(suggested)
    return [path for path in _list_names_files(directory) if path.read_bytes() != original]


def _list_names_files(directory: Path) -> list[Path]:
    return [x for x in sorted(directory.glob("names.*")) if x.suffix.lower() in _TABLE_SUFFIXES]


def _encode_names(names: Mapping[str, str]) -> bytes:
    table = Table("names", "", [Column(title) for title in _COLUMNS], list(names.items()))
    return table.to_csv().encode()


def read_names(path: Path, suggested: Mapping[str, str]) -> list[str]:
    """Returns a name for each id of `suggested`, identical for the clusters to merge."""
    user_names: dict[str, str] = {}
    for line, cluster, name in _read_rows(path):
        if cluster not in suggested:
            raise InputError(
                f"{path}, line {line}: there is no cluster {cluster!r}. The ids run from "
                f"{min(suggested)} to {max(suggested)}; names of another clustering do not apply."
            )
        if _normalize_name(user_names.setdefault(cluster, name)) != _normalize_name(name):
            raise InputError(f"{path}, line {line}: {cluster} has a second name. Keep one.")
    canonical_names: dict[str, str] = {}
    names = [user_names.get(cluster) or name for cluster, name in suggested.items()]
    return [canonical_names.setdefault(_normalize_name(name), name) for name in names]


def _read_rows(path: Path) -> list[tuple[int, str, str]]:
    rows = []
    for chunk in read_strict_table(
        str(path), "workdir", None, lambda header: _normalize_name(header) in _COLUMNS
    ):
        header_by_name = {_normalize_name(header): header for header in get_headers(chunk.rows)}
        if not header_by_name.keys() >= set(_COLUMNS):
            raise InputError(
                f"{path} needs the columns cluster and name. Restore them, or delete the file to "
                "start again from the suggested names."
            )
        clusters, names = (to_text(chunk.rows[header_by_name[c]]).fill_null("") for c in _COLUMNS)
        for line, cluster, name in zip(chunk.rows[LINE], clusters, names, strict=True):
            if cluster or name:
                rows.append((line, _normalize_name(cluster), " ".join(name.split())))
    return rows


def _normalize_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
