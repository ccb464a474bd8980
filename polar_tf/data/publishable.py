"""Selects the terms that may be published: words, hashtags and emoji that identify no account.

A word is judged by its uses, never by the groups. A use is identifying if it is a mention, the
remainder of a mention that the tokenizer split, or part of a spelled-out handle or name.
"""

import itertools
from collections import Counter
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from polar_tf.corpus.covariates import MIN_ANONYMOUS_COUNT
from polar_tf.data.examples import ExampleTables
from polar_tf.data.identifiers import (
    Segmentation,
    compute_keys,
    measure_key_length,
    normalize_text,
    parse_identifiers,
    segment_identifiers,
    segment_key,
)
from polar_tf.data.ngrams import NGrams
from polar_tf.data.phrase_search import SKIPPED, UNMATCHED, PhraseSearch
from polar_tf.data.tokens import LINK, Tokens, remove_inclusive_marks

# An allowlist, so that links, addresses and phone numbers need no patterns.
_WORD = r"^#?[\p{L}\p{M}\p{N}_'-]*\p{L}[\p{L}\p{M}\p{N}_'-]*$"
_EMOJI = r"^[\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}\u200d]+$"
_LONG_NUMBER = r"(\p{N}[_-]?){5}|\p{N}{3}-\p{L}"
# Accounts are called @the and @vote, so one identifying use does not make a word a handle.
_HANDLE_SHARE = 0.1
# A short word has many meanings and many bearers. A long one is distinctive.
_SHORT_WORD_SHARE = 2 / 3
_MIN_DISTINCTIVE_LENGTH = 7
_MIN_DISTINCTIVE_STEM_LENGTH = 10  # handles such as freedom1776 are made of common words
_WIDESPREAD_SHARE = 0.75  # of people
_MIN_PUBLIC_PERSON_COUNT = 100  # in a smaller corpus, everyone may know a private account
_MIN_PART_LENGTH = 3
_MAX_MENTION_TOKENS = 8
# The other inputs and the masks of each n-gram vocabulary's latest classification.
_CACHE: WeakKeyDictionary[NGrams, tuple[tuple, tuple[np.ndarray, np.ndarray]]] = WeakKeyDictionary()


def classify_ngrams(tables: ExampleTables) -> tuple[np.ndarray, np.ndarray]:
    """Classifies the n-grams, however few people use them. Views of a corpus share the result.

    Returns:
        The masks `is_publishable` and `is_withheld`, each of shape [n-grams]. A withheld n-gram
        consists of words but identifies an account. Links, mentions and numbers are in neither.
    """
    people = tables.accounts["person"]
    if tables.ngrams in _CACHE:
        (tokens, identifiers, cached_people), masks = _CACHE[tables.ngrams]
        if (
            tokens is tables.tokens
            and identifiers is tables.identifiers
            and people.equals(cached_people)
        ):
            return masks
    masks = _compute_masks(tables)
    for mask in masks:
        mask.flags.writeable = False
    _CACHE[tables.ngrams] = (tables.tokens, tables.identifiers, people), masks
    return masks


def _compute_masks(tables: ExampleTables) -> tuple[np.ndarray, np.ndarray]:
    vocabulary, (first, second) = tables.tokens.vocabulary, tables.ngrams.pairs.T
    # The empty token is the second half of every 1-gram.
    unmarked = pl.select(remove_inclusive_marks(pl.lit(vocabulary))).to_series()
    is_term = (
        (unmarked.str.contains(_WORD) & ~vocabulary.str.contains(_LONG_NUMBER))
        | vocabulary.str.contains(_EMOJI)
        | (vocabulary == "")
    ).to_numpy()
    is_term = is_term[first] & is_term[second]
    is_identifying = _IdentifierFilter(tables).find_identifying_ngrams()
    return is_term & ~is_identifying, is_term & is_identifying


