"""The repair step for posted and profile images: shared images first, then harmonization."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl

from polar_tf.config.data import DataOptions
from polar_tf.corpus import shared_images
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.image_harmonization import plan_degradations
from polar_tf.corpus.image_properties import read_image_properties


def repair_images(corpus: Corpus, options: DataOptions) -> Corpus:
    """Removes the redundant uses of shared images, and sets `image_degradations`."""
    if not (options.harmonize or options.deduplicate_images):
        return corpus
    uses = _list_image_uses(corpus)
    properties = read_image_properties(uses["path"].unique().sort().to_list())
    if properties.is_empty():
        return corpus
    properties = properties.with_columns(
        image=shared_images.assign_image_ids(properties["thumbnail"])
    )
    # Ordered by content, so that file names do not matter, then shuffled, so that the use of an
    # image that is kept does not depend on the order of the account ids.
    uses = uses.join(properties, on="path").sort("is_profile", "account_id", "thumbnail", "row")
    uses = uses[np.random.default_rng(0).permutation(uses.height)]
    for is_profile in (False, True):
        images = uses.filter(is_profile=is_profile)
        if images.is_empty():
            continue
        if options.deduplicate_images:
            remove_uses = _remove_profile_uses if is_profile else _remove_posted_uses
            corpus, images = remove_uses(corpus, images)
        if options.harmonize:
            degradations, counts = plan_degradations(images)
            if degradations:
                corpus = _unify_copies(corpus, images, degradations.keys(), is_profile)
            degradations = {**corpus.image_degradations, **degradations}
            corpus = replace(corpus, image_degradations=degradations).add_repairs(counts)
    return corpus


def _list_image_uses(corpus: Corpus) -> pl.DataFrame:
    """Returns a row for each posted or profile image. `row` indexes the table that holds it."""
    optional_columns = {"person_id", "profile_image"} - set(corpus.accounts.columns)
    accounts = corpus.accounts.with_columns(
        pl.lit(None, pl.String).alias(name) for name in optional_columns
    )
    person = pl.coalesce("person:" + pl.col("person_id"), "account:" + pl.col("account_id"))
    owners = accounts.select("account_id", "group", person=person.rank("dense") - 1)
    tables = (
        corpus.pictures.select("account_id", "path", is_profile=False),
        accounts.select("account_id", path="profile_image", is_profile=True),
    )
    uses = pl.concat(table.with_row_index("row") for table in tables)
    return uses.drop_nulls("path").join(owners, on="account_id")


def _unify_copies(
    corpus: Corpus, images: pl.DataFrame, degraded_paths: Collection[str], is_profile: bool
) -> Corpus:
    """Replaces all copies of an image with one file, preferably one that needs no degradation.

    A degraded copy never equals another tool's thumbnail exactly, so a model could memorize which
    group has which version of a recurring image.
    """
    files = images.unique("path", maintain_order=True)
    files = files.sort(pl.col("path").is_in(list(degraded_paths)), maintain_order=True)
    mapping = dict(files.select("path", source=pl.first("path").over("image")).iter_rows())
    if is_profile:
        accounts = corpus.accounts.with_columns(pl.col("profile_image").replace(mapping))
        return replace(corpus, accounts=accounts)
    return replace(corpus, pictures=corpus.pictures.with_columns(pl.col("path").replace(mapping)))


def _remove_posted_uses(corpus: Corpus, images: pl.DataFrame) -> tuple[Corpus, pl.DataFrame]:
    is_redundant = shared_images.find_redundant_posted_uses(images)
    rows = images["row"].filter(is_redundant)
    pictures = corpus.pictures.filter(~pl.int_range(pl.len()).is_in(rows.implode()))
    corpus = replace(corpus, pictures=pictures).add_repairs({"shared_posted_images": len(rows)})
    return corpus, images.filter(~is_redundant)


def _remove_profile_uses(corpus: Corpus, images: pl.DataFrame) -> tuple[Corpus, pl.DataFrame]:
    is_redundant = shared_images.find_redundant_profile_uses(images)
    rows = images["row"].filter(is_redundant)
    is_kept = ~pl.int_range(pl.len()).is_in(rows.implode())
    accounts = corpus.accounts.with_columns(pl.when(is_kept).then("profile_image"))
    corpus = replace(corpus, accounts=accounts).add_repairs({"shared_profile_images": len(rows)})
    return corpus, images.filter(~is_redundant)
