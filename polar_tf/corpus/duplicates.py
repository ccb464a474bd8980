"""Finds accounts that share most of their posts, and counts them as one person.

No two accounts are compared directly. A few MinHashes of every post are the keys of an index, in
which a sample of each account's posts, its probes, is looked up. The matches of an account that
many probes hit are then verified with more MinHashes, of the text without links and mentions.
"""

import dataclasses
import string
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.matching import find_connected_accounts

# Sizes are in UTF-8 bytes without spaces and punctuation, which suits unspaced scripts too.
_INDEX_SHINGLE_SIZES = (12, 24)  # the shorter survives edits; the longer is rarer
_INDEX_LENGTH = 112  # characters from the start of a post; the rest is only read to verify
_VERIFICATION_SHINGLE_SIZES = (6,) * 16
_VERIFICATION_LENGTH = 1000
_MIN_SIMILARITY = 0.4  # the Jaccard index of a near-copy
_MAX_PROBES = 64  # per account
_MAX_ACCOUNTS_PER_KEY = 8  # keeps the number of matches linear in the number of probes
_FULL_EVIDENCE_SIZE = 60  # a shorter post counts as a fraction of one
_MIN_EVIDENCE = 4  # distinct shared posts, unless no other account has them

_BATCH_SIZE = 2**19  # characters; each takes about 30 bytes while it is hashed
_IGNORED_BYTES = (string.punctuation + string.whitespace).encode()
_IGNORED_PATTERN = (
    r"(?:https?://|www\.|[\w.]+\.[a-z]{2,4}/)[!-~]*|@[a-z0-9_.@]+|[^\p{L}\p{N}\p{M} ]"
)
_PREFIX_PATTERN = r"^(?:\s*(?:RT\s+)?(?:https?://|@)[!-~]+)+"
_MULTIPLIER = 0x9E3779B97F4A7C15
_NO_HASH = 0


def merge_duplicate_accounts(corpus: Corpus, options: DataOptions) -> Corpus:
    """Keeps, in each group, the largest of the accounts that are near-copies of each other.

    One fold for them would not suffice: accounts have equal weights in training and in the
    estimate, so 15 clones would count 16 times. A person who remains in several groups gets one
    `person_id`, and one value of a `fold` column.
    """
    if not options.merge_duplicates or corpus.posts.is_empty():
        return corpus
    ranks, post_ranks = _rank_accounts(corpus)
    links = np.argsort(ranks)[find_duplicate_pairs(corpus.posts["text"], post_ranks)]
    if not len(links):
        return corpus
    accounts = corpus.accounts
    people = find_connected_accounts(accounts, *links.T)
    clusters = find_connected_accounts(accounts.select("account_id"), *links.T)
    table = accounts.select("group", rank=ranks, cluster=clusters, person=people)
    rank = pl.col("rank")
    is_kept = table.select(rank == rank.min().over("cluster", "group")).to_series()
    is_merged = pl.Series(np.isin(people, people[links]))

    person_ids = pl.select(pl.format("duplicate {}", table["person"])).to_series()
    given_ids = accounts.get_column("person_id", default=person_ids.clear(accounts.height))
    accounts = accounts.with_columns(person_id=person_ids.zip_with(is_merged, given_ids))
    repairs = {"duplicate_accounts": len(links)}
    if "fold" in accounts.columns:
        largest_fold = pl.col("fold").get(rank.arg_min()).over("person")
        folds = table.with_columns(accounts["fold"]).select(largest_fold).to_series()
        is_moved = is_merged & is_kept & (folds != accounts["fold"]).fill_null(False)
        accounts = accounts.with_columns(folds.zip_with(is_moved, accounts["fold"]))
        repairs["duplicate_accounts_moved"] = int(is_moved.sum())

    is_dropped = pl.col("account_id").is_in(accounts["account_id"].filter(~is_kept).implode())
    posts = corpus.posts.filter(~is_dropped)
    return dataclasses.replace(
        corpus,
        posts=posts,
        accounts=accounts.filter(is_kept),
        pictures=corpus.pictures.filter(~is_dropped),
        ledger=corpus.ledger.drop("duplicate_account", corpus.posts.height - posts.height),
    ).add_repairs(repairs)


