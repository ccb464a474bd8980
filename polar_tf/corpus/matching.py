"""Samples the groups so that they are balanced on covariates or dates.

Accounts are matched in sets, one from each group: pairs, if there are two. Equal totals are
insufficient: accounts have equal weights in the result, so each account's own dates must have a
counterpart.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np
import polars as pl
import scipy  # imports a submodule on first use

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.covariates import get_covariate_levels
from polar_tf.errors import InputError

PERIOD = "period"
_DURATIONS = {"year": "1y", "quarter": "1q", "month": "1mo"}
_BLOCK_SIZE = 1000  # accounts per group in one assignment problem, whose cost is cubic


def match_accounts(corpus: Corpus, options: DataOptions) -> Corpus:
    """Keeps sets of accounts that agree on the covariates in `options.match_on`.

    With `period`, all accounts of a set also keep the same number of posts from every period,
    so their first super-tweets cover the same periods, and their second, and so on.

    A set gets one `person_id`, and so one fold. Otherwise a model would learn an account's
    dates from its counterpart in another group, and score below chance.
    """
    if not options.match_on:
        return corpus
    by_period = PERIOD in options.match_on
    rng = np.random.default_rng(options.seed)
    accounts = corpus.accounts.with_row_index("account")
    strata = _assign_strata(corpus, [name for name in options.match_on if name != PERIOD])

    posts, ledger = corpus.posts, corpus.ledger
    period = pl.lit(0)
    if by_period:
        undated_count = posts["created_at"].null_count()
        if undated_count == posts.height:
            raise InputError("--match_on=period needs dates, but no post has a created_at.")
        posts = posts.drop_nulls("created_at")
        ledger = ledger.drop("no_date_to_match_on", undated_count)
        period = (
            pl.col("created_at").dt.truncate(_DURATIONS[options.match_period]).rank("dense") - 1
        )
    post_periods = posts.select("account_id", period=period).join(
        accounts.select("account_id", "account"), on="account_id", maintain_order="left"
    )
    account_indices, period_indices = post_periods.select("account", "period").to_numpy().T
    post_counts = np.zeros((accounts.height, period_indices.max(initial=0) + 1), dtype=np.int32)
    np.add.at(post_counts, (account_indices, period_indices), 1)

    group_masks = [(accounts["group"] == group).to_numpy() for group in corpus.groups]
    min_posts = options.posts_per_example or 1
    sets = np.array(list(_find_sets(strata, group_masks, post_counts, min_posts, rng)))
    if not len(sets):
        count = "two" if len(group_masks) == 2 else len(group_masks)
        raise InputError(
            f"--match_on={','.join(options.match_on)} finds no {count} accounts, one of each "
            f"group, that are alike and have {min_posts} posts each. Match on fewer "
            "columns, or choose a longer --match_period or a smaller --posts_per_example."
        )
    is_matched = np.isin(np.arange(accounts.height), sets)
    is_kept = is_matched[account_indices]
    ledger = ledger.drop("account_without_a_match", int((~is_kept).sum()))
    if by_period:
        quota = np.zeros_like(post_counts)
        quota[sets] = post_counts[sets].min(axis=1, keepdims=True)
        rank = post_periods.with_columns(random_order=rng.permutation(post_periods.height)).select(
            pl.col("random_order").rank("ordinal").over("account", "period")
        )
        is_kept = rank.to_series().to_numpy() <= quota[account_indices, period_indices]
        surplus_count = int((is_matched[account_indices] & ~is_kept).sum())
        ledger = ledger.drop("no_matching_post_in_its_period", surplus_count)

    posts = posts.filter(is_kept)
    people = find_connected_accounts(corpus.accounts, sets[:, :-1].ravel(), sets[:, 1:].ravel())
    person_ids = pl.Series([f"pair {index}" for index in people])
    accounts = corpus.accounts.with_columns(person_id=person_ids).filter(is_matched)
    # Image-only posts were not matched by period, so they are dropped too.
    candidates = corpus.pictures.drop_nulls("post_id") if by_period else corpus.posts
    dropped = candidates.select("account_id", "post_id").join(
        posts, on=["account_id", "post_id"], how="anti"
    )
    pictures = corpus.pictures.join(
        accounts, on="account_id", how="semi", maintain_order="left"
    ).join(dropped, on=["account_id", "post_id"], how="anti", maintain_order="left")
    return dataclasses.replace(
        corpus, posts=posts, accounts=accounts, pictures=pictures, ledger=ledger
    )


def find_matched_examples(
    corpus: Corpus, account_indices: np.ndarray, is_usable: np.ndarray, options: DataOptions
) -> np.ndarray:
    """Returns the mask, shape [examples], of usable examples whose counterparts are usable.

    Otherwise dropping short examples would reintroduce a confound that correlates with length.
    """
    rank = pl.int_range(pl.len()).over("account_id") if PERIOD in options.match_on else pl.lit(0)
    examples = corpus.accounts[account_indices].select(
        "person_id", "group", rank=rank, usable=pl.lit(is_usable)
    )
    groups = pl.col("group").filter("usable").n_unique().over("person_id", "rank")
    is_complete = groups == len(corpus.groups)
    return examples.select(pl.col("usable") & is_complete).to_series().to_numpy()


def find_connected_accounts(
    accounts: pl.DataFrame, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Returns an index per account, equal for accounts connected by a pair or a `person_id`."""
    if "person_id" in accounts.columns:
        owned = accounts.select("person_id").with_row_index("account").drop_nulls()
        owned = owned.select("account", head=pl.col("account").min().over("person_id"))
        first, second = np.r_[first, owned["account"]], np.r_[second, owned["head"]]
    shape = accounts.height, accounts.height
    edges = scipy.sparse.coo_array((np.ones(len(first)), (first, second)), shape=shape)
    return scipy.sparse.csgraph.connected_components(edges, directed=False)[1]


