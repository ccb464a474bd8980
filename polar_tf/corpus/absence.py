"""Tests whether a feature of posts is absent from a group whose peers commonly have it."""

import numpy as np
import polars as pl

from polar_tf.corpus.corpus import Corpus

_MAX_SAMPLE_ACCOUNTS = 2_000  # per group
_MAX_SAMPLE_POSTS = 10_000  # per group
# A feature is absent if it is this many times rarer, so that a stray post hides no loss.
MIN_RATE_RATIO = 500
_MIN_ACCOUNT_SHARE = 0.2
_MAX_P_VALUE = 1e-5


def sample_posts(corpus: Corpus) -> pl.DataFrame:
    """Returns `group`, `account` (an index) and `text` of evenly spaced accounts and posts."""
    runs = corpus.posts["account_id"].rle().struct.unnest().with_row_index("account")
    groups = corpus.accounts.select("group", value="account_id")
    runs = runs.with_columns(start=pl.col("len").cum_sum() - pl.col("len"))
    runs = runs.join(groups, on="value", maintain_order="left")
    stride = (pl.len() - 1) // _MAX_SAMPLE_ACCOUNTS + 1
    runs = runs.filter((pl.int_range(pl.len()) % stride == 0).over("group"))
    size = pl.min_horizontal("len", _MAX_SAMPLE_POSTS // pl.len().over("group"))
    rows = runs.with_columns(size=size).with_columns(index=pl.int_ranges("size")).explode("index")
    indices = rows["start"] + rows["index"] * rows["len"] // rows["size"]
    return rows.select("group", "account", text=corpus.posts["text"].gather(indices))


def find_reference_groups(sample: pl.DataFrame, group: str, has_feature: pl.Series) -> list[str]:
    """Returns the groups that commonly have a feature, or [] unless `group` lacks it.

    Args:
        sample: From `sample_posts`.
        group: The group to test.
        has_feature: Boolean, shape [sample rows].
    """
    accounts = (
        sample.select("group", "account", rate=has_feature)
        .group_by("group", "account", maintain_order=True)
        .agg(pl.col("rate").mean(), pl.len())
    )
    rate, own_rate = pl.col("rate"), accounts.filter(group=group)["rate"].to_numpy().mean()
    # Each group qualifies by itself, so that one that rarely has the feature hides no loss.
    is_common = (rate > 0).mean() >= _MIN_ACCOUNT_SHARE
    is_reference = is_common & (rate.mean() > MIN_RATE_RATIO * own_rate)
    reference_accounts = accounts.filter(is_reference.over("group"))
    if reference_accounts.is_empty():
        return []
    references = reference_accounts["group"].unique(maintain_order=True).to_list()
    reference_rates = reference_accounts["rate"].to_numpy()
    p_value = _compute_p_value(reference_rates, accounts.filter(group=group)["len"].to_numpy())
    return references if p_value < _MAX_P_VALUE else []


def _compute_p_value(reference_rates: np.ndarray, post_counts: np.ndarray) -> float:
    """Returns Fisher's exact p-value that every account with the feature is a reference account.

    An account with few posts has less chance to show the feature, so it counts as a fraction.

    Args:
        reference_rates: The share of posts with the feature, shape [reference accounts].
        post_counts: Of the accounts without the feature, shape [accounts].
    """
    rates = reference_rates[reference_rates > 0]
    sizes, frequencies = np.unique(post_counts, return_counts=True)
    effective_count = frequencies @ np.mean(1 - (1 - rates) ** sizes[:, None], axis=1)
    remaining = len(reference_rates) - np.arange(len(rates))
    return float(np.prod(remaining / (remaining + effective_count)))