def find_duplicate_pairs(texts: pl.Series, account_indices: np.ndarray) -> np.ndarray:
    """Pairs each account with an earlier one, if any, that has near-copies of most of its posts.

    An account is paired with one earlier account at most, so it never connects two of them.

    Args:
        texts: The posts.
        account_indices: Shape [posts]. An account with more posts has a lower index.

    Returns:
        Shape [pairs, 2]: the account, and the earlier account.
    """
    keys, sizes = _compute_min_hashes(texts, _INDEX_SHINGLE_SIZES, _INDEX_LENGTH)
    posts = pl.DataFrame({"account": account_indices}).with_row_index("post")
    signature = pl.Series("signature", keys.sum(axis=0, dtype=np.uint32))
    probes = (
        posts.with_columns(signature)
        .filter(sizes >= min(_INDEX_SHINGLE_SIZES))
        .group_by("account")
        .agg(pl.col("post").bottom_k_by("signature", _MAX_PROBES))
        .with_columns(probe_count=pl.col("post").list.len())
        .explode("post")
    )
    matches = pl.concat(_find_matches(probes, posts, row) for row in keys)
    is_majority = 2 * pl.col("post").n_unique() > pl.col("probe_count").first()
    matches = matches.filter(is_majority.over("account", "other_account"))
    if matches.is_empty():
        return np.empty((0, 2), int)
    matches = matches.group_by(pl.exclude("holder_count")).agg(pl.min("holder_count"))
    shared = _verify_matches(matches, texts)

    pairs = (
        shared.sort("holder_count", "post", "other_post")
        .unique(["post", "other_account"], keep="first", maintain_order=True)
        .group_by("account", "other_account")
        .agg(
            is_majority=is_majority,
            shared_count=pl.len(),
            evidence=pl.sum("evidence").round(6),
            exclusive_evidence=(pl.col("evidence") / (pl.col("holder_count") - 1)).sum().round(6),
        )
    )
    other_post_counts = np.bincount(account_indices)[pairs["other_account"].to_numpy()]
    is_mutual = 2 * pl.col("shared_count") > other_post_counts
    is_exclusive = is_mutual & (pl.col("exclusive_evidence") >= 1)
    pairs = pairs.filter("is_majority", (pl.col("evidence") >= _MIN_EVIDENCE) | is_exclusive)
    return pairs.group_by("account").agg(pl.min("other_account")).sort("account").to_numpy()


