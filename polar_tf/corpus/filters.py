"""The filters on records. A dropped record is counted under the first reason that applies."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from polar_tf.config.inputs import InputOptions
from polar_tf.corpus.followers import BOTH
from polar_tf.readers import limits

ROW = "row"
# Rules that compare posts take about this many at a time, whatever the size of the export.
_PARTITION_ROWS = 2_000_000

_ID_ORDER = (pl.col("post_id").str.len_bytes(), pl.col("post_id"))
# Posts with neither a time nor an id stay in the order of their file.
POST_ORDER = (
    pl.col("created_at"),
    *_ID_ORDER,
    pl.when(pl.col("post_id").is_null() & pl.col("created_at").is_not_null()).then("text_hash"),
    pl.col(ROW),
)


def build_record_rules(options: InputOptions) -> dict[str, pl.Expr]:
    """Returns the rules that test one record, by their reason in the ledger."""
    rules = {"not_a_post": pl.col("is_notice"), "not_public": pl.col("is_private")}
    rules["no_author"] = pl.col("account_id").is_null()
    if not options.reposts:
        rules["repost"] = pl.col("is_repost")
    rules["account_in_no_group"] = pl.col("account").is_null()
    if options.followers:
        rules["follows_both"] = pl.col("group") == BOTH
    if options.exclude_accounts:
        rules["excluded_account"] = pl.col("is_excluded")
    if not options.replies:
        rules["reply"] = pl.col("is_reply")
    since, until = options.get_time_span()
    if since or until:
        rules["no_date"] = pl.col("created_at").is_null()
    if since:
        rules["before_since"] = pl.col("created_at") < since
    if until:
        rules["after_until"] = pl.col("created_at") >= until
    if options.languages:
        rules["no_language"] = pl.col("lang").is_null()
        # `en` stands for en-US too.
        tags = pl.col("lang").str.to_lowercase().str.replace("_", "-") + "-"
        is_requested = (tags.str.starts_with(f"{tag.lower()}-") for tag in options.languages)
        rules["other_language"] = ~pl.any_horizontal(is_requested)
    rules["text_too_long"] = pl.col("text").str.len_chars() > limits.MAX_TEXT_CHARACTERS
    # Last, so that a post with only an image has passed every other rule.
    rules["no_text"] = pl.col("text").is_null()
    return rules


def add_comparison_keys(posts: pl.DataFrame) -> pl.DataFrame:
    """Adds the columns that `find_rows_to_drop` needs, so that it never reads the text."""
    original = pl.coalesce("edit_of", "post_id")
    return posts.with_columns(
        original=original,
        post_hash=pl.when(original.is_not_null()).then(original.hash()),
        content_size=2 * pl.col("text").str.len_bytes() + pl.col("images").is_not_null(),
        text_hash=pl.col("text").hash(),
    )


def find_rows_to_drop(
    posts: pl.LazyFrame, row_count: int, options: InputOptions, masks: dict[str, pl.Expr]
) -> tuple[np.ndarray, dict[str, int]]:
    """Applies the rules that compare posts. Returns a mask over `ROW`, and each reason's count.

    `masks` selects the rows to drop first, by reason.
    """
    dropped = np.zeros(row_count, bool)
    counts: dict[str, int] = {}

    def drop_rows(reason: str, rows: pl.DataFrame) -> None:
        row_indices = rows[ROW].to_numpy()
        counts[reason] = counts.get(reason, 0) + int((~dropped[row_indices]).sum())
        dropped[row_indices] = True

    def iterate_partitions(
        posts: pl.LazyFrame, key: pl.Expr, *columns: str
    ) -> Iterator[pl.DataFrame]:
        count = row_count // _PARTITION_ROWS + 1
        for index in range(count):
            partition = posts.select(ROW, *columns).filter(key % count == index)
            rows = partition.select(copy_columns(partition)).collect(engine="streaming")
            yield rows.filter(~dropped[rows[ROW].to_numpy()])

    for reason, mask in masks.items():
        drop_rows(reason, posts.filter(mask).select(ROW).collect(engine="streaming"))
    compared = ("account", "post_id", "created_at", "text_hash")
    if len(repeated := _find_repeated_hashes(posts)):
        copies = posts.filter(pl.col("post_hash").is_in(repeated.implode()))
        ranking = ("original", "post_hash", "content_size", "lang")
        for partition in iterate_partitions(copies, pl.col("post_hash"), *compared, *ranking):
            drop_rows("duplicate", _find_superseded(partition))
    if options.min_posts > 1 or options.max_posts:
        for partition in iterate_partitions(posts, pl.col("account").hash(), *compared):
            drop_rows(
                "too_few_posts", partition.filter(pl.len().over("account") < options.min_posts)
            )
            if options.max_posts:
                newer_count = pl.int_range(pl.len()).reverse().over("account")
                drop_rows(
                    "over_max_posts",
                    partition.sort(POST_ORDER).filter(newer_count >= options.max_posts),
                )
    return dropped, counts


def copy_columns(rows: pl.DataFrame | pl.LazyFrame) -> list[pl.Expr]:
    """Returns copies of the columns. Filtered text would keep its source's buffers alive."""
    schema = rows.collect_schema()
    return [
        pl.col(name) + "" if dtype == pl.String else pl.col(name) for name, dtype in schema.items()
    ]


def _find_repeated_hashes(posts: pl.LazyFrame) -> pl.Series:
    hashes = posts.select("post_hash").drop_nulls().collect(engine="streaming").to_series()
    sorted_hashes = hashes.to_numpy(writable=True)
    sorted_hashes.sort()
    return pl.Series(sorted_hashes[1:][sorted_hashes[1:] == sorted_hashes[:-1]]).unique()


def _find_superseded(posts: pl.DataFrame) -> pl.DataFrame:
    """Returns an account's copies of a post, except the longest copy of the last edit."""
    ranked = posts.sort(*_ID_ORDER, "content_size", "text_hash", "created_at", "lang", ROW)
    return ranked.filter(~pl.struct("account", "original").is_last_distinct())
