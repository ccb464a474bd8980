"""A corpus as the models read it: indexed accounts in folds, examples, tokens and images."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.covariates import get_covariate_names
from polar_tf.corpus.ledger import Ledger
from polar_tf.corpus.matching import find_matched_examples
from polar_tf.data.example_size import (
    choose_min_tokens,
    choose_posts_per_example,
    list_min_token_counts,
)
from polar_tf.data.folds import assign_folds, get_person_indices, has_test_split
from polar_tf.data.links import extract_link_words
from polar_tf.data.ngrams import NGrams, TermCounts, find_ngrams
from polar_tf.data.ragged import RaggedArray, compute_offsets
from polar_tf.data.tokens import Tokens, encode_chunks, find_chunks, tokenize

_STANDARD_POST_COLUMNS = ("post_id", "account_id", "created_at", "text", "lang")
_USER_COLUMN_PREFIX = "user:"


@dataclass(frozen=True)
class ExampleTables:
    """The tables of a corpus, or a view of them.

    The columns `account` and `example` hold row indices of `accounts` and `examples`. A view has
    its own examples, but the same rows of `accounts` and `posts` and the same `tokens`, so a post
    mask fits every view. The ledgers describe the corpus, not the view.

    Attributes:
        groups: The group names. A label is an index into them.
        posts_per_example: The number of posts in an example; the largest, if they differ.
        accounts: `account_id`, `label` (-1 outside a view's groups), `fold`, `person` and
            `profile_image` (a digest or null). Some accounts may have no example.
        covariates: By row of `accounts`: `account_id` and the user's own columns.
        posts: `account`, `example` (-1 if in none), `created_at`, `lang`, `pictures` (a count),
            `text_key` (equal where the tokens are) and the user's columns, for which see
            `user_post_columns`. Sorted by account and time.
        examples: `account`, `first_post` and `pictures` (a list of digests).
        images: `account`, `example` (-1 if in none) and `digest` of each readable posted image.
        tokens: The tokens of every row of `posts`.
        links: The words in each post's links to other sites, if enough posts have any.
        ngrams: The n-gram vocabulary.
        ledger: Counts of the posts read; those kept are in an example.
        picture_ledger: Counts of the posted and profile images; those kept could be opened.
        identifiers: The corpus's. They are never stored, as some belong to people who withdrew.
        capitalized_names: The corpus's. They are not stored either.
        is_cleared: The mask, shape [posts], of the posts that this view reads as empty.
        is_hidden: The mask, shape [token ids], of the tokens that this view's terms omit.
        min_tokens: The length below which examples were dropped. It is not stored.
        has_test_split: Whether the user's fold column allows only fold 0 to be tested. It is not
            stored.
    """

    groups: tuple[str, ...]
    posts_per_example: int
    accounts: pl.DataFrame
    covariates: pl.DataFrame
    posts: pl.DataFrame
    examples: pl.DataFrame
    images: pl.DataFrame
    tokens: Tokens
    links: Tokens | None
    ngrams: NGrams
    ledger: Ledger
    picture_ledger: Ledger
    identifiers: pl.Series
    capitalized_names: frozenset[str] = frozenset()
    is_cleared: np.ndarray | None = None
    is_hidden: np.ndarray | None = None
    min_tokens: int | None = None
    has_test_split: bool = False

    @property
    def has_images(self) -> bool:
        """Whether any example has an image."""
        return bool((self.images["example"] >= 0).any())

    @property
    def user_post_columns(self) -> pl.DataFrame:
        """The user's own columns under their own names, by row of `posts`."""
        columns = self.posts.select(pl.selectors.starts_with(_USER_COLUMN_PREFIX))
        return columns.rename(lambda name: name.removeprefix(_USER_COLUMN_PREFIX))

    def get_units(self, unit: str = "super-tweet") -> pl.DataFrame:
        """Returns the rows that a model scores, with `account`, `label`, `fold` and `person`.

        Args:
            unit: "super-tweet", or "picture" or "profile image", which add the column `digest`.
        """
        accounts = self.accounts.with_columns(account=pl.int_range(pl.len()))
        profiles = accounts.filter(pl.col("label") >= 0).select("account", digest="profile_image")
        rows = {
            "super-tweet": self.examples.select("account"),
            "picture": self.images.select("account", "digest"),
            "profile image": profiles.drop_nulls(),
        }[unit]
        return rows.hstack(accounts.select("label", "fold", "person")[rows["account"]])

    def get_example_posts(
        self, example_indices: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the post indices (-1 if cleared) and offsets of these examples, or of all."""
        if example_indices is None:
            return self._example_posts
        return self._post_rows.gather_rows(example_indices)

    def get_example_token_ids(self, tokens: Tokens | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Returns the ids of `tokens` (default: the posts') and each example's offset in them."""
        post_indices, offsets = self.get_example_posts()
        tokens = (tokens or self.tokens).select(post_indices)
        return tokens.ids, tokens.offsets[offsets]

    def count_ngrams(self) -> TermCounts:
        """Counts the n-grams of each example. The result is not cached."""
        return self.ngrams.count(self.tokens, *self.get_example_posts())

    def select_rows(self, example_indices: np.ndarray) -> Self:
        """Returns a view of these distinct examples, in the order given, and of their images."""
        view = self._renumber_examples(example_indices)
        return replace(view, images=view.images.filter(pl.col("example") >= 0))

    def select_pair(self, first_group: str, second_group: str) -> Self:
        """Returns a view of the examples and images of two groups, with the labels 0 and 1."""
        pair = first_group, second_group
        if len(set(pair) & set(self.groups)) != 2:
            raise ValueError(f"Expected two different groups of {self.groups}; received {pair}.")
        new_labels = {self.groups.index(group): label for label, group in enumerate(pair)}
        labels = self.accounts["label"].replace_strict(
            new_labels, default=-1, return_dtype=pl.Int64
        )
        view = self._renumber_examples((labels.gather(self.examples["account"]) >= 0).arg_true())
        return replace(
            view,
            groups=pair,
            accounts=self.accounts.with_columns(labels),
            images=view.images.filter(labels.gather(view.images["account"]) >= 0),
        )

    def regroup_posts(self, posts_per_example: int | None) -> Self:
        """Returns a view, without images, of new examples made from the present examples' posts.

        Args:
            posts_per_example: How many consecutive posts of an account make an example. The
                remainder is left out. None makes one example of all of each account's posts.
        """
        post_indices, account_indices = self._get_used_posts()
        if posts_per_example is None:
            _, starts, lengths = np.unique(account_indices, return_index=True, return_counts=True)
        else:
            starts = find_example_starts(account_indices, posts_per_example)
            lengths = np.full(len(starts), posts_per_example)
        example_indices = np.full(self.posts.height, -1)
        example_indices[post_indices] = _assign_examples(len(post_indices), starts, lengths)
        examples = pl.DataFrame(
            {"account": account_indices[starts], "first_post": post_indices[starts]}
        )
        return replace(
            self,
            posts_per_example=posts_per_example or int(lengths.max(initial=1)),
            posts=self.posts.with_columns(example=example_indices),
            examples=examples.with_columns(pictures=pl.lit([], pl.List(pl.String))),
            images=self.images.clear(),
        )

    def clear_posts(self, post_mask: np.ndarray) -> Self:
        """Returns a view in which the posts of `post_mask`, shape [posts], have no tokens."""
        is_cleared = np.zeros(self.posts.height, bool) | post_mask
        if self.is_cleared is not None:
            is_cleared |= self.is_cleared
        return replace(self, is_cleared=is_cleared)

    def select_ngrams(self, ngram_mask: np.ndarray) -> Self:
        """Returns a view with only the n-grams of `ngram_mask`. For a refit, see `hide_tokens`."""
        return replace(self, ngrams=NGrams(self.ngrams.pairs[ngram_mask]))

    def hide_tokens(self, token_mask: np.ndarray) -> Self:
        """Returns a view without links, and without any term of the tokens of `token_mask`."""
        is_hidden = token_mask if self.is_hidden is None else token_mask | self.is_hidden
        first, second = self.ngrams.pairs.T
        is_kept = ~is_hidden[first] & ~(is_hidden[second] & (second > 0))
        return replace(self.select_ngrams(is_kept), links=None, is_hidden=is_hidden)

    def refit_ngrams(self) -> Self:
        """Returns a view whose n-gram vocabulary is found from its own examples alone."""
        post_indices, account_indices = self._get_used_posts()
        ngrams = find_ngrams(self.tokens, self._mask_cleared(post_indices), account_indices)
        return replace(self, ngrams=ngrams)

    @cached_property
    def _example_posts(self) -> tuple[np.ndarray, np.ndarray]:
        post_indices, _ = self._get_used_posts()
        example_indices = self.posts["example"].to_numpy()[post_indices]
        post_indices = post_indices[np.argsort(example_indices, kind="stable")]
        return self._mask_cleared(post_indices), compute_offsets(np.bincount(example_indices))

    @cached_property
    def _post_rows(self) -> RaggedArray:
        return RaggedArray(*self._example_posts)

    def _get_used_posts(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the sorted indices of the posts that are in an example, and their accounts."""
        post_indices = np.flatnonzero(self.posts["example"].to_numpy() >= 0)
        return post_indices, self.posts["account"].to_numpy()[post_indices]

    def _mask_cleared(self, post_indices: np.ndarray) -> np.ndarray:
        if self.is_cleared is None:
            return post_indices
        return np.where(self.is_cleared[post_indices], -1, post_indices)

    def _renumber_examples(self, example_indices: np.ndarray | pl.Series) -> Self:
        # The extra last entry maps -1 to -1.
        new_indices = np.full(self.examples.height + 1, -1)
        new_indices[:-1][example_indices] = np.arange(len(example_indices))
        if np.count_nonzero(new_indices >= 0) != len(example_indices):
            raise ValueError("example_indices must be distinct.")
        posts, images = (
            table.with_columns(example=new_indices[table["example"].to_numpy()])
            for table in (self.posts, self.images)
        )
        return replace(self, posts=posts, images=images, examples=self.examples[example_indices])


@dataclass(frozen=True)
class CandidateExamples:
    """Every complete run of `size` posts of one account, before the short ones are dropped.

    Attributes:
        tokens: The tokens of every post of `corpus`.
    """

    corpus: Corpus
    tokens: Tokens
    size: int
    options: DataOptions

    @cached_property
    def post_accounts(self) -> np.ndarray:
        return _get_account_indices(self.corpus.posts, self.corpus)

    @cached_property
    def first_posts(self) -> np.ndarray:
        return find_example_starts(self.post_accounts, self.size)

    def find_kept(self, min_tokens: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the masks of the runs that are long enough, and of those also matched."""
        starts, offsets = self.first_posts, self.tokens.offsets
        is_long = offsets[starts + self.size] - offsets[starts] >= min_tokens
        if not self.options.match_on:
            return is_long, is_long
        accounts = self.post_accounts[starts]
        return is_long, find_matched_examples(self.corpus, accounts, is_long, self.options)

    def choose_min_tokens(self, post_strata: np.ndarray | None = None) -> int:
        return choose_min_tokens(
            self.corpus,
            list_min_token_counts(self.size, self.options),
            lambda min_tokens: self.first_posts[self.find_kept(min_tokens)[1]],
            post_strata,
        )


def tokenize_corpus(corpus: Corpus, free_text: bool = False) -> Tokens:
    """Tokenizes the posts. With `free_text`, `corpus` loses its text as early as possible."""
    chunks = find_chunks(corpus.posts["text"])
    if free_text:
        release_text(corpus)
    return encode_chunks(chunks)


def build_example_tables(
    corpus: Corpus,
    image_digests: dict[str, str],
    options: DataOptions,
    tokens: Tokens | None = None,
    link_words: pl.Series | None = None,
) -> ExampleTables:
    """Groups the posts into examples and assigns the accounts to folds.

    Args:
        corpus: The posts, accounts and images.
        image_digests: The digest of each image that can be opened, by path.
        options: The example size, the matching and the folds.
        tokens, link_words: Those of the posts, if they have been computed.
    """
    if tokens is None:
        tokens, link_words = tokenize_corpus(corpus), extract_link_words(corpus.posts["text"])
    size = choose_posts_per_example(corpus, options)
    candidates = CandidateExamples(corpus, tokens, size, options)
    account_indices, starts = candidates.post_accounts, candidates.first_posts
    post_count = len(account_indices)
    min_tokens = candidates.choose_min_tokens()
    is_long, is_kept = candidates.find_kept(min_tokens)
    first_posts = starts[is_kept]
    example_indices = _assign_examples(post_count, first_posts, size)
    examples = pl.DataFrame({"account": account_indices[first_posts], "first_post": first_posts})

    images = _assign_images(corpus, image_digests, example_indices, examples)
    accounts = _build_accounts(corpus, image_digests, examples, images, options)
    digests_by_example = images.group_by("example").agg(pictures="digest")
    posts = corpus.posts.select("created_at", "lang").with_columns(
        account=account_indices,
        example=example_indices,
        pictures=np.bincount(images["post"].drop_nulls().to_numpy(), minlength=post_count),
        text_key=tokens.compute_hashes(),
    )
    user_columns = corpus.posts.drop(_STANDARD_POST_COLUMNS, strict=False)
    image_count = corpus.pictures.height + _get_profile_paths(corpus).count()
    readable_count = images.height + accounts["profile_image"].count()
    return ExampleTables(
        groups=corpus.groups,
        posts_per_example=size,
        accounts=accounts,
        covariates=corpus.accounts.select("account_id", *get_covariate_names(corpus.accounts)),
        identifiers=corpus.identifiers,
        capitalized_names=corpus.capitalized_names,
        posts=posts.hstack([c.alias(_USER_COLUMN_PREFIX + c.name) for c in user_columns]),
        examples=examples.with_columns(example=pl.int_range(pl.len()))
        .join(digests_by_example, on="example", how="left", maintain_order="left")
        .select("account", "first_post", pl.col("pictures").fill_null([])),
        images=images.drop("post"),
        tokens=tokens,
        links=None if link_words is None else tokenize(link_words),
        ngrams=find_ngrams(tokens, np.arange(post_count), account_indices),
        ledger=corpus.ledger.drop(
            "left_over_after_last_super_tweet", post_count - size * len(starts)
        )
        .drop("in_short_super_tweet", size * (~is_long).sum())
        .drop("match_was_too_short", size * (is_long & ~is_kept).sum()),
        picture_ledger=Ledger(image_count).drop("unreadable", image_count - readable_count),
        min_tokens=min_tokens,
        has_test_split=has_test_split(corpus.accounts),
    )


def release_text(corpus: Corpus) -> None:
    """Drops the text from `corpus`, and frees its memory."""
    # A string column read through Arrow keeps its whole record batch alive, so copy the others.
    for index, column in enumerate(corpus.posts.get_columns()):
        if column.dtype == pl.String and column.name not in ("account_id", "text"):
            corpus.posts.replace_column(index, column + "")
    del column
    corpus.free_text()


def find_example_starts(account_indices: np.ndarray, size: int) -> np.ndarray:
    """Returns the first row of each complete run of `size` rows of the sorted `account_indices`."""
    rows = np.arange(len(account_indices))
    starts = rows[(rows - np.searchsorted(account_indices, account_indices)) % size == 0]
    starts = starts[starts + size <= len(account_indices)]
    return starts[account_indices[starts] == account_indices[starts + size - 1]]


def list_image_paths(corpus: Corpus) -> list[str]:
    """Returns the distinct paths of the posted images and the profile images."""
    return sorted({*corpus.pictures["path"], *_get_profile_paths(corpus).drop_nulls()})


def _assign_examples(post_count: int, starts: np.ndarray, lengths: np.ndarray | int) -> np.ndarray:
    """Returns the example of each post, or -1. Example i is `lengths[i]` posts from `starts[i]`."""
    steps = np.zeros(post_count + 1, np.int64)
    steps[starts] = numbers = np.arange(1, len(starts) + 1)
    steps[starts + lengths] -= numbers
    return np.cumsum(steps[:-1]) - 1


def _get_profile_paths(corpus: Corpus) -> pl.Series:
    missing = pl.Series([None] * corpus.accounts.height, dtype=pl.String)
    return corpus.accounts.get_column("profile_image", default=missing)


def _get_account_indices(table: pl.DataFrame, corpus: Corpus) -> np.ndarray:
    encoded = table["account_id"].cast(pl.Enum(corpus.accounts["account_id"]))
    return encoded.to_physical().cast(pl.Int64).to_numpy()


def get_digests(paths: pl.Series, image_digests: dict[str, str]) -> pl.Series:
    """Returns the digest of each path, or null, under the name of `paths`."""
    return pl.Series(paths.name, [image_digests.get(path) for path in paths], pl.String)


def _assign_images(
    corpus: Corpus,
    image_digests: dict[str, str],
    example_indices: np.ndarray,
    examples: pl.DataFrame,
) -> pl.DataFrame:
    """Assigns each image to its post's example or, with no post, round-robin to its account's."""
    keys = ["account_id", "post_id"]
    posts = (
        corpus.posts.select(keys)
        .with_columns(post=pl.int_range(pl.len()), example=example_indices)
        .filter(pl.col("post_id").is_in(corpus.pictures["post_id"].implode()))
    )
    spans = examples.with_row_index("first").group_by("account").agg(pl.min("first"), pl.len())
    position = pl.col("post").is_null().cum_sum().over("account") - 1
    return (
        corpus.pictures.with_columns(
            account=_get_account_indices(corpus.pictures, corpus),
            digest=get_digests(corpus.pictures["path"], image_digests),
        )
        .drop_nulls("digest")
        .join(posts, on=keys, how="left")
        .join(spans, on="account", how="left")
        .sort("account", "post", "digest")
        .select(
            "account",
            "post",
            "digest",
            example=pl.coalesce("example", pl.col("first") + position % pl.col("len"), -1),
        )
    )


def _build_accounts(
    corpus: Corpus,
    image_digests: dict[str, str],
    examples: pl.DataFrame,
    images: pl.DataFrame,
    options: DataOptions,
) -> pl.DataFrame:
    encoded = corpus.accounts["group"].cast(pl.Enum(corpus.groups))
    labels = encoded.to_physical().cast(pl.Int64).to_numpy()
    rows = np.arange(len(labels))
    # Folds are stratified by label, then by having examples, then by having images.
    strata = 4 * labels + 2 * np.isin(rows, examples["account"]) + np.isin(rows, images["account"])
    return corpus.accounts.select("account_id").with_columns(
        label=labels,
        fold=assign_folds(corpus.accounts, strata, options),
        person=get_person_indices(corpus.accounts),
        profile_image=get_digests(_get_profile_paths(corpus), image_digests),
    )