class _IdentifierFilter:
    """Counts the identifying uses of each key, over all posts of the corpus."""

    def __init__(self, tables: ExampleTables) -> None:
        self._tables = tables
        self._known = parse_identifiers(tables.identifiers)
        tokens = tables.tokens
        uses = np.zeros(len(tokens.vocabulary), np.int64)
        np.add.at(uses, tokens.ids, 1)  # np.bincount would copy the ids as int64
        table = pl.DataFrame({"token": tokens.vocabulary, "uses": uses}).with_columns(
            id=pl.int_range(pl.len()),
            remainder_uses=_count_mention_remainders(tokens),
            is_mention=pl.col("token").str.contains("^@."),
            in_ngrams=np.bincount(tables.ngrams.pairs.ravel(), minlength=len(uses)) > 0,
        )
        # A view's n-grams may lack a part of a handle, so frequent tokens are kept as well.
        is_frequent = pl.col("uses") >= MIN_ANONYMOUS_COUNT
        table = table.filter(pl.col("is_mention") | pl.col("in_ngrams") | is_frequent)
        table = table.with_columns(key=compute_keys(table["token"]))
        mentions = table.filter("is_mention").group_by("key").agg(pl.sum("uses"))
        self._mention_counts: dict[str, float] = dict(mentions.iter_rows())
        self._words = table.filter(~pl.col("is_mention"))
        self._keys = set(self._words["key"]) - {""}
        self._index_of: dict[str | None, int] = {"": SKIPPED}
        self._index_of.update(zip(self._keys, itertools.count(UNMATCHED + 1)))
        self._key_indices = np.full(len(tokens.vocabulary), UNMATCHED)
        self._key_indices[self._words["id"]] = [self._index_of[key] for key in self._words["key"]]
        self._search = PhraseSearch(tokens, self._key_indices)
        self._post_people = tables.accounts["person"].gather(tables.posts["account"])
        self._min_widespread_count = int(_WIDESPREAD_SHARE * self._post_people.n_unique()) + 1
        self._min_public_count = max(self._min_widespread_count, _MIN_PUBLIC_PERSON_COUNT)

    def find_identifying_ngrams(self) -> np.ndarray:
        """Returns a mask of shape [n-grams]."""
        spelled = self._find_spelled_identifiers()
        pairs = self._find_identifying_pairs(spelled)
        is_identifying = np.zeros(len(self._key_indices), bool)
        is_identifying[self._find_identifying_tokens(spelled)] = True
        first, second = self._tables.ngrams.pairs.T
        base = len(self._index_of) + 1
        codes = pl.Series(self._key_indices[first] * base + self._key_indices[second])
        is_pair = codes.is_in([self._index_of[a] * base + self._index_of[b] for a, b in pairs])
        return is_identifying[first] | is_identifying[second] | is_pair.to_numpy()

    def _find_segmentations(
        self, segmentations: list[Segmentation]
    ) -> tuple[pl.DataFrame, np.ndarray]:
        """Returns the matches, and their number for each segmentation."""
        phrases = [tuple(map(self._index_of.get, segmentation)) for segmentation in segmentations]
        matches = self._search.find_phrases(phrases)
        return matches, np.bincount(matches["phrase"], minlength=len(segmentations))

    def _find_spelled_identifiers(self) -> pl.DataFrame:
        """Returns a row for each word inside a spelled-out handle or name.

        Its columns are `position`, `key`, `next_key` (null at the end of the identifier or before
        a middle name) and `is_known` (false if the account is only mentioned).
        """
        # One mention is less than `_HANDLE_SHARE` of the uses of any term that can be listed.
        mention_counts = {
            segmentation: count
            for key, count in self._mention_counts.items()
            if count > 1
            for segmentation in segment_key(key, self._keys, max_pieces=3)
        } | dict.fromkeys(segment_identifiers(self._known, self._keys), np.inf)
        segmentations, mentions = list(mention_counts), np.array(list(mention_counts.values()))
        matches, counts = self._find_segmentations(segmentations)
        (accepted,) = np.nonzero((counts > 0) & (mentions >= _HANDLE_SHARE * (mentions + counts)))
        rows = [
            (index, offset, *pair, np.isinf(mentions[index]))
            for index in accepted.tolist()
            for offset, pair in enumerate(itertools.pairwise([*segmentations[index], None]))
        ]
        schema = {"phrase": pl.UInt32, "offset": int, "key": str, "next_key": str, "is_known": bool}
        parts = pl.DataFrame(rows, schema, orient="row").drop_nulls("key")
        return matches.join(parts, on="phrase").with_columns(pl.col("position") + pl.col("offset"))

    def _find_identifying_pairs(self, spelled: pl.DataFrame) -> list[Segmentation]:
        """Returns "jo doe", but not "health care" although "health care fan" is a handle."""
        uses = spelled.drop_nulls().unique("position").group_by("key", "next_key").len()
        pairs = uses.drop("len").rows()
        counts = self._find_segmentations(pairs)[1]
        is_identifying = uses["len"].to_numpy() / counts >= _HANDLE_SHARE
        known = set(spelled.filter("is_known").select("key", "next_key").iter_rows())
        is_candidate = is_identifying & (counts >= self._min_public_count)
        candidates = set(itertools.compress(pairs, is_candidate)) - known
        public = self._find_common(candidates, self._min_public_count)
        return [pair for pair in itertools.compress(pairs, is_identifying) if pair not in public]

    def _find_identifying_tokens(self, spelled: pl.DataFrame) -> pl.Series:
        """Returns the ids of the tokens that are, or contain, part of a handle or name."""
        bearer_counts = Counter(itertools.chain.from_iterable(map(set, self._known.names)))
        name_words = {word for word, n in bearer_counts.items() if n < MIN_ANONYMOUS_COUNT}
        name_words |= {
            stem for stem in self._known.stems if len(stem) >= _MIN_DISTINCTIVE_STEM_LENGTH
        }
        spelled = spelled.group_by("key", "position").agg(pl.col("is_known").any())
        spelled = spelled.group_by("key").agg(spelled_uses=pl.len(), known_uses=pl.sum("is_known"))
        key = pl.col("key")
        is_name_word = key.is_in(list(name_words))
        is_tagged = pl.col("token").str.contains("^#|'s$")
        is_tagged_name = is_tagged & (is_name_word | key.is_in(list(self._known.stems)))
        other_uses = pl.when(is_tagged_name).then("uses").otherwise("remainder_uses")
        uses, other_uses = pl.sum("uses").over(key), other_uses.sum().over(key)
        mentions = key.replace_strict(self._mention_counts, default=0, return_dtype=pl.Int64)
        words = self._words.filter(key.str.contains(r"\p{L}")).join(spelled, "key", "left")
        words = words.fill_null(0).with_columns(
            known_share=(pl.col("known_uses") + other_uses) / uses,
            is_handle=(mentions >= _HANDLE_SHARE * (mentions + uses))
            | (pl.col("spelled_uses") + other_uses >= _SHORT_WORD_SHARE * uses),
        )

        # These are withheld inside longer tokens too. The words of a handle that is only mentioned
        # are not, as it often belongs to an institution: @WhiteHouse leaves #whitepaper a term.
        suspects = words.filter(is_name_word | (pl.col("known_share") >= _HANDLE_SHARE))["key"]
        capitalized = compute_keys(pl.Series(list(self._tables.capitalized_names), dtype=pl.String))
        short_names = {
            x for x in name_words & self._keys & set(capitalized) if len(x) >= _MIN_PART_LENGTH
        }
        names = (
            self._known.keys
            | (name_words - self._keys)
            | set(words.filter(pl.col("known_share") >= _SHORT_WORD_SHARE)["key"])
            | self._drop_widespread_keys({*filter(_is_distinctive, suspects), *short_names})
        )
        distinctive = pl.lit(list(filter(_is_distinctive, names)), pl.List(pl.String))
        compounds = words.filter(key.str.contains_any(distinctive))
        identifying = names | self._drop_widespread_keys(set(compounds["key"]))
        parts = normalize_text(words["token"]).str.extract_all(r"[\p{L}\p{M}]+").to_list()
        has_name = [
            not names.isdisjoint(self._split_compound(token, token_parts))
            for token, token_parts in zip(words["token"], parts, strict=True)
        ]
        candidates = words.filter(
            "is_handle",
            ~is_name_word,
            pl.col("known_share") < _HANDLE_SHARE,
            uses >= self._min_public_count,
        )["key"]
        public = self._find_common({(x,) for x in candidates}, self._min_public_count)
        is_identifying = pl.col("is_handle") & ~key.is_in([word for (word,) in public])
        is_identifying |= key.is_in(list(identifying))
        return words.filter(is_identifying | pl.Series(has_name, dtype=pl.Boolean))["id"]

    def _split_compound(self, token: str, parts: list[str]) -> list[str]:
        """Returns "voss" for voss-led and #voss2024, and for #teamvoss if "team" is a word."""
        if token.startswith("#"):
            parts = parts + [
                piece
                for part in parts
                for index in range(_MIN_PART_LENGTH, len(part) - _MIN_PART_LENGTH + 1)
                for word, piece in itertools.permutations((part[:index], part[index:]))
                if word in self._keys
            ]
        return [part for part in parts if len(part) >= _MIN_PART_LENGTH]

    def _drop_widespread_keys(self, keys: set[str]) -> set[str]:
        """Returns `keys` without those that nearly everyone uses."""
        widespread = self._find_common({(key,) for key in keys}, self._min_widespread_count)
        return keys - {key for (key,) in widespread}

    def _find_common(self, phrases: set[tuple], min_person_count: int) -> set[tuple]:
        """Returns the `phrases`, all of one key or all of two, that enough people use."""
        if not phrases:
            return set()
        tokens, key_indices = self._tables.tokens, self._key_indices
        phrase_of = {tuple(self._index_of[key] for key in phrase): phrase for phrase in phrases}
        is_first, *is_second = (np.isin(key_indices, keys) for keys in zip(*phrase_of, strict=True))
        positions = np.flatnonzero(is_first[tokens.ids])
        for mask in is_second:
            positions = positions[mask[tokens.ids.take(positions + 1, mode="clip")]]
        post_indices = np.searchsorted(tokens.offsets, positions, "right") - 1
        is_within_post = positions + len(is_second) < tokens.offsets[post_indices + 1]
        positions, people = (
            positions[is_within_post],
            self._post_people[post_indices[is_within_post]],
        )
        keys = {str(n): key_indices[tokens.ids[positions + n]] for n in range(1 + len(is_second))}
        counts = pl.DataFrame({**keys, "person": people}).unique().group_by(*keys).len()
        common = counts.filter(pl.col("len") >= min_person_count).drop("len").rows()
        return {phrase_of[row] for row in common if row in phrase_of}


