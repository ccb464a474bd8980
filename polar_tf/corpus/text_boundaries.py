"""Finds what a collection did to the ends of a group's posts: affixes and truncation."""

import re
from os.path import commonprefix

import numpy as np
import polars as pl

from polar_tf.corpus.absence import MIN_RATE_RATIO, find_reference_groups
from polar_tf.corpus.text_losses import TEXT, Edit

# Twitter puts a link to the whole post after the ellipsis.
_TRUNCATION_MARK = r"\s*(?:\[(?:…|\.\.\.)\]|…|\.\.\.)(?:\s*https?://\S+)?\s*$"
# Some tools collapse white space before they count.
_BODY = TEXT.str.replace(_TRUNCATION_MARK, "").str.replace_all(r"(\s)\s+", "$1")
_MAX_WORD_LENGTH = 30
# A limit may have counted characters of escapes, such as &amp;, that have since been decoded.
_LIMIT_MARGIN = 9
_MIN_LIMIT = 50


def find_affixes(sample: pl.DataFrame, group: str) -> list[Edit]:
    """Returns edits that remove a prefix and a suffix that every post of `group` has."""
    edits = []
    for is_suffix in (False, True):
        affix = _find_affix(sample.filter(group=group)["text"], is_suffix)
        # One word, hashtag or emoji may be a slogan.
        if re.fullmatch(r"\s*#?[^\s!-/:-@\[-`{-~]*\s*", affix):
            continue
        has_affix = TEXT.str.ends_with(affix) if is_suffix else TEXT.str.starts_with(affix)
        if find_reference_groups(sample, group, sample.select(~has_affix).to_series()):
            stripped = TEXT.str.strip_suffix(affix) if is_suffix else TEXT.str.strip_prefix(affix)
            edits.append(Edit("constant_suffix" if is_suffix else "constant_prefix", stripped))
    return edits


def find_truncation(sample: pl.DataFrame, group: str) -> list[Edit]:
    """Returns an edit that shortens all posts, if those of `group` end at a length limit."""
    lengths, is_own = sample["text"].str.len_chars(), sample["group"] == group
    own_lengths = lengths.filter(is_own).to_numpy()
    limit = int(np.quantile(own_lengths, 1 - 0.5 / MIN_RATE_RATIO, method="higher"))
    references = find_reference_groups(sample, group, lengths > limit)
    if limit < _MIN_LIMIT or not references:
        return []
    # Truncated posts accumulate at the limit. In a group that writes less, the lengths taper off.
    width = min(limit // 5, _MAX_WORD_LENGTH)
    near_share, below_share = (
        np.mean((own_lengths > end - width) & (own_lengths <= end))
        for end in (limit, limit - width)
    )
    longer_share = np.mean(lengths.filter(sample["group"].is_in(references)).to_numpy() > limit)
    is_tapered = np.mean(own_lengths > limit - width // 3) < near_share / 4
    if is_tapered or near_share < max(below_share, longer_share / 3):
        return []
    near = sample["text"].filter(is_own & (lengths > limit - width))
    marked = near.filter(near.str.contains(_TRUNCATION_MARK))
    if len(marked) > len(near) / 10:
        body_lengths = marked.to_frame().select(_BODY.str.len_chars()).to_numpy()
        limit = int(np.quantile(body_lengths, 0.05))
    return [_build_truncation(max(limit - _LIMIT_MARGIN, _MIN_LIMIT // 2))]


def _build_truncation(limit: int) -> Edit:
    """Keeps the whole words within `limit`, which a post shares with any longer cut of itself."""
    words = _BODY.str.head(limit + 1).str.replace(rf"\s+\S{{0,{_MAX_WORD_LENGTH}}}$", "")
    shortened = pl.when(_BODY.str.len_chars() > limit).then(words.str.head(limit)).otherwise(_BODY)
    return Edit(f"truncation_{limit}", shortened.str.replace(_TRUNCATION_MARK, ""))


def _find_affix(texts: pl.Series, is_suffix: bool) -> str:
    """Returns the whole words that all but a stray post start or end with."""
    heads = texts.str.tail(200).str.reverse() if is_suffix else texts.str.head(200)
    heads, stray_count = heads.sort(), len(texts) // (2 * MIN_RATE_RATIO)
    common = commonprefix([heads[stray_count], heads[-1 - stray_count]])  # noqa: RUF071
    if len(common) > 0.8 * np.median(texts.str.len_chars().to_numpy()):  # the post itself
        return ""
    if is_suffix:
        return re.sub(r"^[A-Za-z0-9]+", "", common[::-1])
    return re.sub(r"(?:https?:\S*|[@#]?[A-Za-z0-9]*)\Z", "", common)
