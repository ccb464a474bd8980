"""Reads the posts in one pass: matches them to accounts, filters them, and keeps the ledger."""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from polar_tf.config.inputs import POSTS_TABLE, InputOptions
from polar_tf.corpus import filters
from polar_tf.corpus.account_keys import normalize_account_ids, normalize_handles
from polar_tf.corpus.accounts import AccountsTable, read_account_list
from polar_tf.corpus.covariates import get_identifier_values
from polar_tf.corpus.followers import Followers
from polar_tf.corpus.groups import resolve_groups
from polar_tf.corpus.image_directory import ImageDirectory
from polar_tf.corpus.ledger import FollowerCounts, Ledger
from polar_tf.errors import InputError
from polar_tf.progress import logger, track_progress
from polar_tf.readers.chunk import Chunk, merge_chunks
from polar_tf.readers.columns import ColumnFinder
from polar_tf.readers.post_reader import PostReader
from polar_tf.threads import prefetch_items


class PostLoader:
    """Exhaust `read_batches`, then call `get_accounts` and `select_rows`.

    The caller keeps the batches, in memory or on disk. Nothing here grows with the text.
    """

    def __init__(self, options: InputOptions, output_path: Path | None = None) -> None:
        self._options = options
        self._finder = ColumnFinder(options.get_column_mapping(), options.post_columns)
        self._reader = PostReader(options, self._finder, output_path)
        self.error_log = self._reader.error_log
        self.unpack_images = self._reader.archived_images.unpack
        self.post_columns = [pl.col(x).alias(y) for x, y in self._finder.post_columns.items()]
        self.account_list: AccountsTable | Followers | None = None
        if options.accounts is not None:
            self.account_list = AccountsTable(options.accounts, options.encoding, self._finder)
        elif options.followers:
            self.account_list = Followers(options)
        self.image_directory = ImageDirectory(options.images) if options.images else None
        self.image_only_batches: list[pl.DataFrame] = []
        self.excluded = read_excluded_accounts(options)
        self._authors: list[pl.DataFrame] = []
        self._dropped: Counter[str] = Counter()
        self._deleted_ids = pl.Series(dtype=pl.String)
        self._row_count = 0

    @property
    def followers(self) -> FollowerCounts | None:
        return self.account_list.counts if isinstance(self.account_list, Followers) else None

    def read_batches(self) -> Iterator[pl.DataFrame]:
        """Yields the records that pass the rules for one record, numbered in `filters.ROW`."""
        frames = itertools.chain([self._reader.schema.to_frame()], self._reader)  # at least one
        with track_progress(None, "Reading posts", unit="records") as progress:
            for chunk in prefetch_items(merge_chunks(map(Chunk, frames))):
                progress.update(chunk.rows.height)
                yield self._apply_record_rules(self._match_accounts(chunk.rows))
        if self._options.posts:
            self.error_log.finalize()
            self._reader.summary.log()
            self._reader.summary.check_filters(self._options)
        self._finder.check_all_used()
        authors = pl.concat(self._authors)
        if len(self.excluded) and not authors["is_excluded"].any():
            logger.info("No post is by an account of --exclude_accounts.")
        if self.account_list and authors.height and not authors["account"].count():
            raise InputError(
                f"No account of the posts (such as {authors['account_id'].min()!s}) is in "
                f"{self.account_list.name} (which has {self.account_list.get_example_id()}). "
                "Use the same ids in both; handles work where the posts have them too."
            )

    def get_accounts(self) -> pl.DataFrame:
        """Returns one row for each `account` that is not excluded, in any group or none."""
        authors = pl.concat(self._authors).unique().drop_nulls("account")
        excluded_keys = pl.concat([authors.filter("is_excluded")["account"], self.excluded])
        if isinstance(self.account_list, AccountsTable):
            named = self.account_list.find_accounts(self.excluded)["account"]
            return self.account_list.rows.filter(
                ~pl.col("account").is_in(excluded_keys.append(named).implode())
            )
        authors = authors.filter(~pl.col("account").is_in(excluded_keys.implode()))
        if self.account_list:
            authors = authors.filter(
                pl.col("group").is_in(list(self._options.get_follower_files()))
            )
        authors = resolve_groups(authors.select("account", "account_id", "group"), "--posts")
        return authors.sort("account_id").unique("account", keep="first", maintain_order=True)

    def get_identifiers(self) -> pl.Series:
        """Returns the ids, handles and names of all listed or excluded accounts."""
        authors = pl.concat(self._authors)
        values = [self.excluded, authors["account_id"], authors["handle_key"]]
        if isinstance(self.account_list, AccountsTable):
            values += [
                get_identifier_values(self.account_list.rows),
                self.account_list.handles["key"],
            ]
        return pl.concat(values).drop_nulls().unique()

    def select_rows(
        self, posts: pl.LazyFrame, accounts: pl.DataFrame, groups: tuple[str, ...]
    ) -> tuple[np.ndarray, Ledger]:
        """Returns a mask of the kept rows, and the ledger. Empty `groups` keeps every account."""
        others = accounts.filter(~pl.col("group").is_in(groups).fill_null(False))
        dropped_accounts = {
            "account_in_no_group": others.filter(pl.col("group").is_null())["account"],
            "other_group": others.drop_nulls("group")["account"],
        }
        # Found late when only some of an account's posts carry the handle that is listed.
        authors = pl.concat(self._authors).filter("is_excluded")["account"].drop_nulls()
        dropped_accounts = {"excluded_account": authors, **(dropped_accounts if groups else {})}
        masks = {
            x: pl.col("account").is_in(y.implode()) for x, y in dropped_accounts.items() if len(y)
        }
        if len(self._deleted_ids):
            masks["deleted"] = self._is_deleted("post_id", "original")
        dropped, counts = filters.find_rows_to_drop(posts, self._row_count, self._options, masks)
        broken = len(self.error_log.broken_records)
        ledger = Ledger(broken + self._dropped.total() + self._row_count).drop("broken", broken)
        for reason, count in (*self._dropped.items(), *counts.items()):
            ledger = ledger.drop(reason, count)
        return ~dropped, ledger

    def select_image_posts(self, posts: pl.LazyFrame, accounts: pl.DataFrame) -> pl.DataFrame:
        """Returns the posts of `accounts` with an image and no text, given the kept `posts`."""
        image_posts = pl.concat(self.image_only_batches).unique(maintain_order=True)
        image_posts = image_posts.join(accounts, on="account", how="semi", maintain_order="left")
        image_posts = image_posts.filter(~self._is_deleted("post_id"))
        if image_posts.is_empty():
            return image_posts
        spans = posts.group_by("account").agg(count=pl.len(), start=pl.col("created_at").min())
        rows = image_posts.join(spans.collect(), on="account", how="left", maintain_order="left")
        if self._options.min_posts > 1:
            rows = rows.drop_nulls("count")
        if max_posts := self._options.max_posts:
            # An account's images come from the same period as its kept posts.
            is_older = (pl.col("count") >= max_posts) & (pl.col("created_at") < pl.col("start"))
            rows = rows.filter(~is_older.fill_null(False))
        return rows.select(image_posts.columns)

    def _is_deleted(self, *id_columns: str) -> pl.Expr:
        """Selects the posts that a record deleted, singly or with their Bluesky account."""
        ids = self._deleted_ids
        by_account = pl.col("account").is_in(ids.filter(ids.str.starts_with("did:")).implode())
        by_post = pl.col(id_columns).is_in(ids.implode())
        return pl.any_horizontal(by_account, by_post).fill_null(False)

    def _match_accounts(self, records: pl.DataFrame) -> pl.DataFrame:
        """Adds `account`, which is null if it is not listed, and the listed `group`."""
        identity = ["account_id", *(x for x in ("handle", "group") if records[x].count())]
        authors = records.select("account_id", "handle", "group").unique(identity)
        authors = authors.with_columns(
            id_key=normalize_account_ids(pl.col("account_id")),
            handle_key=normalize_handles(pl.col("handle")),
        )
        matches = authors.select(account="id_key", listed_group="group")
        if self.account_list:
            by_id, by_handle = (
                self.account_list.find_accounts(authors[x]) for x in ("id_key", "handle_key")
            )
            for row in authors.filter(by_id["group"] != by_handle["group"]).rows(named=True):
                raise InputError(
                    f"{self.account_list.name}: the account {row['account_id']} is in both groups, "
                    f"once by its id and once by its handle {row['handle']}. Keep one."
                )
            matches = pl.select(
                account=by_id["account"].fill_null(by_handle["account"]),
                listed_group=by_id["group"].fill_null(by_handle["group"]),
            )
        excluded_keys = self.excluded
        if self.account_list:
            excluded_keys = pl.concat(
                [
                    excluded_keys,
                    self.account_list.find_accounts(excluded_keys)["account"].drop_nulls(),
                ]
            )
        names = pl.col("id_key", "handle_key", "account")
        authors = authors.hstack(matches).with_columns(
            is_excluded=pl.any_horizontal(names.is_in(excluded_keys.implode())).fill_null(False)
        )
        listed_authors = authors.drop_nulls("account_id")
        # A dump has millions of unlisted authors, and one serves as an example.
        is_relevant = pl.col("account").is_not_null() | pl.col("is_excluded")
        listed_authors = listed_authors.filter(is_relevant | (pl.int_range(pl.len()) == 0))
        listed_authors = listed_authors.select(
            "account", "account_id", "handle_key", "is_excluded", group="listed_group"
        )
        self._authors.append(listed_authors.select(filters.copy_columns(listed_authors)))
        if len(self._authors) % 20 == 0:
            self._authors = [pl.concat(self._authors).unique()]
        authors = authors.drop({"handle", "group"} - set(identity))
        matched = records.join(authors, identity, "left", nulls_equal=True, maintain_order="left")
        return matched.with_columns(group="listed_group")

    def _apply_record_rules(self, records: pl.DataFrame) -> pl.DataFrame:
        if self.image_directory:
            records = self.image_directory.attach_to_posts(records)
        self._deleted_ids.append(records["deleted_id"].drop_nulls() + "")
        rules = filters.build_record_rules(self._options)
        first_rule = pl.coalesce(pl.when(rule).then(n) for n, rule in enumerate(rules.values()))
        rule_indices = records.select(first_rule).to_series()
        counts = np.bincount(rule_indices.drop_nulls().to_numpy(), minlength=len(rules))
        self._dropped.update(dict(zip(rules, counts.tolist(), strict=True)))
        image_posts = records.filter(rule_indices == list(rules).index("no_text")).drop_nulls(
            "images"
        )
        image_posts = image_posts.select(*POSTS_TABLE, *self._finder.post_columns, "account")
        self.image_only_batches.append(image_posts.select(filters.copy_columns(image_posts)))
        posts = records.filter(rule_indices.is_null()).select(*self._reader.schema, "account")
        posts = filters.add_comparison_keys(posts)
        posts = posts.drop("is_notice", "is_private", "deleted_id", "media", "edit_of")
        self._row_count += posts.height
        return posts.with_row_index(filters.ROW, self._row_count - posts.height)


def read_excluded_accounts(options: InputOptions) -> pl.Series:
    path = options.exclude_accounts
    parts = read_account_list(path, "exclude_accounts", options.encoding) if path else ()
    return pl.concat([pl.Series(dtype=pl.String), *parts])
