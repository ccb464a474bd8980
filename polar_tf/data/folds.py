"""Assigning accounts to folds. Every split in the project is made here."""

import numpy as np
import polars as pl

from polar_tf.config.data import DataOptions
from polar_tf.errors import InputError
from polar_tf.progress import logger

TEST_FOLD = 0  # the fold of `test`, in a fold column that names splits
_TRAINING_NAMES = {"train", "training", "dev", "development", "val", "valid", "validation"}
_TEST_NAMES = {"test", "testing"}


def assign_stratified_folds(
    person_indices: np.ndarray, strata: np.ndarray, fold_count: int, seed: int | list[int]
) -> np.ndarray:
    """Returns each row's fold. A person has one fold, and each stratum's people are spread evenly.

    scikit-learn's `StratifiedGroupKFold` balances rows, not people.

    Args:
        person_indices: Shape [rows].
        strata: Shape [rows]. A person's stratum is that of their first row.
        fold_count: The number of folds.
        seed: The seed of the order within each stratum.
    """
    _, first_rows, inverse = np.unique(person_indices, return_index=True, return_inverse=True)
    permutation = np.random.default_rng(seed).permutation(len(first_rows))
    order = np.lexsort((permutation, strata[first_rows]))
    return (np.argsort(order) % fold_count)[inverse]


def get_person_indices(accounts: pl.DataFrame) -> np.ndarray:
    """Returns, for each account, the first row with its `person_id`, or its own if it has none."""
    if "person_id" not in accounts.columns:
        return np.arange(accounts.height)
    row = pl.col("row")
    first = pl.when(pl.col("person_id").is_null()).then(row).otherwise(row.min().over("person_id"))
    indexed = accounts.select("person_id").with_row_index("row")
    return indexed.select(first.cast(pl.Int64)).to_series().to_numpy()


def has_test_split(accounts: pl.DataFrame) -> bool:
    """Returns whether the column `fold` holds `train` and `test`, instead of names of folds."""
    if "fold" not in accounts.columns:
        return False
    names = set(_normalize_split_names(accounts).drop_nulls().unique())
    return bool(names & _TEST_NAMES) and names <= _TRAINING_NAMES | _TEST_NAMES


def get_fold_key(accounts: pl.DataFrame, options: DataOptions) -> object:
    """Returns what determines the folds besides `accounts`, for the data set's fingerprint."""
    if "fold" not in accounts.columns:
        return options.fold_count, options.seed
    # Release 0.1.0 numbered the names in sorted order, which for these two is the same.
    is_renumbered = has_test_split(accounts) and set(accounts["fold"]) != {"test", "train"}
    return "test_split" if is_renumbered else None


def _normalize_split_names(accounts: pl.DataFrame) -> pl.Series:
    return accounts["fold"].str.strip_chars().str.to_lowercase()


def assign_folds(accounts: pl.DataFrame, strata: np.ndarray, options: DataOptions) -> np.ndarray:
    """Returns each account's fold, from the column `fold` if `accounts` has one."""
    if "fold" not in accounts.columns:
        return assign_stratified_folds(
            get_person_indices(accounts), strata, options.fold_count, options.seed
        )
    if has_test_split(accounts):
        is_test = _normalize_split_names(accounts).is_in(_TEST_NAMES)
        accounts = accounts.with_columns(
            fold=is_test.replace_strict({True: "test", False: "train"})
        )
    _validate_fold_column(accounts)
    names = accounts["fold"]
    if options.folds not in (None, names.n_unique()):
        logger.info(f"The accounts table's {names.n_unique()} folds are used, not --folds.")
    numbers = names.cast(pl.UInt16, strict=False)
    is_numeric = not numbers.has_nulls() and numbers.n_unique() == names.n_unique()
    return (numbers if is_numeric else names.rank("dense") - 1).cast(pl.Int64).to_numpy()


def _validate_fold_column(accounts: pl.DataFrame) -> None:
    unassigned = accounts.filter(pl.col("fold").is_null())
    if unassigned.height:
        raise InputError(
            f"The fold column is empty for {unassigned.height} accounts, such as "
            f"{unassigned['account_id'][0]}. Fill it in, or remove the column."
        )
    if accounts["fold"].n_unique() < 2:
        raise InputError(
            f"The fold column holds one fold, {accounts['fold'][0]!r}; at least 2 are required. "
            "Assign more folds, or remove the column."
        )
    conflicts = accounts.filter(
        pl.col("fold").n_unique().over(pl.lit(pl.Series(get_person_indices(accounts)))) > 1
    )
    if conflicts.height:
        raise InputError(
            f"The accounts of person_id {conflicts['person_id'][0]} are in different folds, so a "
            "model would be tested on an author in its training data. Assign them one fold."
        )
