"""The accounts table, and plain lists of accounts.

Internally an account is identified by `account`, its normalized id (see `normalize_account_ids`).
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from polar_tf.corpus.account_keys import normalize_account_ids, normalize_handles
from polar_tf.corpus.groups import resolve_groups
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.readers.chunk import LINE, get_headers, to_text
from polar_tf.readers.columns import ColumnFinder, describe_missing_column
from polar_tf.readers.ids import read_ids, to_values
from polar_tf.readers.image_paths import resolve_path
from polar_tf.readers.tables import read_strict_table

_RESERVED = ("account", "account_id", "group", "fold", "person_id", "profile_image")


class AccountsTable:
    """`rows` has `account` and the columns of `Corpus.accounts`, for all groups.

    `handles` has each `account` with the `key` of every handle that the table gives it.
    """

    def __init__(self, path_or_frame: Any, encoding: str | None, finder: ColumnFinder) -> None:
        self.name = path_or_frame if isinstance(path_or_frame, str) else "accounts"
        chunks = [
            chunk.rows
            for chunk in read_strict_table(path_or_frame, "accounts", encoding, finder.is_known)
        ]
        table = pl.concat(chunks, how="diagonal") if chunks else pl.DataFrame(schema=[LINE])
        if not table.width - 1:
            raise InputError(f"{self.name} is empty: it has no account_id column.")
        rows, self.handles = self._extract_columns(table, finder)
        if "profile_image" in rows:
            directory = (
                Path(path_or_frame).absolute().parent
                if isinstance(path_or_frame, str)
                else Path.cwd()
            )
            paths = [x and resolve_path(x, directory) for x in rows["profile_image"]]
            rows = rows.with_columns(profile_image=pl.Series(paths, dtype=pl.String))
        names = pl.concat([rows.select(key="account", account="account"), self.handles])
        self.rows = self._deduplicate(rows)
        self._names = self._drop_shared_keys(names).join(
            self.rows.select("account", "group"), on="account"
        )

    def find_accounts(self, keys: pl.Series) -> pl.DataFrame:
        """Returns the `account` and `group` of each id or handle, null if it is not listed."""
        matches = keys.to_frame("key").join(
            self._names, on="key", how="left", maintain_order="left"
        )
        return matches.drop("key")

    def get_example_id(self) -> str:
        return self.rows["account_id"][0]

    def _extract_columns(
        self, table: pl.DataFrame, finder: ColumnFinder
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        header_by_role = {
            role: finder.find(role, get_headers(table), self.name)
            for role in ("group", "handle", "fold", "person_id", "profile_image")
        }
        account = _find_id_column(get_headers(table), self.name, finder)
        if account is None or header_by_role["group"] is None:
            role = "group" if account else "account_id"
            raise InputError(describe_missing_column(role, get_headers(table), self.name))
        headers = {"account_id": account, **header_by_role}
        logger.info(f"{self.name}: {', '.join(f'{x} from {y}' for x, y in headers.items() if y)}.")
        finder.account_roles = {x for x in headers if finder.find_mapped(x, get_headers(table))}
        ids = read_ids(table, account, self.name)
        if header_by_role["handle"]:
            ids = ids.fill_null(to_values(table[header_by_role["handle"]]))
        groups = to_text(table[header_by_role["group"]])
        for line in table[LINE].filter(ids.is_null() & groups.is_not_null()):
            raise InputError(
                f"{self.name}, line {line}: {account} is empty. Fill it in or delete the row."
            )

        rows = {"account_id": ids, "group": groups}
        for role in ("fold", "person_id", "profile_image"):
            if header := header_by_role[role]:
                rows[role] = read_ids(table, header, self.name)
        if "fold" in rows:
            rows["fold"] = rows["fold"].str.normalize("NFKC")
        for header in get_headers(table):
            if header not in (account, *header_by_role.values(), *_RESERVED):
                rows[header] = to_values(table[header])
        frame = pl.DataFrame({x: y for x, y in rows.items() if y.count() or x in _RESERVED[:3]})
        frame = frame.with_columns(account=normalize_account_ids(pl.col("account_id")))
        # A header repeated by concatenating two files is no account.
        is_account = ids.is_not_null() & (ids != account)
        if not is_account.any():
            raise InputError(f"{self.name} holds no accounts.")
        handles = to_values(table[header_by_role["handle"] or account])
        names = frame.select(key=normalize_handles(pl.lit(handles)), account="account")
        return frame.filter(is_account), names.filter(is_account).drop_nulls()

    def _deduplicate(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = resolve_groups(rows, self.name)
        for column in {"fold", "person_id"} & set(rows.columns):
            conflicts = rows.filter(pl.col(column).n_unique().over("account") > 1)
            for account in conflicts["account_id"].sort():
                raise InputError(
                    f"{self.name}: the account {account} is listed twice with a different "
                    f"{column}. Keep one of the rows."
                )
        first = ["account_id", "group"]
        rows = rows.select(*first, pl.exclude(first)).sort(pl.all(), nulls_last=True)
        return rows.unique("account", keep="first", maintain_order=True)

    @staticmethod
    def _drop_shared_keys(names: pl.DataFrame) -> pl.DataFrame:
        """Drops a handle that two rows share or that is another row's id: it identifies nobody."""
        return names.unique().filter(
            pl.col("key").is_unique() | (pl.col("key") == pl.col("account"))
        )


def read_account_list(path: str, flag: str, encoding: str | None) -> Iterator[pl.Series]:
    """Yields the accounts of a file with one per line, or of a table with a column of them."""
    finder = ColumnFinder({})

    def is_id_header(cell: str) -> bool:  # a handle such as `type` must not pass for a header
        return _find_id_column([cell], path, finder) is not None

    for chunk in read_strict_table(path, flag, encoding, is_id_header):
        rows = chunk.rows
        names = get_headers(rows)
        header = _find_id_column(names, path, finder)
        nonempty_headers = [
            name for name in names if header is None and to_text(rows[name]).count()
        ]
        if len(nonempty_headers) > 1:
            raise InputError(
                f"--{flag}: {path} has {len(nonempty_headers)} columns, and none is named "
                "account_id. Name the one with the accounts so, or keep only that one."
            )
        for column in [header] if header else nonempty_headers:
            ids = read_ids(rows, column, path).drop_nulls()
            if not ids.str.contains(r"^\d+$").all():
                ids = ids.to_frame().select(normalize_account_ids(pl.first())).to_series()
                ids = ids.filter(~ids.str.contains(r"^#|^$"))
            yield ids


def _find_id_column(names: list[str], table: str, finder: ColumnFinder) -> str | None:
    # Beside `account_id`, a column such as `user_id` is a covariate.
    exact_matches = [name for name in names if name.strip() == "account_id"]
    names = (
        exact_matches if exact_matches and not finder.find_mapped("account_id", names) else names
    )
    roles = ("account_id", "own_id", "sender_id", "handle", "sender")
    return next(filter(None, (finder.find(role, names, table) for role in roles)), None)