def _is_distinctive(key: str) -> bool:
    return measure_key_length(key) >= _MIN_DISTINCTIVE_LENGTH


def _count_mention_remainders(tokens: Tokens) -> np.ndarray:
    """Counts each token's uses as the rest of a mention or a link, shape [vocabulary].

    The tokenizer splits u/The-Name7 into "@the - name 7", and ends a link at a non-ASCII letter.
    """
    vocabulary, ids = tokens.vocabulary, tokens.ids
    is_connector = vocabulary.str.contains(r"^[-.]+$").to_numpy()
    is_suffix = vocabulary.str.contains(r"^[-._\d]").to_numpy()
    is_link = ((vocabulary == LINK) | vocabulary.str.contains(r"\.\w+/")).to_numpy()
    is_non_ascii = vocabulary.str.contains(r"^[^\x00-\x7f]").to_numpy()
    is_character = is_non_ascii & vocabulary.str.contains(r"^\p{L}\p{M}*$").to_numpy()
    is_post_start = np.zeros(len(ids) + 1, bool)
    is_post_start[tokens.offsets] = True
    counts = np.zeros(len(vocabulary), np.int64)
    positions = np.flatnonzero((vocabulary.str.starts_with("@").to_numpy() | is_link)[ids])
    for _ in range(_MAX_MENTION_TOKENS):
        positions = positions[~is_post_start[positions + 1]] + 1
        previous, current = ids[positions - 1], ids[positions]
        is_attached = is_connector[previous] | is_suffix[current]
        is_attached |= is_character[previous] & is_character[current]  # an unspaced script
        positions = positions[np.where(is_link[previous], is_non_ascii[current], is_attached)]
        counts += np.bincount(ids[positions], minlength=len(vocabulary))
    return counts
