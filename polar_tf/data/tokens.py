"""Tokenization: from post texts to token ids.

Each distinct whitespace-separated chunk is split into tokens once: a corpus has about fifty times
fewer distinct chunks than chunks.
"""

import itertools
import string
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import regex

from polar_tf.data.ragged import RaggedArray, compute_offsets, concatenate_arrays
from polar_tf.progress import track_progress
from polar_tf.threads import map_in_threads

PADDING = ""  # the token with id 0, which occurs in no post
LINK = "<url>"

_POST_BATCH_SIZE = 25_000
_NLTK_BATCH_SIZE = 500
_SPLIT_BATCH_SIZE = 100_000
# NLTK's pattern takes quadratic time on some long chunks. No word is this long.
_MAX_CHUNK_LENGTH = 200
_SEPARATOR = "\x00"

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_KATAKANA = r"\p{Katakana}ー"
_HAS_UNSPACED = regex.compile(f"[{_UNSPACED}{_KATAKANA}]")
# Without a dictionary the character is the unit, and 2-grams of characters approximate words.
_UNSPACED_UNIT = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[{_KATAKANA}]+|[^{_UNSPACED}{_KATAKANA}]+")
# The ending of a gender-inclusive word: Bürger*innen, ein:e, étudiant·e·s, étudiant.e.s, amig@s.
# The Catalan col·legi has the same form. `END` stands for the end of a word.
_INCLUSIVE_ENDING = (
    r"(?:[*:]|/-?)innen|(?:[·‧⋅][a-zß-ÿ]+)+|(?:[*:](?:in|e[rnm]?|[rn])|@s"
    r"|[.•](?:e|ne|le|te|se|ère|rice|euse)[.•]s|•(?:es?|rices?))END"
)
# A superset of `_INCLUSIVE_PATTERN` for Polars, which has no lookaround.
_HAS_INCLUSIVE_ENDING = f"(?i)[a-zß-ÿ](?:{_INCLUSIVE_ENDING})".replace("END", "(?:[^a-z]|$)")
_INCLUSIVE_PATTERN = regex.compile(
    f"(?<=[a-zß-ÿ])(?:{_INCLUSIVE_ENDING})".replace("END", r"(?![\w@]|\.\w)")
)
# NLTK would split at the marks. It keeps capitals, which lower-case text does not have.
_MARKS, _MARK_SUBSTITUTES = "*:/·‧⋅•.@", "ÀÁÂÃÄÅÆÇÈ"
_HIDE_MARKS = str.maketrans(_MARKS, _MARK_SUBSTITUTES)
_RESTORE_MARKS = str.maketrans(_MARK_SUBSTITUTES, _MARKS)
_REWRITES = [
    (regex.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\x00\ufe0e\ufe0f\u200b\u200e\u200f\u2060\u2066-\u2069\ufeff]", ""),
        ("’", "'"),
        (r"(.)\1{3,}", r"\1\1\1"),
        (r"(?<![\w/])/?u/(?=[\w-]{3})", "@"),  # a mention on Reddit
        (r"(#\p{Han}\w*)#", r"\1 "),  # Weibo closes its hashtags
        (rf"(@[a-z0-9_]+)(?=[{_UNSPACED}{_KATAKANA}])", r"\1 "),
    )
]

# The fast path. In a chunk that `_COMPLEX_CHUNK` does not match, normalization changes nothing
# and `_SIMPLE_TOKEN` finds the same tokens as NLTK, in Polars and many times faster.
_LETTER = "[a-zß-öø-ÿ]"
_WORD_CHARACTER = "[a-zß-öø-ÿ0-9_]"
_EYES, _NOSE, _MOUTH = "[:;=8]", "[-o*']?", r"[dp()\[\]{}/:@|\\]"
_COMPLEX_CHUNK = "|".join(
    [
        "[^!-;=?@\\[-~ß-öø-ÿ“”‘—–•\U0001f400-\U0001f6ff]",  # any other character
        *(regex.escape(4 * c) for c in string.ascii_lowercase + string.digits + string.punctuation),
        "[^!-~]{4}",
        r"\.[a-z]{2}|https?:|@.*\.[\w-]|u/",  # links, addresses and Reddit mentions
        f"{_EYES}{_NOSE}{_MOUTH}|{_MOUTH}{_NOSE}{_EYES}",
        f"(?:{_HAS_INCLUSIVE_ENDING})",
    ]
)
_SIMPLE_TOKEN = "|".join(
    [
        f"@{_WORD_CHARACTER}+",
        f"#+{_WORD_CHARACTER}[{_WORD_CHARACTER}'-]*{_WORD_CHARACTER}",
        f"{_LETTER}[{_LETTER}'_-]+{_LETTER}",
        "[+-]?[0-9]+[,/.:-][0-9]+[+-]?",
        rf"{_WORD_CHARACTER}+|\.+|.",
    ]
)


