"""Binary features of a post's form, as opposed to its content. See `FormFeature` for the kinds."""

import numpy as np
import polars as pl
from scipy import sparse

from polar_tf.data.ragged import compute_offsets
from polar_tf.data.tokens import LINK, Tokens, remove_inclusive_marks
from polar_tf.results.checks import FormFeature

_LENGTH_QUANTILES = np.r_[0.01, 0.025, np.arange(0.05, 0.96, 0.025), 0.975, 0.99]
_EMOJI = r"\p{Extended_Pictographic}\p{Regional_Indicator}\p{Emoji_Modifier}"
# A single emoji, hashtag or mention is content. Having any at all is form.
_TOKEN_CLASSES = {
    "link": f"^{LINK}$",
    "web_address": r"^[\w-]+(\.[\w-]+)*\.[a-z]{2,}(/|$)",
    "mention": r"^@.",
    "hashtag": r"^#.",
    "markup_tag": r"^<.+>$",
    "placeholder": r"^(@user\d*|@?(url|httpurl|username|nan|amp|quot|nbsp))$",
    "emoji": f"[{_EMOJI}]",
    "digit": r"\d",
    "long_number": r"\d{5}",
    "alphanumeric_word": r"^\w*(\p{L}\d|\d\p{L})",
    "long_word": r"^\p{L}{20}",
    "single_letter": r"^[b-z]$",
    "punctuation": r"^\p{P}+$",
    "non_ascii_letter": r"[\p{L}&&[^\x00-\x7f]]",
    "non_ascii_symbol": rf"[^\x00-\x7f\p{{L}}\p{{M}}{_EMOJI}]",
    "combining_mark": r"\p{M}",
}
_SYMBOL = rf"[^\p{{L}}\p{{M}}\p{{N}}{_EMOJI}]"


def extract_form_features(tokens: Tokens) -> tuple[list[FormFeature], sparse.csr_array]:
    """Returns the features of non-empty posts, and their values, shape [posts, features]."""
    used_ids = np.flatnonzero(np.bincount(tokens.ids))
    vocabulary, ids = tokens.vocabulary.gather(used_ids), np.searchsorted(used_ids, tokens.ids)
    # Fewer uses than this cannot mark a group.
    is_frequent = np.bincount(ids) >= max(len(tokens.lengths) // 200, 2)
    properties, token_properties = _describe_tokens(vocabulary, is_frequent)
    shape = len(tokens.lengths), len(vocabulary)
    occurrences = sparse.csr_array((np.ones(len(ids), np.float32), ids, tokens.offsets), shape)
    blocks = {
        "anywhere": occurrences @ token_properties,
        "first": token_properties[ids[tokens.offsets[:-1]]],
        "last": token_properties[ids[tokens.offsets[1:] - 1]],
    }
    features = [
        FormFeature(kind, text, position) for position in blocks for kind, text in properties
    ]
    # White space is lost, so a word counts as its characters and one space.
    sizes = vocabulary.str.len_chars() + vocabulary.str.contains(r"\w").cast(pl.UInt32)
    lengths = np.diff(compute_offsets(sizes.to_numpy()[ids])[tokens.offsets])
    limits = np.unique(np.quantile(lengths, _LENGTH_QUANTILES, method="lower"))
    features += [FormFeature("length", str(limit)) for limit in limits]
    values = sparse.hstack([*blocks.values(), sparse.csr_array(lengths[:, None] > limits)], "csr")
    return features, (values > 0).astype(np.float32)


def _describe_tokens(
    vocabulary: pl.Series, is_frequent: np.ndarray
) -> tuple[list[tuple[str, str]], sparse.csr_array]:
    """Returns each property's kind and text, and which tokens have it, [tokens, properties]."""
    table = pl.DataFrame({"token": vocabulary, "is_frequent": is_frequent}).with_row_index("row")
    token, unmarked = pl.col("token"), pl.col("unmarked")
    table = table.with_columns(unmarked=remove_inclusive_marks(token))
    others = table.filter(token != LINK)
    is_symbols = token.str.contains(f"^{_SYMBOL}+$")
    parts = [
        others.filter(is_symbols, token.str.len_chars() > 1).select(
            "row", kind=pl.lit("symbols"), text=token
        ),
        # The classes cover mentions and hashtags.
        others.filter(~token.str.contains("^[@#]."))
        .select("row", kind=pl.lit("symbols"), text=unmarked.str.extract_all(_SYMBOL))
        .explode("text"),
        others.filter("is_frequent", ~is_symbols).select("row", kind=pl.lit("word"), text=token),
        *(
            (table if name == "link" else others)
            .filter(unmarked.str.contains(pattern))
            .select("row", kind=pl.lit("class"), text=pl.lit(name))
            for name, pattern in _TOKEN_CLASSES.items()
        ),
    ]
    entries = pl.concat(parts).drop_nulls()
    properties = entries.select("kind", "text").unique().sort("kind", "text")
    entries = entries.join(properties.with_row_index("column"), on=["kind", "text"])
    matrix = sparse.csr_array(
        (np.ones(entries.height, np.float32), (entries["row"], entries["column"])),
        (len(vocabulary), properties.height),
    )
    return properties.rows(), matrix
