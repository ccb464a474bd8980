"""The ways to spell a handle or a name, as sequences of keys.

A key is a token's letters and digits without case or accents, so that @Jo_Doe, #JoDoe and jodoe's
share one.
"""

import itertools
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass

import polars as pl
import regex

type Segmentation = tuple[str | None, ...]  # None matches any one word

_MAX_PIECES = 4
_MAX_NAME_WORDS = 6
_MAX_PIECE_LENGTH = 32
_MAX_UNSPACED_LENGTH = 20
_MIN_STEM_LENGTH = 4
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")
_RUN = regex.compile(rf"\d+|{_UNSPACED.pattern}\p{{M}}*|(?:(?!{_UNSPACED.pattern})\D)+")
_REPEATED = regex.compile(r"(.)\1{3,}")
_LIGATURES = {"ß": "ss", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "’": "'"}
_UMLAUTS = {"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"}
_SERVER = r"(.)(@.*|\.bsky\.social|\.(com|org|net|gov|edu|info|social|[a-z]{2}))$"
_TITLES = regex.findall(
    r"\w+",
    "mr mrs ms miss dr prof professor rep representative sen senator congressman congresswoman "
    "gov governor mayor minister herr frau sr sra senor senora mme monsieur madame",
)
_AFFIX = regex.compile(
    rf"^(\d+|real|the|{'|'.join(sorted(_TITLES, reverse=True))})(?=\D{{4}})|(\d+|official)$"
)


@dataclass(frozen=True)
class Identifiers:
    """The keys that belong to listed and excluded accounts.

    Attributes:
        keys: Whole ids and handles, and every two words of one name joined in either order.
        stems: Handles without a title and outer digits: "jodoe" for RepJoDoe77.
        names: The words of each personal name.
    """

    keys: set[str]
    stems: set[str]
    names: set[tuple[str, ...]]


def normalize_text(texts: pl.Series) -> pl.Series:
    """Removes case, accents and a possessive ending."""
    decomposed = texts.str.normalize("NFKD").str.to_lowercase().str.replace_many(_LIGATURES)
    return decomposed.str.replace_all(r"[\u0300-\u036f\ufe0f]|'s$", "")


def compute_keys(texts: pl.Series) -> pl.Series:
    return normalize_text(texts).str.replace_all(r"[^\p{L}\p{M}\p{N}]", "")


def parse_identifiers(values: pl.Series) -> Identifiers:
    """Parses each value that contains white space as a personal name, and others as handles."""
    values = values.filter(values.str.contains(r"\p{L}")).str.normalize("NFKC").str.to_lowercase()
    values = pl.concat([values, values.str.replace_many(_UMLAUTS)]).unique()
    # The tokenizer cuts a run of one character to three.
    values = pl.Series([_REPEATED.sub(r"\1\1\1", value) for value in values], dtype=pl.String)
    is_name = values.str.contains(r"\s")

    handles = values.filter(~is_name).str.replace_all(r"/*(\?.*)?$|^@", "").str.replace("^.*/", "")
    keys = set(compute_keys(pl.concat([handles, handles.str.replace(_SERVER, "$1")])))
    stems = {_AFFIX.sub("", key) for key in keys} - keys
    texts = normalize_text(values.filter(is_name)).str.replace_all("'", "")
    names = {
        tuple(word for word in words if word not in _TITLES)[:_MAX_NAME_WORDS]
        for words in texts.str.extract_all(r"[\p{L}\p{M}]+").to_list()
    }
    for name in names:
        words = [word for word in name if not _is_initial(word)]
        keys.update(map("".join, itertools.permutations(words, 2)))
        keys.update(word for word in words if len(_UNSPACED.findall(word)) > 1)
        if len(name) > 2:
            keys.add("".join(name))
    return Identifiers(keys - {""}, stems, names)


def measure_key_length(key: str) -> int:
    """Returns the length in letters, in which a character of an unspaced script counts as three."""
    return len(key) + (0 if key.isascii() else 2 * len(_UNSPACED.findall(key)))


def segment_key(key: str, vocabulary: Container[str], max_pieces: int) -> list[Segmentation]:
    """Returns the ways to split `key` into 2 to `max_pieces` keys of `vocabulary`."""
    segmentations: list[Segmentation] = []
    for index in range(1, min(len(key), _MAX_PIECE_LENGTH + 1)):
        if (head := key[:index]) in vocabulary:
            if (tail := key[index:]) in vocabulary:
                segmentations.append((head, tail))
            # The tokenizer splits an unspaced script into characters, however many they are.
            is_unspaced = index == 1 and not head.isascii() and len(key) <= _MAX_UNSPACED_LENGTH
            remaining = max_pieces - (not (is_unspaced and _UNSPACED.match(head)))
            if remaining > 1:
                segmentations += [
                    (head, *rest) for rest in segment_key(tail, vocabulary, remaining)
                ]
    return segmentations


def segment_identifiers(identifiers: Identifiers, vocabulary: set[str]) -> Iterator[Segmentation]:
    """Yields the sequences of two or more keys of `vocabulary` that refer to a known account."""
    for key in identifiers.keys | identifiers.stems:
        yield from segment_key(key, vocabulary, _MAX_PIECES)
        runs = tuple(_RUN.findall(key))
        if len(runs) > _MAX_PIECES and vocabulary.issuperset(runs):
            yield runs
    yield from _segment_names(identifiers.names, vocabulary)


def _segment_names(names: set[tuple[str, ...]], vocabulary: set[str]) -> Iterator[Segmentation]:
    """Yields two words of a name, inflected or around middle names, and a title with one word."""
    inflections = defaultdict(set)
    for key, suffix_length in itertools.product(vocabulary if names else (), (0, 1, 2)):
        if not suffix_length or len(key) - suffix_length >= _MIN_STEM_LENGTH:
            inflections[key[: len(key) - suffix_length]].add(key)
    for name in names:
        words = [word for word in name if not _is_initial(word)]
        for word in vocabulary.intersection(words):
            initials = {other[0] for other in name if other != word}
            yield from ((prefix, word) for prefix in vocabulary & {*_TITLES, *initials})
        for pair in itertools.permutations(words, 2):
            for first, second in itertools.product(*(inflections[word] for word in pair)):
                yield from ((first, *[None] * gap, second) for gap in (0, 1, 2))


def _is_initial(word: str) -> bool:
    return measure_key_length(word) == 1
