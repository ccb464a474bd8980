"""Groups made of those who follow one of two accounts, but not both."""

import numpy as np
import polars as pl

from polar_tf.config.inputs import InputOptions
from polar_tf.corpus.accounts import read_account_list
from polar_tf.corpus.ledger import FollowerCounts
from polar_tf.errors import InputError

BOTH = "\0both"  # the group of an account that is in both lists


class Followers:
    """Two lists of up to millions of ids, kept sorted, and as integers if possible."""

    name = "--followers"

    def __init__(self, options: InputOptions) -> None:
        files = options.get_follower_files()
        parts = {name: _read_ids(path, options.encoding) for name, path in sorted(files.items())}
        is_numeric = {name: [x.dtype == pl.UInt64 for x in part] for name, part in parts.items()}
        dtype = pl.UInt64 if all(map(all, is_numeric.values())) else pl.String
        self._lists = {
            name: pl.concat(part.cast(dtype) for part in parts.pop(name)).unique().sort()
            for name in sorted(files)
        }
        first, second = self._lists.values()
        if first.dtype == pl.String and _is_mostly_numeric(first) != _is_mostly_numeric(second):
            raise InputError(
                "--followers: one list holds ids and the other handles, so those who follow both "
                "cannot be matched. Give both lists in the same form."
            )
        self._both = first.filter(_is_in_sorted(first, second))
        self.counts = FollowerCounts({x: len(y) for x, y in self._lists.items()}, len(self._both))
        for name, ids in self._lists.items():
            if len(ids) == len(self._both):
                raise InputError(
                    f"--followers: everyone in {name}'s list is in the other list too."
                )

    def find_accounts(self, keys: pl.Series) -> pl.DataFrame:
        """Returns the `account` and `group` of each id or handle, null if it is not listed."""
        values = keys if self._both.dtype == pl.String else _to_integers(keys)
        lists = {BOTH: self._both, **self._lists}
        group = pl.coalesce(
            pl.when(_is_in_sorted(values, y)).then(pl.lit(x)) for x, y in lists.items()
        )
        matches = keys.to_frame("account").with_columns(group=group)
        return matches.with_columns(account=pl.when(pl.col("group").is_not_null()).then("account"))

    def get_example_id(self) -> str:
        return str(next(iter(self._lists.values()))[0])

    def draw_sample(self, size: int, seed: int, excluded: pl.Series) -> pl.DataFrame:
        """Returns an accounts table, shuffled within each group so that any prefix is a sample."""
        excluded = excluded if self._both.dtype == pl.String else _to_integers(excluded)
        ineligible = pl.concat([self._both, excluded.drop_nulls()]).sort()
        samples = []
        for index, (name, ids) in enumerate(self._lists.items()):
            eligible = ids.filter(~_is_in_sorted(ids, ineligible))
            rng = np.random.default_rng([seed, index])
            drawn = eligible.gather(rng.choice(len(eligible), min(size, len(eligible)), False))
            samples.append(pl.select(account_id=drawn.cast(pl.String), group=pl.lit(name)))
        return pl.concat(samples)


def _read_ids(path: str, encoding: str | None) -> list[pl.Series]:
    parts: list[pl.Series] = []
    for ids in read_account_list(path, "followers", encoding):
        is_irregular = (
            ~ids.str.contains(r"^\d+$") if _is_mostly_numeric(ids) else ids.str.contains(r"\s")
        )
        start = 0 if parts else (~is_irregular).arg_max() or 0  # past a title, or an unknown header
        for value in ids[start:].filter(is_irregular[start:]):
            raise InputError(
                f"--followers: {path} lists {value!r:.60}, which is not like its other accounts. "
                "Keep one id on each line."
            )
        ids = ids[start:]
        numbers = _to_integers(ids)
        parts.append((ids if numbers.has_nulls() else numbers).alias("account"))
    if not any(map(len, parts)):
        raise InputError(f"--followers: {path} lists no accounts.")
    return parts


def _to_integers(ids: pl.Series) -> pl.Series:
    """Casts ids to integers, with null for one that would not survive the round trip."""
    numbers = ids.cast(pl.UInt64, strict=False)
    return numbers.set(numbers.cast(pl.String) != ids, None)  # type: ignore[arg-type]


def _is_mostly_numeric(ids: pl.Series) -> bool:
    return ids.str.contains(r"^\d+$").sum() >= len(ids) / 2


def _is_in_sorted(values: pl.Series, sorted_values: pl.Series) -> pl.Series:
    if sorted_values.is_empty():
        return pl.repeat(False, len(values), eager=True)
    nearest = sorted_values.search_sorted(values).clip(upper_bound=len(sorted_values) - 1)
    return (sorted_values.gather(nearest) == values).fill_null(False)
