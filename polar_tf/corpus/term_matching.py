"""Finds and removes the words, phrases and globs that a user lists.

Posts and terms are split into the same pieces: words, links, emoji, punctuation marks, white space
and single characters of scripts without spaces. A term is a sequence of globs, one for each piece.
Globs are compared with the distinct pieces only, and sequences by walking a trie.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from polar_tf.errors import InputError
from polar_tf.progress import track_progress
from polar_tf.threads import map_in_threads

_BATCH_SIZE = 125_000

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ーｰ\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}_\u00ad\u200c\u200d]--{UNSPACED}--\ufe0f]"
_EMOJI = r"\p{Extended_Pictographic}[\ufe0f\p{Emoji_Modifier}]*"
_INVISIBLE = r"[\p{Cf}\ufe0e\ufe0f]"


def _build_piece_pattern(letter: str) -> str:
    return "|".join(
        [
            r"(?i:https?)://[!-~]+",
            rf"[#＃@]?{letter}+(?:['’·]{letter}+|[*:](?i:in(?:nen)?)\b)*",
            rf"{UNSPACED}[\p{{M}}ﾞﾟ]*",
            rf"{_EMOJI}(?:\u200d{_EMOJI})*|\p{{Regional_Indicator}}{{2}}",
            r"\s+|.",
        ]
    )


_PIECE = _build_piece_pattern(_LETTER)
_TERM_PIECE = _build_piece_pattern(f"[{_LETTER}*?]")
_LITERAL_TERM_PIECE = _build_piece_pattern(f"[{_LETTER}*]")
# What case folding adds to lower-casing, Turkish i included, and typographic variants.
_FOLDINGS = {"ß": "ss", "ς": "σ", "ı": "i", "i\u0307": "i", "’": "'", "‐": "-", "“": '"', "”": '"'}
_START, _END = "\x02", "\x03"  # anchors of a key, for the substring search

_GAP = "\uffff"  # stands for a removed term until its surroundings are tidied
_SEPARATOR = r"[\p{Pd}|•·/~]+"
_GAP_REWRITES = (
    (f"(?:{_LETTER}+-)*{_GAP}(?:-{_LETTER}+)*", _GAP),  # the rest of a hyphenated compound
    (f"#{_GAP}#", _GAP),  # Weibo closes its hashtags
    (rf"{_GAP}[\p{{P}}--[#@\p{{Ps}}]]+", _GAP),
    (rf"""(^|\s)\p{{P}}+{_GAP}|[\p{{Ps}}\p{{Pi}}\p{{Pd}}"'¿¡/#@]+{_GAP}""", f"${{1}}{_GAP}"),
    (rf"(^|\s){_SEPARATOR}\s*{_GAP}", f"${{1}}{_GAP}"),
    (rf"{_GAP}\s*{_SEPARATOR}(\s|$)", f"{_GAP}${{1}}"),
    (rf"{_GAP}(?:\s*{_GAP})+", _GAP),
    (rf"(\s*\n\s*){_GAP}\s*|\s*{_GAP}(\s*\n\s*)", "${1}${2}"),
    (rf"\s+{_GAP}\s*|{_GAP}\s+", " "),
    (f"({_LETTER}){_GAP}({_LETTER})", "${1} ${2}"),
    (_GAP, ""),
)


@dataclass(frozen=True)
class Pieces:
    """The pieces of texts, which concatenate to each text and one space.

    Attributes:
        distinct: The text of each piece id.
        ids: Shape [pieces]. Text i is `ids[offsets[i]:offsets[i + 1]]`.
    """

    distinct: pl.Series
    ids: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_texts(cls, texts: pl.Series) -> Pieces:
        """Splits each distinct space-separated chunk once."""
        chunks = pc.split_pattern(texts.to_arrow(compat_level=pl.CompatLevel.oldest()), " ")
        encoded_chunks = chunks.flatten().dictionary_encode()
        lists = (pl.Series(encoded_chunks.dictionary) + " ").str.extract_all(_PIECE)
        table = lists.to_arrow(compat_level=pl.CompatLevel.oldest())
        encoded = table.flatten().dictionary_encode()
        rows = pa.LargeListArray.from_arrays(table.offsets, encoded.indices)
        rows = rows.take(encoded_chunks.indices)
        offsets = rows.offsets.to_numpy()[chunks.offsets.to_numpy()]
        return cls(pl.Series(encoded.dictionary), rows.flatten().to_numpy(), offsets)

    def replace_spans(self, starts: np.ndarray, stops: np.ndarray, text: str) -> pl.Series:
        """Returns the texts, with `text` in place of each run of pieces that the spans cover."""
        size = len(self.ids) + 1
        depths = np.cumsum(np.bincount(starts, minlength=size) - np.bincount(stops, minlength=size))
        is_covered = depths[:-1] > 0
        ids = np.where(is_covered, len(self.distinct), self.ids)
        ids[1:][is_covered[1:] & is_covered[:-1]] += 1
        vocabulary = pl.concat([self.distinct, pl.Series([text, ""])])
        values = vocabulary.to_arrow(compat_level=pl.CompatLevel.oldest()).take(ids)
        lists = pa.LargeListArray.from_arrays(self.offsets, values)
        return pl.Series(pc.binary_join(lists, pa.scalar("", values.type)))


