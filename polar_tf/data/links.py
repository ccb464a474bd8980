"""The words in the addresses that posts link to. In a post's tokens, every link is `<url>`."""

import polars as pl

from polar_tf.threads import map_in_threads

# Links to these say how a post was published or collected, and not what it cites.
_PLATFORM_HOSTS = (
    r"twitter\.com|x\.com|twimg\.com|bsky\.app|facebook\.com|fbcdn\.net|instagram\.com"
    r"|cdninstagram\.com|reddit\.com|redd\.it|tiktok\.com|t\.me|web\.archive\.org"
)
_SHORTENER_HOSTS = (
    r"t\.co|bit\.ly|j\.mp|ow\.ly|buff\.ly|dlvr\.it|ift\.tt|tinyurl\.com|goo\.gl|is\.gd|fb\.me"
    r"|trib\.al|lnkd\.in"
)
_IGNORED_LINK = rf"(?i)https?://(?:[\w-]+\.)*(?:{_PLATFORM_HOSTS}|{_SHORTENER_HOSTS})\b[!-~]*"
# Publishers' own short links, as nyti.ms/3aBcD: a country's domain and one short path segment.
_SHORT_LINK = r"(?i)https?://[\w-]+\.[a-z]{2}/[\w-]{4,12}(?:[^\w/-]|$)"
# Up to the query, which holds tracking parameters.
_LINK = r"""(?i)https?://[\w-]+\.[!"$->@-~]+"""
_BOILERPLATE = r"https?://(?:www\d?\.|m\.|amp\.)?|%[0-9a-f]{2}|\.(?:html?|php|aspx?)\b"
# With fewer, a model of the links could not change the result.
_MIN_POST_SHARE = 0.01
_BATCH_SIZE = 50_000


def extract_link_words(texts: pl.Series) -> pl.Series | None:
    """Returns the words of each post's links, or None if almost no post links to another site."""
    batches = texts.to_frame().iter_slices(_BATCH_SIZE)
    words = list(map_in_threads(lambda batch: _extract_batch(batch.to_series()), batches))
    link_post_count = sum((batch != "").sum() for batch in words)
    return pl.concat(words) if link_post_count > _MIN_POST_SHARE * len(texts) else None


def _extract_batch(texts: pl.Series) -> pl.Series:
    # A literal search first, since most links of most tweets are t.co.
    link_counts = texts.str.count_matches("://", literal=True)
    rows = (link_counts > texts.str.count_matches("://t.co/", literal=True)).arg_true()
    words = (
        texts.gather(rows)
        .str.replace_all(_IGNORED_LINK, "")
        .str.replace_all(_SHORT_LINK, " ")
        .str.extract_all(_LINK)
        .list.join(" ")
        .str.to_lowercase()
        .str.replace_all(_BOILERPLATE, " ")
        .str.replace_all(r"[^a-z0-9]+", " ")
        .str.replace_all(r"\b[a-z]*\d\w*\b", "")  # ids and dates
        .str.strip_chars()
    )
    return pl.repeat("", len(texts), eager=True).scatter(rows, words)
