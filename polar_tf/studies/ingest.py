"""Converts exports to the posts table, and follower lists to an accounts table."""

import itertools
import json
import tempfile
from pathlib import Path
from typing import Any

import polars as pl

from polar_tf.config.inputs import POSTS_TABLE, IngestOptions, InputOptions
from polar_tf.corpus.filters import ROW
from polar_tf.corpus.followers import Followers
from polar_tf.corpus.groups import merge_groups, select_groups
from polar_tf.corpus.post_loader import PostLoader, read_excluded_accounts
from polar_tf.corpus.spool import Spool
from polar_tf.corpus.writer import validate_output_path, write_table
from polar_tf.errors import InputError
from polar_tf.files import make_private_directory
from polar_tf.progress import logger
from polar_tf.readers.sources import find_files
from polar_tf.readers.tables import read_strict_table


def ingest_and_print(options: IngestOptions) -> None:
    out = Path(options.out) if options.out else None
    if out:
        _validate_output(options, out)
    if options.posts:
        counts = ingest(options, out)
    elif options.followers:
        counts = write_follower_sample(options, out)
    else:
        raise InputError("--posts is missing. Name the posts to read, or give --followers twice.")
    print(json.dumps(counts, indent=2))


def ingest(options: InputOptions, out: Path | None) -> dict[str, Any]:
    """Writes the kept posts to `out`, then those with only an image. Returns the ledger."""
    loader = PostLoader(options, output_path=out)
    if out:
        make_private_directory(out.parent)
    # Beside the output, because /tmp is often in memory.
    with tempfile.TemporaryFile(dir=out.parent if out else None) as file:
        spool = Spool(
            (batch if out else batch.drop("text") for batch in loader.read_batches()), file
        )
        accounts = loader.get_accounts()
        groups: tuple[str, ...] = ()
        if options.groups:
            members = select_groups(accounts["group"], options.groups, pair_only=False)
            groups, accounts = tuple(members), merge_groups(accounts, members)
        keep_mask, ledger = loader.select_rows(spool.scan(), accounts, groups)
        if loader.image_directory and (
            count := loader.image_directory.find_account_images(accounts).height
        ):
            logger.info(f"{count:,} images belong to no post. Pass --images to later commands.")
        if out:
            is_kept = pl.lit(pl.Series(keep_mask)).gather(pl.col(ROW))
            selected = accounts.filter(pl.col("group").is_in(groups)) if groups else accounts
            image_posts = loader.select_image_posts(spool.scan().filter(is_kept), selected)
            batches = itertools.chain((batch.filter(is_kept) for batch in spool), [image_posts])
            write_table((_build_output_batch(x, accounts, loader) for x in batches), out)
            count = image_posts.height
            suffix = f", and {count:,} with an image but no text," if count else ""
            logger.info(f"Wrote {ledger.kept:,} posts{suffix} to {out}.")
    followers = {"followers": loader.followers.as_dict()} if loader.followers else {}
    return ledger.as_dict() | followers


def write_follower_sample(options: InputOptions, out: Path | None) -> dict[str, Any]:
    """Writes a seeded sample of each list as an accounts table, and returns the counts."""
    followers = Followers(options)
    sample = followers.draw_sample(
        options.sample_size, options.seed, read_excluded_accounts(options)
    )
    sampled = {name: int((sample["group"] == name).sum()) for name in followers.counts.listed}
    for name, count in followers.counts.listed.items():
        logger.info(f"{name}: {count:,} followers, of whom {sampled[name]:,} are in the sample.")
    logger.info(f"{followers.counts.both:,} accounts follow both and were left out.")
    if out:
        write_table([sample], out)
        logger.info(f"Wrote {out}. Collect these accounts' posts, then add --posts.")
    return {"followers": followers.counts.as_dict() | {"sampled": sampled}}


def _validate_output(options: InputOptions, out: Path) -> None:
    """Refuses to overwrite an input. An earlier output in a searched directory is not one."""
    validate_output_path(out)
    if not out.exists():
        return
    named = {*options.get_account_files(), *(Path(path).resolve() for path in options.posts)}
    found = (file.resolve() for path in options.posts for file in find_files(path, "posts"))
    if out.resolve() in named or (out.resolve() in found and not _is_ingest_output(out)):
        raise InputError(f"--out would overwrite {out}, which is an input. Choose another path.")


def _is_ingest_output(path: Path) -> bool:
    chunks = read_strict_table(str(path), "out", None, lambda header: header in POSTS_TABLE)
    return all(set(POSTS_TABLE) <= set(x.rows.columns) for x in itertools.islice(chunks, 1))


def _build_output_batch(
    posts: pl.DataFrame, accounts: pl.DataFrame, loader: PostLoader
) -> pl.DataFrame:
    groups = accounts.select("account", "group").drop_nulls()
    posts = posts.drop("group").join(groups, on="account", how="left", maintain_order="left")
    posts = posts.with_columns(pl.col("images").str.split("\n"))
    loader.unpack_images(posts["images"].drop_nulls().explode())
    return posts.select(*POSTS_TABLE, *loader.post_columns)
