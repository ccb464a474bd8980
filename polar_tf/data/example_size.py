"""Chooses the posts and the minimum tokens of an example, so that most accounts are tested.

The choice reads only counts of posts and tokens, never a score.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from polar_tf.config.data import (
    POSTS_PER_EXAMPLE_CANDIDATES,
    TOKENS_PER_POST_CANDIDATES,
    DataOptions,
)
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.matching import match_accounts
from polar_tf.data.folds import get_person_indices
from polar_tf.errors import InputError
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP

_MIN_STRATA = 2


def is_majority(count: int, total: int) -> bool:
    return 2 * count > total or total == 0


def choose_posts_per_example(
    corpus: Corpus, options: DataOptions, post_strata: np.ndarray | None = None
) -> int:
    """Returns `options.posts_per_example`, or the largest candidate that most accounts reach.

    Args:
        corpus: After matching, if `options` asks for it.
        post_strata: The stratum of each post, or -1. An account counts once in each stratum.
    """
    if options.posts_per_example:
        return options.posts_per_example
    cells = _count_posts(corpus, post_strata)
    for size in POSTS_PER_EXAMPLE_CANDIDATES:
        retained = cells.filter(pl.col("post_count") >= size)
        # `match_most_accounts` has chosen already: it removed the accounts with fewer posts.
        if retained.height == cells.height if options.match_on else _is_sufficient(retained, cells):
            break
    return size


def match_most_accounts(corpus: Corpus, options: DataOptions) -> Corpus:
    """Matches at `options.posts_per_example`, or the largest candidate that keeps most pairs."""
    if options.posts_per_example or not options.match_on:
        return match_accounts(corpus, options)
    *sizes, min_size = POSTS_PER_EXAMPLE_CANDIDATES
    largest = match_accounts(corpus, replace(options, posts_per_example=min_size))
    cells = _count_posts(largest)
    for size in sizes:
        with contextlib.suppress(InputError):  # no pair has `size` posts
            matched = match_accounts(corpus, replace(options, posts_per_example=size))
            if _is_sufficient(_count_posts(matched), cells):
                return matched
    return largest


def list_min_token_counts(posts_per_example: int, options: DataOptions) -> list[int]:
    """Returns the values that `choose_min_tokens` may return, in descending order."""
    if options.min_tokens:
        return [options.min_tokens]
    counts = {1, *(posts_per_example * count for count in TOKENS_PER_POST_CANDIDATES)}
    return sorted(counts, reverse=True)


def choose_min_tokens(
    corpus: Corpus,
    candidates: list[int],
    find_first_posts: Callable[[int], np.ndarray],
    post_strata: np.ndarray | None = None,
) -> int:
    """Returns the first of `candidates` at which most accounts have an example, or the last.

    Args:
        find_first_posts: Returns the first post of each example that a minimum length keeps.
        post_strata: As for `choose_posts_per_example`.
    """
    if len(candidates) == 1:
        return candidates[0]

    def find_cells(min_tokens: int) -> pl.DataFrame:
        return _count_posts(corpus, post_strata, find_first_posts(min_tokens))

    cells = _count_posts(corpus, post_strata)
    if not _is_sufficient(complete_cells := find_cells(0), cells):
        cells = complete_cells  # the others have too few posts for any minimum length
    return next((x for x in candidates if _is_sufficient(find_cells(x), cells)), candidates[-1])


def count_active_accounts(corpus: Corpus, post_strata: np.ndarray | None = None) -> dict[str, int]:
    """Counts each group's accounts that have a post, once for each stratum in which they do."""
    groups = _count_posts(corpus, post_strata)["group"]
    return {group: int((groups == group).sum()) for group in corpus.groups}


def _count_posts(
    corpus: Corpus, post_strata: np.ndarray | None = None, post_indices: np.ndarray | None = None
) -> pl.DataFrame:
    """Returns `group`, `person`, `stratum` and `post_count` of each account in each stratum."""
    posts = corpus.posts.select("account_id").with_columns(
        stratum=0 if post_strata is None else post_strata
    )
    if post_indices is not None:
        posts = posts[post_indices]
    accounts = corpus.accounts.select("account_id", "group").with_columns(
        person=get_person_indices(corpus.accounts)
    )
    cells = posts.group_by("account_id", "stratum").agg(post_count=pl.len())
    return cells.filter(pl.col("stratum") >= 0).join(accounts, on="account_id")


def _is_sufficient(retained: pl.DataFrame, cells: pl.DataFrame) -> bool:
    """Returns whether `retained` has most of each group's `cells`, and enough people to test."""
    totals = dict(cells["group"].value_counts().rows())
    counts = dict(retained["group"].value_counts().rows())

    def count_measurable_strata(rows: pl.DataFrame) -> int:
        sizes = rows.group_by("stratum", "group").agg(pl.n_unique("person"))
        strata = sizes.filter(pl.col("person") >= MIN_PEOPLE_PER_GROUP).group_by("stratum").len()
        return int((strata["len"] == len(totals)).sum())

    return all(
        is_majority(counts.get(group, 0), total) for group, total in totals.items()
    ) and count_measurable_strata(retained) >= min(_MIN_STRATA, count_measurable_strata(cells))
