"""Partitions of a corpus's posts into strata, which an equal-sample study compares."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
import polars as pl

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.ledger import Ledger
from polar_tf.corpus.matching import match_accounts
from polar_tf.errors import InputError


class Partition(Protocol):
    @property
    def kind(self) -> str:
        """What a stratum is, such as "period". It appears in the ledger's reasons."""

    @property
    def unassigned_reason(self) -> str:
        """The ledger's reason for a post that is in no stratum."""

    @property
    def names(self) -> list[str]:
        """The name of each stratum."""

    def assign_strata(self, posts: pl.DataFrame) -> list[np.ndarray]:
        """Returns the row indices of `Corpus.posts` in each stratum. Strata may overlap.

        An account's posts form examples in the order of their indices here.
        """


class WholeCorpus:
    """One stratum that holds every post, for comparing groups."""

    kind = "group"
    unassigned_reason = ""

    @property
    def names(self) -> list[str]:
        return ["the corpus"]

    def assign_strata(self, posts: pl.DataFrame) -> list[np.ndarray]:
        return [np.arange(posts.height)]


@dataclass(frozen=True, eq=False)
class PostLayout:
    """The origin of each row of a corpus that has a copy of a post for each of its strata.

    Attributes:
        post_strata: The stratum of each row.
        source_indices: The row of the original corpus that each row copies.
        ledger: Its kept posts are those with at least one row.
    """

    post_strata: np.ndarray
    source_indices: np.ndarray
    ledger: Ledger


@dataclass(frozen=True, eq=False)
class PartitionedCorpus:
    """A corpus and the strata of its posts.

    Attributes:
        members: A row for each `post` (a row index of `corpus.posts`) and `stratum` of it.
    """

    corpus: Corpus
    partition: Partition
    members: pl.DataFrame

    @classmethod
    def from_partition(cls, corpus: Corpus, partition: Partition) -> Self:
        rows = partition.assign_strata(corpus.posts)
        strata = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        members = pl.DataFrame({"post": np.concatenate(rows).astype(np.int64), "stratum": strata})
        return cls(corpus, partition, members)

    def get_post_index(self) -> tuple[Corpus, np.ndarray]:
        """Returns a corpus with only the `account_id` of each member, and the members' strata."""
        posts = self.corpus.posts.select("account_id")[self.members["post"]]
        return replace(self.corpus, posts=posts), self.members["stratum"].to_numpy()

    def match_accounts(self, options: DataOptions) -> Self:
        """Applies `options.match_on`, and keeps the strata of the remaining posts."""
        if not options.match_on:
            return self
        indexed = self.corpus.posts.with_columns(_source=pl.int_range(pl.len()))
        corpus = match_accounts(replace(self.corpus, posts=indexed), options)
        rows = corpus.posts.select("_source", post=pl.int_range(pl.len()))
        members = self.members.rename({"post": "_source"})
        members = members.join(rows, on="_source", maintain_order="left").drop("_source")
        corpus = replace(corpus, posts=corpus.posts.drop("_source"))
        return replace(self, corpus=corpus, members=members)

    def lay_out_posts(self, posts_per_example: int) -> tuple[Corpus, PostLayout]:
        """Copies each post into its strata, and keeps whole examples per account and stratum.

        The posts are ordered so that no example spans two strata. Images that belong to no kept
        post are removed.
        """
        corpus, kind, size = self.corpus, self.partition.kind, posts_per_example
        accounts = corpus.posts["account_id"].rle_id().gather(self.members["post"])
        cell = "account", "stratum"
        members = self.members.with_columns(account=accounts).sort(cell, maintain_order=True)
        kept = members.filter(
            pl.int_range(pl.len()).over(cell) < (pl.len() // size * size).over(cell)
        )
        if kept.is_empty():
            raise InputError(
                f"No account has {size} posts within one {kind}. Lower --posts_per_example, or "
                f"choose larger {kind}s."
            )
        assigned_count, kept_count = members["post"].n_unique(), kept["post"].n_unique()
        ledger = corpus.ledger.drop(
            self.partition.unassigned_reason, corpus.posts.height - assigned_count
        ).drop(f"left_over_after_last_super_tweet_of_{kind}", assigned_count - kept_count)
        posts = corpus.posts[kept["post"]]
        images = corpus.pictures.join(
            posts, on=["account_id", "post_id"], how="semi", maintain_order="left"
        )
        layout = PostLayout(kept["stratum"].to_numpy(), kept["post"].to_numpy(), ledger)
        return replace(corpus, posts=posts, pictures=images, ledger=ledger), layout
