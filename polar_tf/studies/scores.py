"""The private file of out-of-fold scores."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from polar_tf import files
from polar_tf.statistics.accuracy import OutOfFoldPredictions

_ARRAYS_BY_COLUMN = {
    "example": "example_indices",
    "account": "account_indices",
    "person": "person_indices",
    "label": "labels",
    "score": "scores",
}


def write_scores(
    path: Path, predictions: OutOfFoldPredictions, account_ids: pl.Series | None = None
) -> None:
    """Writes `predictions`, with the data set's row indices.

    Args:
        account_ids: By account index. Their hashes identify an account across data sets.
    """
    columns = {column: getattr(predictions, name) for column, name in _ARRAYS_BY_COLUMN.items()}
    if account_ids is not None:
        digests = b"".join(hashlib.sha256(x.encode()).digest()[:8] for x in account_ids)
        columns["account_hash"] = np.frombuffer(digests, "<i8")[predictions.account_indices]
    files.write_parquet(path, pl.DataFrame(columns))


def read_scores(path: Path) -> OutOfFoldPredictions | None:
    """Returns predictions whose account indices are the hashes, or None if `path` has none."""
    try:
        table = pl.read_parquet(path.read_bytes())
        arrays = {name: table[column].to_numpy() for column, name in _ARRAYS_BY_COLUMN.items()}
        account_hashes = table["account_hash"].to_numpy()
        return replace(OutOfFoldPredictions(**arrays), account_indices=account_hashes)
    except FileNotFoundError, ValueError, pl.exceptions.PolarsError:
        return None
