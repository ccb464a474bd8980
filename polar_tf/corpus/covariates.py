"""The user's own columns of the accounts table."""

import re

import numpy as np
import polars as pl

from polar_tf.errors import InputError

MIN_ANONYMOUS_COUNT = 10  # a value that this many people share identifies none of them

_RESERVED_COLUMNS = ("account_id", "group", "fold", "person_id", "profile_image")
_IDENTIFIER_HEADER = re.compile(
    r"handle|screen|user|name|acct|account|author|twitter|(^|_)id$", re.IGNORECASE
)
_NAME_PART_HEADER = re.compile(
    r"(first|last|middle|given|family|maiden|sur|fore|vor|nach|familien|^[fl])[\W_]*name"
    r"|name[\W_]*(first|last)|^(first|last|nome?|prénom|prenom)$"
    r"|nombre|apellido|cognom|sobrenome|namn|navn|naam|nazwisko|imię|имя|фамилия|姓|名|이름",
    re.IGNORECASE,
)
_MIN_DISTINCT_SHARE = 0.5
_NAME = r"^\s*(\S+\s*){1,6}$"  # longer values are free text
_MAX_NUMERIC_LEVELS = 10
_QUANTILE_COUNT = 5


def get_covariate_names(accounts: pl.DataFrame) -> list[str]:
    return [name for name in accounts.columns if name not in _RESERVED_COLUMNS]


def get_identifier_values(accounts: pl.DataFrame) -> pl.Series:
    """Returns the ids, handles and names in the table. Only a personal name contains white space.

    A column holds them if its header says so, or if most of its values are distinct.
    """
    person = pl.coalesce(pl.col("^person_id$"), pl.col("account_id")).cast(pl.String)
    values, name_parts = [], []
    for header in accounts.drop("group", "fold", "profile_image", strict=False).columns:
        # By index, as pl.col would parse a header such as "*" as a selector.
        column = pl.nth(accounts.get_column_index(header)).cast(pl.String)
        is_rare = person.n_unique().over(column) < MIN_ANONYMOUS_COUNT
        texts = accounts[header].cast(pl.String).drop_nulls()
        if _NAME_PART_HEADER.search(header):
            name_parts.append(column)
        elif _IDENTIFIER_HEADER.search(header):
            values.append(column.filter(is_rare))
        elif texts.n_unique() > _MIN_DISTINCT_SHARE * len(texts):
            is_name = is_rare & column.str.contains(_NAME) & column.str.contains(r"\p{L}")
            name_parts.append(pl.when(is_name).then(column))
    if name_parts:
        # The space keeps a lone family name, such as Young, from being taken for a handle.
        values += [part + " " for part in name_parts]
        values.append(pl.concat_str(name_parts, separator=" ", ignore_nulls=True) + " ")
    return pl.concat([accounts.select(value).to_series() for value in values]).drop_nulls()


def parse_numbers(column: pl.Series) -> np.ndarray | None:
    """Returns the column as floats with NaN for null, or None if any value is not a number."""
    numbers = column.cast(pl.String).cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        return None
    return np.where(numbers.is_finite().fill_null(False), numbers.to_numpy(), np.nan)


def get_covariate_levels(accounts: pl.DataFrame, name: str, *, flag: str) -> pl.Series:
    """Returns a covariate as text. A numeric one with many values is binned into quintiles."""
    if name not in get_covariate_names(accounts):
        raise InputError(
            f"--{flag} names {name!r}, which is not a covariate in the accounts table. "
            f"It has: {', '.join(get_covariate_names(accounts)) or 'none'}."
        )
    numbers = parse_numbers(accounts[name])
    if numbers is None or len(np.unique(numbers[~np.isnan(numbers)])) <= _MAX_NUMERIC_LEVELS:
        return accounts[name].cast(pl.String)
    edges = np.nanquantile(numbers, np.arange(1, _QUANTILE_COUNT) / _QUANTILE_COUNT)
    levels = [f"fifth {n + 1} of {_QUANTILE_COUNT}" for n in np.searchsorted(edges, numbers)]
    return pl.Series(name, levels).scatter(np.flatnonzero(np.isnan(numbers)), None)
