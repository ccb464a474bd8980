"""Loads the corpus from the files that the options name."""

import polars as pl

from polar_tf.config.inputs import InputOptions
from polar_tf.corpus.capitalization import find_capitalized_names
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.filters import POST_ORDER, ROW
from polar_tf.corpus.groups import get_merged_groups, merge_groups, select_groups
from polar_tf.corpus.ledger import Ledger
from polar_tf.corpus.post_loader import PostLoader
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.readers.text import count_repairs

MISSING_POSTS_MESSAGE = (
    "--posts is missing. Name the files, directories or globs that hold the posts."
)


def load_corpus(options: InputOptions, *, pair_only: bool = True) -> Corpus:
    """Reads, matches and filters. The result does not depend on the order of files or rows.

    Args:
        options: The files and filters.
        pair_only: Whether more than two groups are an error. If not, all the groups of
            `options.groups` are kept, or by default every group, sorted by name, and those
            beyond two may have no posts.
    """
    if not options.posts and options.accounts is None:
        raise InputError(MISSING_POSTS_MESSAGE)
    loader = PostLoader(options)
    posts = pl.concat(
        batch.drop("account_id", "handle", "group", "is_repost", "is_reply")
        for batch in loader.read_batches()
    )
    accounts = loader.get_accounts()
    if not (options.posts or options.images or "profile_image" in accounts):
        raise InputError(MISSING_POSTS_MESSAGE)
    if options.posts and posts.is_empty() and not any(map(len, loader.image_only_batches)):
        raise _build_no_posts_error("", loader.select_rows(posts.lazy(), accounts, ())[1])
    members = select_groups(accounts["group"], options.groups, pair_only=pair_only)
    groups, accounts = tuple(members), merge_groups(accounts, members)
    keep_mask, ledger = loader.select_rows(posts.lazy(), accounts, groups)
    # One step at a time, so that the dropped columns are freed before the others are copied.
    posts = posts.drop("original", "post_hash", "content_size")
    posts = posts.filter(keep_mask)

    accounts = accounts.filter(pl.col("group").is_in(groups))
    if options.min_posts > 1:
        accounts = accounts.join(posts, on="account", how="semi", maintain_order="left")
        if accounts.is_empty():
            raise _build_no_posts_error(f" with --min_posts={options.min_posts}", ledger)
    image_posts = loader.select_image_posts(posts.lazy(), accounts)
    rank = posts["account"].replace_strict(
        accounts["account"], pl.int_range(accounts.height, eager=True), return_dtype=pl.UInt32
    )
    posts = posts.drop("account").with_columns(rank=rank)
    # One key for account and time sorts three times as fast as two.
    time = pl.col("created_at").cast(pl.Int64).fill_null(-(2**63))
    key = pl.col("rank").cast(pl.Int128) * 2**64 + time
    order = posts.select(pl.arg_sort_by(key, *POST_ORDER[1:])).to_series()
    posts = posts.drop(ROW, "text_hash")
    for name in posts.columns:
        posts = posts.with_columns(posts[name].gather(order))
    posts = _fill_ids(posts, accounts)
    images = _collect_images(loader, posts, image_posts, accounts)
    active_ids = pl.concat([posts["account_id"].unique(), images["account_id"]])
    if not options.posts and "profile_image" in accounts:
        active_ids.append(accounts.drop_nulls("profile_image")["account_id"])
    active_groups = set(accounts.filter(pl.col("account_id").is_in(active_ids.implode()))["group"])
    if len(active_groups) < 2:
        group = next(group for group in groups if group not in active_groups)
        raise _build_no_posts_error(f" of the group {group}", ledger)
    loader.unpack_images(images["path"])
    inactive_count = accounts.height - active_ids.n_unique()
    if inactive_count:
        content = "post that was kept" if options.posts else "picture"
        logger.info(f"{inactive_count:,} of the {accounts.height:,} accounts have no {content}.")
    identifiers = loader.get_identifiers()
    return Corpus(
        posts.select("post_id", "account_id", "created_at", "text", "lang", *loader.post_columns),
        accounts.drop("account"),
        images,
        groups,
        ledger,
        (*loader.error_log.skipped_files, *loader.error_log.broken_records),
        loader.followers,
        identifiers,
        capitalized_names=find_capitalized_names(identifiers, posts["text"]),
        merged_groups=get_merged_groups(members),
    ).add_repairs(count_repairs(posts["repair_flags"]))


def _fill_ids(posts: pl.DataFrame, accounts: pl.DataFrame) -> pl.DataFrame:
    """Adds `account_id` as the accounts table spells it, and a `post_id` where it is missing."""
    posts = posts.with_columns(account_id=accounts["account_id"].gather(posts["rank"]))
    if posts["post_id"].has_nulls():
        post_index = pl.int_range(pl.len()).over("rank")
        posts = posts.with_columns(
            pl.col("post_id").fill_null(pl.format("{}#{}", "account_id", post_index))
        )
    return posts


def _collect_images(
    loader: PostLoader, posts: pl.DataFrame, image_posts: pl.DataFrame, accounts: pl.DataFrame
) -> pl.DataFrame:
    ids = accounts.select("account", "account_id")
    image_posts = image_posts.drop("account_id").join(ids, on="account")
    parts = [
        table.drop_nulls("images")
        .select("account_id", "post_id", path=pl.col("images").str.split("\n"))
        .explode("path")
        for table in (posts, image_posts)
    ]
    if loader.image_directory:
        parts.append(loader.image_directory.find_account_images(accounts).join(ids, on="account"))
    images = pl.concat(parts, how="diagonal")
    return images.select("account_id", "post_id", "path").unique().sort(pl.all())


def _build_no_posts_error(qualifier: str, ledger: Ledger) -> InputError:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in ledger.dropped.items())
    return InputError(
        f"No post{qualifier} is left. Of {ledger.read:,} records, these were dropped: "
        f"{reasons or 'none'}. Check the filters, and that the posts cover every group."
    )