@dataclass(frozen=True)
class Tokens:
    """The token ids of posts: post i is `ids[offsets[i]:offsets[i + 1]]`.

    Attributes:
        vocabulary: The token of each id, by descending frequency.
        ids: int32, shape [tokens].
        offsets: int64, shape [posts + 1].
    """

    vocabulary: pl.Series
    ids: np.ndarray
    offsets: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        """The token count of each post."""
        return np.diff(self.offsets)

    def get_lengths(self, post_indices: np.ndarray) -> np.ndarray:
        """Returns the token count of each of these posts. Index -1 is an empty post."""
        return (self.offsets[post_indices + 1] - self.offsets[post_indices]) * (post_indices >= 0)

    def decode_posts(self, post_indices: np.ndarray) -> pa.Array:
        """Returns the tokens of each of these posts, joined by spaces."""
        posts = self.select(post_indices)
        # The words lie end to end in one buffer, so joining them takes only new offsets.
        _, word_offsets, data = self._spaced_vocabulary.take(posts.ids).buffers()
        offsets = pa.py_buffer(np.frombuffer(word_offsets, np.int64)[posts.offsets])
        return pc.ascii_rtrim(
            pa.LargeStringArray.from_buffers(len(post_indices), offsets, data), " "
        )

    def compute_hashes(self) -> np.ndarray:
        """Returns a uint64 for each post, equal where the tokens are."""

        def hash_batch(start: int) -> np.ndarray:
            offsets = self.offsets[start : start + _POST_BATCH_SIZE + 1]
            ids = self.ids[offsets[0] : offsets[-1]]
            return (
                pl.Series(pa.LargeListArray.from_arrays(offsets - offsets[0], ids))
                .hash()
                .to_numpy()
            )

        starts = range(0, len(self.offsets) - 1, _POST_BATCH_SIZE)
        return concatenate_arrays(map_in_threads(hash_batch, starts), np.uint64)

    def select(self, post_indices: np.ndarray) -> Self:
        """Returns a copy of these posts. Index -1 is an empty post."""
        return type(self)(self.vocabulary, *self._rows.gather_rows(post_indices))

    @cached_property
    def _rows(self) -> RaggedArray:
        return RaggedArray(self.ids, self.offsets)

    @cached_property
    def _spaced_vocabulary(self) -> pa.Array:
        return _convert_to_arrow(self.vocabulary + " ")


@dataclass(frozen=True)
class ChunkBatch:
    """The chunks of a batch of posts: post i is `distinct[indices[offsets[i]:offsets[i + 1]]]`."""

    distinct: pa.Array
    indices: np.ndarray
    offsets: np.ndarray


def tokenize(texts: pl.Series) -> Tokens:
    """Splits `texts` into lower-case tokens, keeping punctuation, emoji, mentions and hashtags."""
    return encode_chunks(find_chunks(texts))


def list_tokenizer_changes(texts: pl.Series) -> list[str]:
    """Returns the changes since 0.1.0 that may affect the tokens of `texts`, for a cache key."""
    batches = texts.to_frame().iter_slices(_POST_BATCH_SIZE)
    is_affected = any(x.to_series().str.contains(_HAS_INCLUSIVE_ENDING).any() for x in batches)
    return ["inclusive_endings"] * is_affected


def remove_inclusive_marks(tokens: pl.Expr) -> pl.Expr:
    """Removes the marks of inclusive endings, as in "bürger*innen", from `tokens`."""
    is_inclusive = tokens.str.contains(
        rf"^#?[\p{{L}}\p{{M}}'-]+(?:{_INCLUSIVE_ENDING})".replace("END", "") + "$"
    )
    return pl.when(is_inclusive).then(tokens.str.replace_all(f"[{_MARKS}]", "")).otherwise(tokens)


def find_chunks(texts: pl.Series) -> list[ChunkBatch]:
    """Splits `texts` into lower-case chunks: the first step of `tokenize`."""

    def split_batch(start: int) -> ChunkBatch:
        batch = texts.slice(start, _POST_BATCH_SIZE).str.to_lowercase()
        batch = batch.str.replace_all(r"https?://[!-~]+", f" {LINK} ")
        chunks = pc.ascii_split_whitespace(_convert_to_arrow(batch))
        encoded = chunks.flatten().dictionary_encode()
        indices = encoded.indices.to_numpy().astype(np.min_scalar_type(len(encoded.dictionary)))
        return ChunkBatch(encoded.dictionary, indices, chunks.offsets.to_numpy())

    starts = range(0, len(texts), _POST_BATCH_SIZE)
    batches = map_in_threads(split_batch, starts)
    return list(track_progress(batches, "Tokenizing", unit="batches", total=len(starts)))