def _assign_strata(corpus: Corpus, names: list[str]) -> np.ndarray:
    """Returns a stratum index per account. Only accounts of one stratum may be paired."""
    columns = [get_covariate_levels(corpus.accounts, name, flag="match_on") for name in names]
    if "fold" in corpus.accounts.columns:
        columns.append(corpus.accounts["fold"])
    codes = [column.rank("dense").fill_null(0).to_numpy() for column in columns]
    table = np.column_stack([np.zeros(corpus.accounts.height), *codes])
    return np.unique(table, axis=0, return_inverse=True)[1]


def _find_sets(
    strata: np.ndarray,
    group_masks: list[np.ndarray],
    post_counts: np.ndarray,
    min_post_count: int,
    rng: np.random.Generator,
) -> Iterator[np.ndarray]:
    """Yields sets of an account of each group, whose posts overlap by `min_post_count`.

    Args:
        group_masks: For each group, shape [accounts].
        post_counts: Shape [accounts, periods].
    """
    candidates = rng.permutation(np.flatnonzero(post_counts.sum(axis=1) >= min_post_count))
    for stratum in np.unique(strata[candidates]):
        members = candidates[strata[candidates] == stratum]
        sides = [members[mask[members]] for mask in group_masks]
        block_count = -(-max(map(len, sides)) // _BLOCK_SIZE)
        for block in zip(*(np.array_split(side, block_count) for side in sides), strict=True):
            # The smallest group has the least choice, so the sets start from it.
            order = np.argsort(list(map(len, block)), kind="stable") if len(block) > 2 else (0, 1)
            sets = block[order[0]][:, None]
            for label in order[1:]:
                sets = _extend_sets(sets, block[label], post_counts, min_post_count)
            yield from sets


def _extend_sets(
    sets: np.ndarray, candidates: np.ndarray, post_counts: np.ndarray, min_post_count: int
) -> np.ndarray:
    """Adds one of `candidates` to each of `sets`, [sets, accounts], or else drops the set."""
    shared_counts = np.zeros((len(sets), len(candidates)))
    for counts in post_counts.T:
        shared_counts += np.minimum.outer(counts[sets].min(axis=1), counts[candidates])
    # The logarithm prefers many sets to a few prolific ones.
    weights = np.where(shared_counts >= min_post_count, np.log1p(shared_counts), 0)
    rows, columns = scipy.optimize.linear_sum_assignment(weights, maximize=True)
    is_valid = weights[rows, columns] > 0
    return np.column_stack([sets[rows[is_valid]], candidates[columns[is_valid]]])
