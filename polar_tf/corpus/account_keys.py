"""Normalizes ids and handles to the keys on which posts and accounts are matched."""

import polars as pl

from polar_tf.readers.ids import RTWEET_ID


def normalize_account_ids(ids: pl.Expr) -> pl.Expr:
    """Returns one key for all the spellings of an account."""
    return _normalize_spelling(ids).str.replace(RTWEET_ID, "$1")


def normalize_handles(handles: pl.Expr) -> pl.Expr:
    """Returns account keys, but null for a handle of digits, which could be another's id."""
    is_number = _normalize_spelling(handles).str.contains(r"^\d+$")
    return pl.when(~is_number).then(normalize_account_ids(handles))


def _normalize_spelling(ids: pl.Expr) -> pl.Expr:
    ids = (
        ids.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace(r"^https?://(?:\w+\.)?(?:twitter\.com|x\.com|bsky\.app/profile|t\.me)/", "")
        .str.replace(r"^https?://(?:\w+\.)?(?:tiktok|instagram|youtube)\.com/(?:channel/)?", "")
        .str.replace(r"^(?:https?://(?:\w+\.)?reddit\.com)?/?u(?:ser)?/", "")
        .str.replace(r"^https?://([^/]+)/(?:@|users/)([^/@]+)/?$", "$2@$1")
        # `'123` and `="123"` are how people stop a spreadsheet from rounding.
        .str.strip_chars("@'=\"/\0")
    )
    has_digit_groups = ids.str.contains(r"^\d{1,3}(?:[,\s]\d{3})+$")
    return pl.when(has_digit_groups).then(ids.str.replace_all(r"\D", "")).otherwise(ids)