def _rank_accounts(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rank of each account and of each post's: most posts first, then least text."""
    encoded = corpus.posts["account_id"].cast(pl.Enum(corpus.accounts["account_id"]))
    indices, count = encoded.to_physical().to_numpy(), corpus.accounts.height
    sizes = np.bincount(indices, corpus.posts["text"].str.len_bytes().to_numpy(), count)
    ranks = np.argsort(np.lexsort((sizes, -np.bincount(indices, minlength=count))))
    return ranks, ranks.astype(np.int32)[indices]


def _find_matches(probes: pl.DataFrame, posts: pl.DataFrame, keys: np.ndarray) -> pl.DataFrame:
    """Joins `probes` to the posts of earlier accounts with the same value of `keys`, [posts]."""
    probes = probes.with_columns(key=keys[probes["post"].to_numpy()])
    probes = probes.filter(pl.col("key") != _NO_HASH)
    holders = (
        posts.select(other_post="post", other_account="account", key=keys)
        .filter(pl.col("key").is_in(probes["key"].implode()))
        .sort(pl.col("key").cast(pl.UInt64) * 2**32 + pl.col("other_account").cast(pl.UInt64))
        .unique(["key", "other_account"], keep="first", maintain_order=True)
    )
    sorted_keys = holders["key"].to_numpy()
    starts, ends = (np.searchsorted(sorted_keys, sorted_keys, side) for side in ("left", "right"))
    is_listed = (np.arange(len(starts)) - starts < _MAX_ACCOUNTS_PER_KEY) & (ends - starts > 1)
    holders = holders.with_columns(holder_count=(ends - starts).astype(np.int32)).filter(is_listed)
    matches = probes.join(holders, on="key").drop("key")
    return matches.filter(pl.col("other_account") < pl.col("account"))


def _verify_matches(matches: pl.DataFrame, texts: pl.Series) -> pl.DataFrame:
    """Keeps the matches that are near-copies, and adds their `evidence`, at most 1."""
    post_indices, inverse = np.unique(matches["post", "other_post"].to_numpy(), return_inverse=True)
    normalized = texts.gather(post_indices).str.normalize("NFKC").str.to_lowercase()
    normalized = normalized.str.replace_all(_IGNORED_PATTERN, "")
    hashes, sizes = _compute_min_hashes(
        normalized, _VERIFICATION_SHINGLE_SIZES, _VERIFICATION_LENGTH
    )
    first, second = inverse.T
    similarity = sum((row[first] == row[second]) for row in hashes) / len(hashes)
    is_verified = (similarity >= _MIN_SIMILARITY) & (hashes[0, first] != _NO_HASH)
    matches, first = matches.filter(is_verified), first[is_verified]
    # Repeats of one post or template share most MinHashes, and are evidence only once.
    repeats = [
        matches.with_columns(key=row).select(pl.n_unique("post").over("account", "key"))["post"]
        for row in hashes[:, first]
    ]
    evidence = np.minimum(sizes[first] / _FULL_EVIDENCE_SIZE, 1)
    return matches.with_columns(evidence=evidence / np.median(repeats, axis=0))


def _compute_min_hashes(
    texts: pl.Series, shingle_sizes: Sequence[int], max_length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Hashes the byte shingles of each text without case, ASCII punctuation and white space.

    Args:
        texts: The posts.
        shingle_sizes: Ascending. Each is 6 bytes times a power of two.
        max_length: The number of characters of each text to read, after leading links and
            mentions.

    Returns:
        The MinHashes, [2 * shingle sizes, texts], which are `_NO_HASH` for a text shorter than the
        shingle, and the sizes of the texts.
    """
    min_hashes = np.empty((len(shingle_sizes), 2, len(texts)), np.uint32)
    sizes = np.empty(len(texts), np.int32)
    for rows, content in _iterate_batches(texts, max_length):
        ends = np.flatnonzero(np.frombuffer(content, np.uint8) == 0)
        starts = np.r_[0, ends[:-1] + 1]
        sizes[rows] = ends - starts
        padded = content + bytes(max(shingle_sizes) + 8)
        # Overlapping 8-byte words, of which the shift keeps 6.
        hashes = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,)) << 16
        hashed_size = 6
        for output, shingle_size in zip(min_hashes, shingle_sizes, strict=True):
            hashes ^= hashes >> 29
            hashes *= _MULTIPLIER
            while hashed_size < shingle_size:
                hashes = hashes[:-hashed_size] * _MULTIPLIER + hashes[hashed_size:]
                hashed_size *= 2
            is_long = ends - starts >= shingle_size
            bounds = np.column_stack([starts, np.maximum(ends - shingle_size + 1, starts)]).ravel()
            # The maximum is a second MinHash at little cost. The low bits of either are uniform.
            for row, reducer in zip(output, (np.minimum, np.maximum), strict=True):
                row[rows] = np.where(is_long, reducer.reduceat(hashes, bounds)[::2], _NO_HASH)
    return min_hashes.reshape(-1, len(texts)), sizes


def _iterate_batches(texts: pl.Series, max_length: int) -> Iterator[tuple[slice, bytes]]:
    """Yields slices of `texts` with their normalized bytes, in which NUL ends each text."""
    lengths = np.minimum(texts.str.len_bytes().to_numpy(), max_length)
    batch_indices = np.cumsum(lengths, dtype=np.int64) // _BATCH_SIZE
    starts = np.flatnonzero(np.diff(batch_indices, prepend=-1))
    prefix_length = pl.first().str.extract(_PREFIX_PATTERN, 0).str.len_chars().fill_null(0)
    text = pl.first().str.slice(prefix_length, max_length).str.replace_all("\0", "", literal=True)
    joined = text.str.to_lowercase().str.join("\0").cast(pl.Binary)
    for start, end in zip(starts, [*starts[1:], len(texts)], strict=True):
        content = texts[start:end].to_frame().select(joined).item() + b"\0"
        yield slice(start, end), content.translate(None, _IGNORED_BYTES)
