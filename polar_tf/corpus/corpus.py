"""The posts, accounts and pictures of the groups, as every study receives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl
import pyarrow as pa

from polar_tf.corpus.images import Degradation
from polar_tf.corpus.ledger import FollowerCounts, Ledger


@dataclass(frozen=True)
class Corpus:
    """The data that remains after reading and filtering.

    Attributes:
        posts: `post_id`, `account_id`, `created_at` (UTC, may be null), `text` and `lang` (may be
            null), then the columns of `--post_columns` (text, may be null). Sorted by account,
            then time, then post id (by length, then text, so that numbers sort as numbers).
            Every account is in `accounts`.
        accounts: `account_id` and `group`; where given, `fold` (text), `person_id`,
            `profile_image` (an absolute path) and covariates (text). Sorted by `account_id`.
            Only `groups`, including their accounts that have no posts.
        pictures: `account_id`, `post_id` (null if only the account is known) and `path`
            (absolute), one row for each posted picture. The files have not been opened.
        groups: Two or more names. A group's label is its index here.
        ledger: Every record of the posts files; `kept` is the height of `posts`.
        parse_errors: File, line and cause of each broken record. Private: it names files.
        followers: How many accounts follow each list and both, where `--followers` gave the groups.
        identifiers: Ids, handles and names to keep out of reports, also of accounts left out.
        capitalized_names: The words of those names that the posts mostly capitalize.
        repairs: How many posts, images or accounts each repair changed, by snake_case code.
        image_degradations: The lossy steps that harmonize an image, by path.
        merged_groups: The input's groups that each merged group of `--groups` holds.
    """

    posts: pl.DataFrame
    accounts: pl.DataFrame
    pictures: pl.DataFrame
    groups: tuple[str, ...]
    ledger: Ledger
    parse_errors: tuple[str, ...] = ()
    followers: FollowerCounts | None = None
    identifiers: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    capitalized_names: frozenset[str] = frozenset()
    repairs: Mapping[str, int] = field(default_factory=dict)
    image_degradations: Mapping[str, Degradation] = field(default_factory=dict)
    merged_groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def add_repairs(self, counts: Mapping[str, int]) -> Self:
        """Returns a copy whose `repairs` also has the nonzero `counts`."""
        totals = {code: self.repairs.get(code, 0) + n for code, n in counts.items() if n}
        return replace(self, repairs={**self.repairs, **totals})

    def select_groups(self, groups: Sequence[str], reason: str) -> Self:
        """Returns a copy with only `groups`, whose ledger drops the other posts for `reason`."""
        accounts = self.accounts.filter(pl.col("group").is_in(list(groups)))
        is_kept = pl.col("account_id").is_in(accounts["account_id"].implode())
        posts = self.posts.filter(is_kept)
        return replace(
            self,
            posts=posts,
            accounts=accounts,
            pictures=self.pictures.filter(is_kept),
            groups=tuple(groups),
            ledger=self.ledger.drop(reason, self.posts.height - posts.height),
        )

    def free_text(self) -> None:
        """Drops the posts' text, which is the largest thing in memory."""
        self.posts.drop_in_place("text")
        pa.default_memory_pool().release_unused()
