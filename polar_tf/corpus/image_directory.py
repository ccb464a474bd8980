"""Assigns the files in `--images` to posts and accounts, by their names."""

import os
from pathlib import Path

import polars as pl

from polar_tf.corpus.account_keys import normalize_account_ids
from polar_tf.errors import InputError
from polar_tf.readers.image_paths import IMAGE_SUFFIXES
from polar_tf.readers.sources import find_files

# A shorter name in a subdirectory is more likely a serial number than another account's post id.
_MIN_UNIQUE_ID_LENGTH = 10


class ImageDirectory:
    def __init__(self, directory: str) -> None:
        self._directory = root = Path(os.path.abspath(directory))  # noqa: PTH100 (links stay as named)
        if not root.is_dir():
            raise InputError(f"--images: {directory} does not exist or is not a directory.")
        files = [x for x in find_files(str(root), "images") if x.suffix.lower() in IMAGE_SUFFIXES]
        rows = [(str(x), x.stem, (*x.relative_to(root).parts[:-1], None)[0]) for x in files]
        schema = dict.fromkeys(["path", "stem", "owner"], pl.String)
        self._files = pl.DataFrame(rows, schema, orient="row").with_columns(
            owner=normalize_account_ids(pl.col("owner"))
        )
        # A post id may itself hold hyphens, so the name may end at any of them.
        parts = pl.col("stem").str.split("-")
        self._by_post = (
            self._files.with_columns(count=pl.int_ranges(1, parts.list.len() + 1))
            .explode("count")
            .select("path", "owner", post_id=parts.list.head(pl.col("count")).list.join("-"))
        )
        self._claimed: set[str] = set()
        self._owners = [pl.DataFrame(schema=dict.fromkeys(["owner", "account"], pl.String))]

    def attach_to_posts(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Adds to `images`. Dropped posts must pass here too, to claim their images."""
        posts = posts.with_row_index("row_index")
        names = ("id_key", "handle_key", "account")
        self._owners += [posts.select(owner=name, account="account").unique() for name in names]
        is_match = pl.any_horizontal(
            pl.col("owner").is_null(),
            pl.col("post_id").str.len_bytes() >= _MIN_UNIQUE_ID_LENGTH,
            *(pl.col("owner") == pl.col(name) for name in names),
        )
        matches = posts.select("row_index", "post_id", *names).join(self._by_post, on="post_id")
        matches = (
            matches.filter(is_match).group_by("row_index").agg(pl.col("path").sort().str.join("\n"))
        )
        posts = posts.join(matches, on="row_index", how="left", maintain_order="left")
        all_paths = pl.concat_str("images", "path", separator="\n", ignore_nulls=True)
        paths = all_paths.str.split("\n").list.unique(maintain_order=True).list.join("\n")
        posts = posts.with_columns(images=paths.replace("", None)).drop("row_index", "path")
        self._claimed.update(posts["images"].drop_nulls().str.split("\n").explode())
        return posts

    def find_account_images(self, accounts: pl.DataFrame) -> pl.DataFrame:
        """Returns `account` and `path` of the images in accounts' directories that have no post."""
        owners = pl.concat([*self._owners, accounts.select(owner="account", account="account")])
        owners = owners.drop_nulls().unique().filter(pl.col("owner").is_unique())
        claimed = pl.col("path").is_in(list(self._claimed - {None}))
        matches = self._files.filter(~claimed).join(owners, on="owner").select("account", "path")
        if matches.is_empty() and self._files.filter(claimed).is_empty():
            example = f"such as {self._files['path'][0]}" if self._files.height else "none found"
            raise InputError(
                f"--images: no picture in {self._directory} ({example}) belongs to a post or "
                "account. Name them <post_id>.jpg, <post_id>-anything.jpg or "
                "<account_id>/anything.jpg."
            )
        return matches