class TermMatcher:
    """Matches `terms` in texts, whatever their case and Unicode form. See docs/topics.md.

    Args:
        terms: Words and phrases, in which `*` is any characters of a word and `?` is one.
        source: The flag or file that the terms came from, for error messages.
    """

    def __init__(self, terms: Sequence[str], source: str) -> None:
        glob_ids: dict[str, int] = {}
        nodes: dict[tuple[int, int], int] = {}  # the child of each node and glob; the root is 0
        leaves = set()
        for term_index, globs in self._parse_terms(terms, source):
            node = 0
            for glob in globs:
                edge = node, glob_ids.setdefault(glob, len(glob_ids))
                node = nodes.setdefault(edge, len(nodes) + 1)
            leaves.add((node, term_index))
        edges = [(*edge, child) for edge, child in nodes.items()]
        self._edges = pl.DataFrame(edges, ["node", "glob", "child"], orient="row")
        self._leaves = pl.DataFrame(list(leaves), ["node", "term"], orient="row")
        self._globs = list(glob_ids)

    def find_terms(self, texts: pl.Series) -> pl.DataFrame:
        """Returns the distinct pairs of a `post` index in `texts` and a `term` index in it."""

        def find_in_batch(start: int) -> pl.DataFrame:
            spans = self._find_spans(Pieces.from_texts(texts.slice(start, _BATCH_SIZE)))
            return spans.select(pl.col("post") + start, "term").unique()

        starts = range(0, max(len(texts), 1), _BATCH_SIZE)
        batches = map_in_threads(find_in_batch, starts)
        return pl.concat(track_progress(batches, "Matching", unit="batches", total=len(starts)))

    def remove_terms(self, texts: pl.Series) -> pl.Series:
        """Removes the terms, with the punctuation and white space that would show where they were.

        A text without a term is returned unchanged.
        """

        def remove_from_batch(start: int) -> pl.Series:
            batch = texts.slice(start, _BATCH_SIZE)
            spans = self._find_spans(pieces := Pieces.from_texts(batch))
            if spans.is_empty():
                return batch
            post_indices = spans["post"].unique().sort()
            marked = pieces.replace_spans(spans["start"].to_numpy(), spans["stop"].to_numpy(), _GAP)
            edited = marked.gather(post_indices)
            for pattern, replacement in _GAP_REWRITES:
                edited = edited.str.replace_all(pattern, replacement)
            return batch.clone().scatter(post_indices, edited.str.strip_chars())

        starts = range(0, max(len(texts), 1), _BATCH_SIZE)
        batches = map_in_threads(remove_from_batch, starts)
        return pl.concat(track_progress(batches, "Removing", unit="batches", total=len(starts)))

    def _parse_terms(self, terms: Sequence[str], source: str) -> Iterator[tuple[int, list[str]]]:
        """Yields the index of a term and a sequence of globs, for each way to match the term."""
        # A star at the edge of a word in a script without spaces adds nothing to a substring.
        text = pl.col("term").str.replace_all("＊", "*")
        text = text.str.replace_all(rf"(^|\s)\*+({UNSPACED})", "${1}${2}")
        text = text.str.replace_all(rf"({UNSPACED}\p{{M}}*)\*+(\s|$)", "${1}${2}")
        readings = pl.DataFrame({"term": terms}, {"term": pl.String}).select(
            "term",
            text.str.contains(rf"\*{UNSPACED}").alias("has_inner_star"),
            # A question mark is a wildcard, or else itself.
            *(
                text.str.extract_all(pattern).list.eval(_normalize_pieces(pl.element())).alias(name)
                for name, pattern in (("wildcard", _TERM_PIECE), ("literal", _LITERAL_TERM_PIECE))
            ),
        )
        for index, (term, has_inner_star, wildcard, literal) in enumerate(readings.iter_rows()):
            if has_inner_star:
                raise InputError(
                    f"{source}: {term!r} has a * between characters of a script without spaces, "
                    "where a word has no boundaries. List each form as a term."
                )
            if not any(key.strip("*-") for key in literal):
                raise InputError(f"{source}: {term!r} has no word or symbol to match. Remove it.")
            for keys in {tuple(wildcard), tuple(literal)}:
                globs = [key for key in keys if key not in ("", "-")]
                yield index, globs
                if len(globs) > 1 and all(re.fullmatch(r"\w[\w'*?]*", glob) for glob in globs):
                    yield index, ["#" + "".join(globs).replace("'", "")]

    @cached_property
    def _glob_table(self) -> pl.DataFrame:
        """Each glob's longest literal, and a regex if holding that literal is not sufficient."""
        rows = []
        for index, glob in enumerate(self._globs):
            anchored = f"{_START}{glob}{_END}"
            is_literal = glob == "?"
            parts = [anchored] if is_literal else re.split(r"[*?]", anchored)
            literal = max(parts, key=lambda part: (len(part.strip(_START + _END)), len(part)))
            is_sufficient = is_literal or (
                "?" not in glob and sum(bool(x.strip(_START + _END)) for x in parts) == 1
            )
            wildcards = {"*": ".*", "?": "."}
            regex = "".join(wildcards.get(x) or f"\\x{{{ord(x):x}}}" for x in anchored)
            # A leading wildcard stands for part of a word, and not of a link or a mention.
            needs_word = glob[0] in "*?" and not is_literal
            rows.append((index, literal, None if is_sufficient else regex, needs_word))
        schema = {"glob": pl.Int64, "literal": pl.String, "regex": pl.String, "needs_word": bool}
        return pl.DataFrame(rows, schema, orient="row")

    def _match_globs(self, keys: pl.Series) -> pl.DataFrame:
        """Returns the pairs of a `piece`, which is an index in `keys`, and a `glob` it matches."""
        key, globs = pl.col("key"), self._glob_table
        table = pl.DataFrame({"key": keys}).with_columns(piece=pl.int_range(pl.len()))
        stems = table.filter(key.str.contains(r"^#.|.['·*:].|\p{Emoji_Modifier}"))
        stems = stems.filter(~key.str.contains("^https?:|^@|n't$")).with_columns(
            # Of "l'asile" and "Trump's", the longest part.
            key.str.replace_all(r"^#|[·*:].*|\p{Emoji_Modifier}", "")
            .str.split("'")
            .list.eval(pl.element().get(pl.element().str.len_chars().arg_max()))
            .list.first()
        )
        mentions = table.filter(key.str.contains("^@.+'s$")).with_columns(key.str.head(-2))
        table = pl.concat([table, stems, mentions]).with_columns(key=_START + key + _END)
        literals = key.str.extract_many(globs["literal"].unique().to_list(), overlapping=True)
        candidates = table.with_columns(literal=literals).filter(pl.col("literal").list.len() > 0)
        is_word = key.str.contains(r"^.#?[\p{L}\p{N}]") & ~key.str.contains("^.https?:")
        return (
            candidates.explode("literal")
            .join(globs, on="literal")
            .filter(is_word | ~pl.col("needs_word"))
            .sort("glob")  # Polars caches few compiled patterns
            .filter(key.str.contains(pl.col("regex")).fill_null(True))
            .select("piece", "glob")
            .unique()
        )

    def _find_spans(self, pieces: Pieces) -> pl.DataFrame:
        """Returns `post`, `term`, and the `start` and `stop` in `pieces.ids` of every match."""
        keys = pieces.distinct.to_frame("key").select(_normalize_pieces(pl.col("key"))).to_series()
        matches = self._match_globs(keys)
        # White space and hyphens are skipped, so that "health care" matches "health-care".
        (positions,) = np.nonzero((~keys.is_in(["", "-"])).to_numpy()[pieces.ids])
        ids = np.append(pieces.ids[positions], 0)
        is_first = np.zeros(len(keys) + 1, bool)
        is_first[matches.join(self._edges.filter(node=0), on="glob")["piece"].to_numpy()] = True
        (firsts,) = np.nonzero(is_first[ids[:-1]])
        post_indices = np.searchsorted(pieces.offsets, positions[firsts], "right") - 1
        limits = np.searchsorted(positions, pieces.offsets)[post_indices + 1]
        states = pl.DataFrame({"post": post_indices, "first": firsts, "limit": limits})
        states = states.with_columns(node=pl.lit(0, pl.Int64), next=pl.col("first"))
        completed = [states.clear().join(self._leaves, on="node")]
        while states.height:
            states = (
                states.with_columns(piece=ids[states["next"].to_numpy()].astype(np.int64))
                .join(matches, on="piece")
                .join(self._edges, on=["node", "glob"])
                .select("post", "first", "limit", node="child", next=pl.col("next") + 1)
            )
            completed.append(states.join(self._leaves, on="node"))
            states = states.filter(pl.col("next") < pl.col("limit"))
        spans = pl.concat(completed)
        return spans.select("post", "term").with_columns(
            start=positions[spans["first"].to_numpy()],
            stop=positions[spans["next"].to_numpy() - 1] + 1,
        )


def _normalize_pieces(pieces: pl.Expr) -> pl.Expr:
    """Returns the key of each piece, which is empty for white space."""
    keys = pieces.str.normalize("NFKC").str.to_lowercase().str.replace_many(_FOLDINGS)
    keys = keys.str.replace_all(rf"{_INVISIBLE}|\s", "")
    return pl.when(keys.str.starts_with("#")).then(keys.str.replace_all("_", "")).otherwise(keys)
