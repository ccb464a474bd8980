"""Saving and loading `ExampleTables`. The shards are written from the saved tables."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from polar_tf import files
from polar_tf.corpus.ledger import Ledger
from polar_tf.data.examples import ExampleTables
from polar_tf.data.ngrams import NGrams
from polar_tf.data.tokens import Tokens

# The version of these tables and of the records. It is part of every fingerprint.
FORMAT_VERSION = "1.0.0"

_FILE_STEMS = {
    "accounts": "accounts",
    "covariates": "covariates",
    "posts": "posts",
    "examples": "examples",
    "images": "pictures",
}
_TOKEN_STEMS = ("vocabulary", "token_ids", "token_offsets")
_LINK_STEMS = ("link_vocabulary", "link_ids", "link_offsets")
_LEDGERS = ("ledger", "picture_ledger")


def save_tables(tables: ExampleTables, directory: Path) -> None:
    """Writes `tables`, which must not be a view, atomically and with checksums."""
    with files.write_atomically(directory) as staging:
        staging.mkdir()
        for name, stem in _FILE_STEMS.items():
            files.write_parquet(staging / f"{stem}.parquet", getattr(tables, name))
        _save_tokens(tables.tokens, staging, _TOKEN_STEMS)
        if tables.links:
            _save_tokens(tables.links, staging, _LINK_STEMS)
        np.save(staging / "ngrams.npy", tables.ngrams.pairs)
        summary = {
            "format_version": FORMAT_VERSION,
            "groups": tables.groups,
            "posts_per_example": tables.posts_per_example,
            **{name: getattr(tables, name).as_dict() for name in _LEDGERS},
        }
        files.write_json(staging / "summary.json", summary)
        files.write_checksums(staging)


def load_tables(directory: Path) -> ExampleTables:
    """Reads saved tables. The token ids and n-grams are memory-mapped."""
    summary = json.loads((directory / "summary.json").read_bytes())
    ledger, picture_ledger = (Ledger(summary[n]["read"], summary[n]["dropped"]) for n in _LEDGERS)
    has_links = (directory / f"{_LINK_STEMS[0]}.parquet").exists()
    return ExampleTables(
        groups=tuple(summary["groups"]),
        posts_per_example=summary["posts_per_example"],
        tokens=load_tokens(directory),
        links=load_tokens(directory, _LINK_STEMS) if has_links else None,
        ngrams=NGrams(_map_array(directory, "ngrams")),
        ledger=ledger,
        picture_ledger=picture_ledger,
        identifiers=pl.Series(dtype=pl.String),
        capitalized_names=frozenset(),
        is_cleared=None,
        is_hidden=None,
        min_tokens=None,
        has_test_split=False,
        **{name: _read_table(directory, stem) for name, stem in _FILE_STEMS.items()},
    )


def load_tokens(directory: Path, stems: tuple[str, ...] = _TOKEN_STEMS) -> Tokens:
    """Reads only the tokens of saved tables."""
    arrays = (_map_array(directory, stem) for stem in stems[1:])
    return Tokens(_read_table(directory, stems[0])["token"], *arrays)


def _save_tokens(tokens: Tokens, directory: Path, stems: tuple[str, ...]) -> None:
    files.write_parquet(directory / f"{stems[0]}.parquet", tokens.vocabulary.to_frame())
    for stem, array in zip(stems[1:], (tokens.ids, tokens.offsets), strict=True):
        np.save(directory / f"{stem}.npy", array)


def _read_table(directory: Path, name: str) -> pl.DataFrame:
    return pl.read_parquet(directory / f"{name}.parquet", glob=False)


def _map_array(directory: Path, name: str) -> np.ndarray:
    return np.asarray(np.load(directory / f"{name}.npy", mmap_mode="r"))
