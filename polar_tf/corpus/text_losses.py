"""Finds the kinds of word and character that a group's posts lack, and how they were removed."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from polar_tf.corpus.absence import find_reference_groups

TEXT = pl.col("text")

_LINK = r"(?i)https?://\S+"
_BARE_LINK = r"(?i)(?:[a-z0-9-]+\.)+[a-z]{2,}/\S*"
_PUNCTUATION = r"\p{P}\p{Sc}\p{Sm}[:punct:]"
_EMOJI = r"\p{So}\p{Extended_Pictographic}\p{Emoji_Modifier}\u200d\ufe0f\u20e3\U000e0020-\U000e007f"
# Fewer distinct emoji or hashtags are a group's emblems, not a kind that its peers have lost.
_MIN_DISTINCT_VALUES = 5
_MAX_COMPARED_POSTS = 4_000
_MIN_CHUNK_ACCOUNTS = 5
_MAX_RATE_RATIO = 3
# Among distances within these of the least, the earlier and more common variant is selected.
_ABSOLUTE_TOLERANCE, _RELATIVE_TOLERANCE = 2, 0.1
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Thai}"


@dataclass(frozen=True)
class Edit:
    """An expression over the column `text`, and its code in `Corpus.repairs`."""

    code: str
    expression: pl.Expr


@dataclass(frozen=True)
class Comparison:
    """Rows of the sample: of the group that lacks a feature, and of the groups that have it."""

    posts: pl.DataFrame
    reference_posts: pl.DataFrame

    @property
    def texts(self) -> pl.Series:
        return self.posts["text"]

    @property
    def reference_texts(self) -> pl.Series:
        return self.reference_posts["text"]

    def build_character_class(self, members: str) -> str:
        """Returns a pattern for `members`, except the characters that `texts` still has."""
        rates = self._compare_rates(f"[{members}]")
        kept = rates.filter(pl.col("rate") > pl.col("reference_rate") / 50)["text"].sort()
        return f"[[{members}]--[\\x00{''.join(f'\\U{ord(x):08x}' for x in kept)}]]"

    def find_placeholders(self) -> list[str]:
        """Returns the most frequent chunks that only `texts` has, as regex replacements."""
        rates = self._compare_rates(r"[<\[{@#$]*\w+(?:://[\w./]+)?[>\]}$]*")
        rates = rates.filter(pl.col("rate") > 20 * pl.col("reference_rate"), pl.col("rate") > 0.02)
        return [x.replace("$", "$$") for x in rates.sort("rate", "text")["text"].tail(4)]

    def has_same_language(self, pattern: str) -> bool:
        """Returns whether the reference posts that match are in the language of `texts`."""
        posts = self.reference_texts.filter(self.reference_texts.str.contains(pattern))
        words, known = (
            x.str.to_lowercase().str.extract_all(r"\p{L}+").explode().drop_nulls()
            for x in (posts, self.texts)
        )
        ascii_words = words.filter(words.str.len_bytes() == words.str.len_chars())
        is_latin = words.str.contains("[a-z]").sum() > len(words) / 2
        return is_latin and ascii_words.is_in(known.implode()).sum() > len(ascii_words) / 2

    def _compare_rates(self, pattern: str) -> pl.DataFrame:
        """Returns each match in `texts`, with its occurrences per post on both sides."""
        own, reference = (
            x.str.extract_all(pattern)
            .explode()
            .drop_nulls()
            .value_counts()
            .select("text", (pl.col("count") / len(x)).alias(name))
            for x, name in ((self.texts, "rate"), (self.reference_texts, "reference_rate"))
        )
        return own.join(reference, on="text", how="left").fill_null(0)


@dataclass(frozen=True)
class Loss:
    """A kind of loss.

    Attributes:
        pattern: Matches the feature. It is narrow, so that any tool's removal leaves no match.
        list_variants: Returns the ways in which tools cause this loss. The first wins a tie.
        implied_by: Codes of the losses that remove the feature as a side effect.
        has_values: Whether matches are from an open set, as hashtags are. The group's most
            frequent match is then ignored, because it may be a placeholder.
        is_language_specific: Whether another language could explain the absence.
    """

    code: str
    pattern: str
    list_variants: Callable[[Comparison], list[pl.Expr]]
    implied_by: tuple[str, ...] = ()
    has_values: bool = False
    is_language_specific: bool = False


def _replace_with_each(pattern: str, replacements: Iterable[str]) -> list[pl.Expr]:
    return [TEXT.str.replace_all(pattern, replacement) for replacement in replacements]


def _list_link_variants(comparison: Comparison) -> list[pl.Expr]:
    without_scheme = TEXT.str.replace_all(r"(?i)https?://(?:www\.)?|www\.", "")
    return [
        # With a scheme again, so that the tokenizer reads every link as <url>.
        without_scheme.str.replace_all(_BARE_LINK, "https://$0"),
        *_replace_with_each(_LINK, comparison.find_placeholders()),
        TEXT.str.replace_all(f"{_LINK}|{_BARE_LINK}", ""),
    ]


def _list_tag_variants(mark: str, comparison: Comparison) -> list[pl.Expr]:
    return _replace_with_each(rf"{mark}(\w+)", ["", "$1", *comparison.find_placeholders()])


def _list_character_variants(members: str, comparison: Comparison) -> list[pl.Expr]:
    """Lists deletion, and replacement by character, by UTF-16 code unit and by UTF-8 byte."""
    pattern = comparison.build_character_class(members)
    variants = _replace_with_each(pattern, ["", " "])
    for mark in "?\ufffd":
        for starts in ((), (0x10000,), (0x80, 0x800, 0x10000)):
            variant = TEXT
            for start in starts:
                longer = f"[{pattern}&&[\\U{start:08x}-\\U0010ffff]]"
                variant = variant.str.replace_all(longer, "${0}" + mark)
            variants.append(variant.str.replace_all(pattern, mark))
    dashes = TEXT.str.replace_many({"–": "-", "—": "--"})
    return variants + [
        x.str.normalize("NFKD").str.replace_all(pattern, "")
        for x in (TEXT, dashes)
        if "^" in members
    ]


def _list_punctuation_variants(comparison: Comparison) -> list[pl.Expr]:
    """Lists deletion and spaces, also in text that is still escaped, where & becomes "amp"."""
    pattern = comparison.build_character_class(_PUNCTUATION)
    escaped = TEXT.str.replace_many({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
    return [x.str.replace_all(pattern, y) for x in (TEXT, escaped) for y in ("", " ")]


def _list_quote_variants(_: Comparison) -> list[pl.Expr]:
    straight = TEXT.str.replace_all("[‘’‚]", "'").str.replace_all("[“”„]", '"')
    return [straight, straight.str.replace_all('"', ""), straight.str.replace_all("[\"']", "")]


def list_accent_variants() -> list[pl.Expr]:
    digraphs = dict(zip("äöüÄÖÜß", ["ae", "oe", "ue", "Ae", "Oe", "Ue", "ss"], strict=True))
    return [
        x.str.normalize("NFD").str.replace_all(r"[\u0300-\u036f]", "").str.normalize("NFC")
        for x in (TEXT, TEXT.str.replace_all("ß", "ss"), TEXT.str.replace_many(digraphs))
    ]


def _list_decoding_variants(_: Comparison) -> list[pl.Expr]:
    """Lists the deletion of U+FFFD, also with the characters that Windows-1252 turns into it."""
    characters = map(chr, itertools.chain(range(0x80, 0xD800), range(0x1F000, 0x1FB00)))
    lost = [x for x in characters if "\ufffd" in x.encode().decode("cp1252", "replace")]
    lost.remove("”")  # the readers restore it
    return _replace_with_each("\ufffd", [""]) + _replace_with_each(f"[\ufffd{''.join(lost)}]", [""])


_CHARACTER_LOSSES = ("lost_non_ascii", "lost_non_latin", "lost_punctuation")
# In the order in which cleaning scripts apply them.
_LOSSES = (
    Loss("undecodable_characters", "\ufffd", _list_decoding_variants),
    Loss("lost_links", r"(?i)https?://\w\S*", _list_link_variants, ("lost_punctuation",), True),
    *(
        Loss(
            "link_targets",
            pattern,
            lambda _: _replace_with_each(r"https?://[!-~]+", ["https://link"]),
            ("lost_links", "lost_punctuation"),
        )
        for pattern in (r"https?://t\.co/\w", r"https?://(?:[a-su-z]|t\w)[\w.-]+\.[a-z]+/")
    ),
    Loss(
        "lost_mentions",
        r"(?:^|\s)@[A-Za-z]\w+",
        lambda x: _list_tag_variants("@", x),
        ("lost_punctuation",),
        True,
    ),
    Loss(
        "lost_hashtags",
        r"(?:^|\s)#\p{L}\w+",
        lambda x: _list_tag_variants("#", x),
        ("lost_punctuation",),
        True,
    ),
    *(
        Loss("quote_style", x, _list_quote_variants, _CHARACTER_LOSSES)
        for x in ("[“”„]", '"', "’", "'")
    ),
    Loss(
        "lost_accents",
        "[À-ÖØ-öø-ž]",
        lambda _: list_accent_variants(),
        _CHARACTER_LOSSES[:1],
        is_language_specific=True,
    ),
    Loss(
        "lost_emoji",
        "[\U0001f1e6-\U0001f1ff\U0001f300-\U0001f6c5]",
        lambda x: _list_character_variants(_EMOJI, x),
        _CHARACTER_LOSSES[:2],
        True,
    ),
    Loss(
        "lost_non_latin",
        r"[^\x00-\xff\ufffd\s]",
        lambda x: _list_character_variants(r"^\x00-\xff", x),
        _CHARACTER_LOSSES[:1],
        True,
        True,
    ),
    Loss(
        "lost_non_ascii",
        r"[^\x00-\x7f\ufffd\s]",
        lambda x: _list_character_variants(r"^\x00-\x7f", x),
        is_language_specific=True,
    ),
    Loss(
        "lost_digits",
        "[1-9]",
        lambda x: _replace_with_each("[0-9]+", ["", " ", "0", *x.find_placeholders()]),
    ),
    Loss(
        "lost_punctuation",
        "[,，、،]",
        _list_punctuation_variants,
    ),
    Loss("lost_newlines", r"\n", lambda _: _replace_with_each(r"[\r\n]+", [" ", ""])),
    Loss("lost_case", r"\p{Lu}\p{Ll}", lambda _: [TEXT.str.to_lowercase()]),
)


def find_losses(sample: pl.DataFrame, group: str) -> list[Edit]:
    """Returns the edits that give every group in `sample` the losses of `group`."""
    comparisons = {loss: x for loss in _LOSSES if (x := _detect_loss(sample, group, loss))}
    codes = {loss.code for loss in comparisons}
    candidates: list[list[Edit | None]] = [
        [None] * (not codes.isdisjoint(loss.implied_by))
        + [Edit(loss.code, x) for x in loss.list_variants(comparison)]
        for loss, comparison in comparisons.items()
    ]
    return _select_variants(candidates, list(comparisons.values()))


def apply_edits(texts: pl.Series, edits: Iterable[Edit | None]) -> pl.Series:
    for edit in filter(None, edits):
        texts = texts.to_frame("text").select(text=edit.expression).to_series()
    return texts


def _detect_loss(sample: pl.DataFrame, group: str, loss: Loss) -> Comparison | None:
    texts, is_own = sample["text"], sample["group"] == group
    own = texts.filter(is_own)
    # Most groups have the feature in their first posts, which saves the full test.
    probe = own.gather_every(len(own) // 500 + 1).str.extract(loss.pattern, 0).drop_nulls()
    if (probe.n_unique() if loss.has_values else len(probe)) > _MIN_DISTINCT_VALUES:
        return None
    has_feature = texts.str.contains(loss.pattern)
    if not has_feature.any():
        return None
    if loss.has_values:
        values = texts.str.extract_all(loss.pattern).list.eval(pl.element().str.strip_chars())
        placeholder = values.filter(is_own).explode().drop_nulls().mode().sort().head(1)
        if values.explode().drop_nulls().n_unique() < _MIN_DISTINCT_VALUES:
            return None
        has_feature = values.list.set_difference(placeholder.implode()).list.len() > 0
    references = find_reference_groups(sample, group, has_feature)
    if not references:
        return None
    sides = sample.filter(is_own), sample.filter(pl.col("group").is_in(references))
    comparison = Comparison(*(x.gather_every(len(x) // _MAX_COMPARED_POSTS + 1) for x in sides))
    if loss.is_language_specific and not comparison.has_same_language(loss.pattern):
        return None
    return comparison


def _select_variants(
    candidates: Sequence[Sequence[Edit | None]], comparisons: Sequence[Comparison]
) -> list[Edit]:
    """Selects a variant of each loss by coordinate descent, so that the groups are most alike."""
    selected = [variants[0] for variants in candidates]
    for index in [*range(len(candidates))][::-1] * min(len(candidates), 2):
        distances = [
            _compute_distance(comparisons[index], [*selected[:index], x, *selected[index + 1 :]])
            for x in candidates[index]
        ]
        max_distance = (1 + _RELATIVE_TOLERANCE) * min(distances) + _ABSOLUTE_TOLERANCE
        selected[index] = candidates[index][[x <= max_distance for x in distances].index(True)]
    return [edit for edit in selected if edit]


def _compute_distance(comparison: Comparison, edits: Sequence[Edit | None]) -> float:
    """Returns a chi-squared statistic of the chunks that almost only one side has after `edits`.

    The groups also differ in what they say. So a ratio of counts up to `_MAX_RATE_RATIO` adds
    nothing, nor does a chunk of few accounts, and compounds such as TaxReform count as one form.
    """
    posts = pl.concat([comparison.posts, comparison.reference_posts])
    chunks = (
        apply_edits(posts["text"], edits)
        .str.replace_all(rf"http\S*|{_BARE_LINK}", "http")
        .str.replace_all(r"\w*\p{Ll}([.!:]?)\p{Lu}\w*", "a${1}B")
        .str.extract_all(rf"[{_UNSPACED}]|\?+|[^\s?{_UNSPACED}]+")
    )
    counts = (
        posts.select("account", chunks, is_own=pl.int_range(pl.len()) < comparison.posts.height)
        .explode("text")
        .group_by("text")
        .agg(pl.len(), pl.n_unique("account"), count=pl.sum("is_own"))
        .filter(pl.col("account") >= _MIN_CHUNK_ACCOUNTS)
    )
    total = pl.col("len")
    odds = len(comparison.texts) / len(comparison.reference_texts)
    low, share, high = (x / (1 + x) for x in (odds / _MAX_RATE_RATIO, odds, odds * _MAX_RATE_RATIO))
    excess = pl.max_horizontal(0, pl.col("count") - high * total, low * total - pl.col("count"))
    statistic = excess**2 / (total * share * (1 - share))
    return counts.select(statistic.sum()).item()
