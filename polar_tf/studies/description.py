"""The size of each group's data and the lengths of its posts: Tables 1 and 2 of the paper."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from polar_tf.data.examples import ExampleTables
from polar_tf.results.measurement import Description, GroupCounts, PostLengths

_MAX_HISTOGRAM_LENGTH = 2000  # tokens; longer posts count only in the mean and the variance


def describe_tables(tables: ExampleTables, references: Sequence[PostLengths] = ()) -> Description:
    """Counts all of the groups' data, whether or not it is part of an example."""
    labels = tables.accounts["label"].to_numpy()
    post_accounts, example_accounts, image_accounts = (
        table["account"].to_numpy() for table in (tables.posts, tables.examples, tables.images)
    )
    profile_accounts = tables.accounts["profile_image"].is_not_null().arg_true().to_numpy()
    has_data = np.zeros(len(labels), dtype=bool)
    for account_indices in (post_accounts, image_accounts, profile_accounts):
        has_data[account_indices] = True
    selections = has_data, post_accounts, example_accounts, profile_accounts, image_accounts
    columns = [labels[rows] for rows in selections]
    counts, lengths = [], []
    for label, group in enumerate(tables.groups):
        counts.append(GroupCounts(*(int((column == label).sum()) for column in columns)))
        if counts[-1].posts:
            lengths.append(
                summarize_post_lengths(group, tables.tokens.lengths[labels[post_accounts] == label])
            )
    dates = pl.col("created_at")
    first, last = tables.posts.select(first=dates.min(), last=dates.max()).row(0)
    months = None if first is None else (f"{first:%Y-%m}", f"{last:%Y-%m}")
    return Description(tuple(counts), (*lengths, *references), months)


def count_population(
    tables: ExampleTables, unit: str, unmatched_sizes: Mapping[str, int] | None
) -> dict[str, Any]:
    """Returns the fields `total_accounts` and `eligible_accounts` of a measurement.

    Args:
        unmatched_sizes: The accounts with a post in each group before matching, if there was any.
    """
    labels = tables.accounts["label"].to_numpy()

    def count_by_group(account_indices: pl.Series) -> dict[str, int]:
        counts = np.bincount(labels[account_indices.unique()], minlength=len(tables.groups))
        return dict(zip(tables.groups, counts.tolist(), strict=True))

    eligible = tables.get_units(unit)["account"]
    totals = count_by_group(pl.concat([tables.posts["account"], eligible]))
    return {
        "total_accounts": {group: (unmatched_sizes or totals)[group] for group in tables.groups},
        "eligible_accounts": count_by_group(eligible),
    }


def summarize_post_lengths(name: str, lengths: np.ndarray) -> PostLengths:
    """Summarizes the token counts of posts, shape [posts]."""
    shares = np.bincount(lengths[lengths <= _MAX_HISTOGRAM_LENGTH]) / len(lengths)
    variance = float(lengths.var(ddof=1)) if len(lengths) > 1 else 0.0
    return PostLengths(name, len(lengths), float(lengths.mean()), variance, tuple(shares.tolist()))