def encode_chunks(batches: list[ChunkBatch]) -> Tokens:
    """Converts chunks to token ids: the second step of `tokenize`, which needs no texts."""
    encoded = pa.chunked_array([batch.distinct for batch in batches], pa.large_string())
    encoded = encoded.dictionary_encode().combine_chunks()
    bounds = compute_offsets(np.array([len(batch.distinct) for batch in batches], np.int64))
    rows_by_batch = np.split(encoded.indices.to_numpy(), bounds[1:-1])
    chunk_counts = np.zeros(len(encoded.dictionary), np.int64)
    for batch, rows in zip(batches, rows_by_batch, strict=False):
        chunk_counts[rows] += np.bincount(batch.indices)
    table = _encode_distinct_chunks(pl.Series(encoded.dictionary), chunk_counts)

    ids = np.empty(table.lengths @ chunk_counts, np.int32)
    offsets = [np.zeros(1, np.int64)]

    def encode_batch(index: int) -> tuple[np.ndarray, np.ndarray]:
        chunks = table.select(rows_by_batch[index]).select(batches[index].indices)
        return chunks.ids, chunks.offsets[batches[index].offsets[1:]]

    for batch_ids, post_ends in map_in_threads(encode_batch, range(len(batches))):
        start = offsets[-1][-1]
        ids[start : start + len(batch_ids)] = batch_ids
        offsets.append(start + post_ends)
    return Tokens(table.vocabulary, ids, np.concatenate(offsets))


def _encode_distinct_chunks(chunks: pl.Series, chunk_counts: np.ndarray) -> Tokens:
    """Returns the tokens with a row for each of `chunks`, which occur `chunk_counts` times."""
    starts = range(0, len(chunks) + 1, _SPLIT_BATCH_SIZE)
    slices = (chunks.slice(start, _SPLIT_BATCH_SIZE) for start in starts)
    lists = _convert_to_arrow(pl.concat(map_in_threads(split_chunks, slices)))
    offsets, encoded = lists.offsets.to_numpy(), lists.flatten().dictionary_encode()
    old_ids = encoded.indices.to_numpy()
    counts = np.bincount(old_ids, np.repeat(chunk_counts, np.diff(offsets)))
    table = pl.DataFrame({"token": encoded.dictionary, "count": counts}).with_row_index("old_id")
    table = table.sort("count", "token", descending=[True, False])
    new_ids = np.argsort(table["old_id"].to_numpy()).astype(np.int32) + 1
    vocabulary = pl.concat([pl.Series("token", [PADDING]), table["token"]], rechunk=True)
    return Tokens(vocabulary, new_ids[old_ids], offsets)


def _convert_to_arrow(series: pl.Series) -> pa.Array:
    # Arrow's kernels do not take the string views that Polars exports by default.
    return series.to_arrow(compat_level=pl.CompatLevel.oldest())


def split_chunks(chunks: pl.Series) -> pl.Series:
    """Returns the list of tokens of each lower-case chunk."""
    straightened = chunks.str.replace_all("’", "'", literal=True)
    is_complex = straightened.str.contains(_COMPLEX_CHUNK) | (
        chunks.str.len_chars() > _MAX_CHUNK_LENGTH
    )
    simple_tokens = straightened.filter(~is_complex).str.extract_all(_SIMPLE_TOKEN)
    lines = pl.Series(split_with_nltk(chunks.filter(is_complex).to_list()), dtype=pl.String)
    tokens = simple_tokens.append(lines.str.extract_all("[^ ]+"))
    return tokens.gather(is_complex.rank("ordinal") - 1)


def split_with_nltk(chunks: list[str]) -> list[str]:
    """Normalizes each chunk and returns its tokens, separated by one or more spaces."""
    # Imported late: it takes a second, and a data set that is already built needs no tokenizer.
    from nltk.tokenize import TweetTokenizer

    tokenizer = TweetTokenizer(match_phone_numbers=False)
    pieces = [
        (index, chunk[start : start + _MAX_CHUNK_LENGTH])
        for index, chunk in enumerate(_normalize_chunks(chunks))
        for start in range(0, len(chunk), _MAX_CHUNK_LENGTH)
    ]
    lines = [""] * len(chunks)
    for batch in itertools.batched(pieces, _NLTK_BATCH_SIZE, strict=False):
        indices, texts = zip(*batch, strict=True)
        # NLTK decodes HTML entities, and deletes what only looks like one.
        joined = f"\n{_SEPARATOR}\n".join(texts).replace("&", "&amp;")
        joined, hidden_count = _INCLUSIVE_PATTERN.subn(
            lambda x: x[0].translate(_HIDE_MARKS), joined
        )
        joined = " ".join(tokenizer.tokenize(joined))
        outputs = (joined.translate(_RESTORE_MARKS) if hidden_count else joined).split(_SEPARATOR)
        for index, output in zip(indices, outputs, strict=True):
            tokens = output.split()
            if _HAS_UNSPACED.search(output):
                tokens = _segment_unspaced(tokens)
            lines[index] += " " + " ".join(tokens)
    return lines


def _normalize_chunks(chunks: list[str]) -> list[str]:
    # Joined, so that each pattern is called once. Chunks hold no line break.
    text = unicodedata.normalize("NFKC", "\n".join(chunks).replace("™", " ")).lower()
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.split("\n") if chunks else []


def _segment_unspaced(tokens: list[str]) -> list[str]:
    return [
        unit
        for token in tokens
        for unit in ([token] if token[0] in "#@" else _UNSPACED_UNIT.findall(token))
    ]
