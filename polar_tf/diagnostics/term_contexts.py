"""Examples of terms in their posts. They quote people, so they never enter a report."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from polar_tf.data.examples import ExampleTables
from polar_tf.data.tokens import PADDING, Tokens
from polar_tf.results.base import Term

CONTEXTS_PER_GROUP = 3
_WINDOW_TOKEN_COUNT = 12  # on each side of the term
_POST_BATCH_SIZE = 50_000
_MENTION = "@user"
_COLUMNS = ("group", "before", "term", "after")


def find_term_contexts(tables: ExampleTables, terms: Sequence[Term], seed: int = 0) -> pl.DataFrame:
    """Samples uses of each term in each group of a view, every one by a different person.

    A term is searched for until the group that uses it more has `CONTEXTS_PER_GROUP` uses.

    Returns:
        The columns `group`, `before`, `term` and `after`, in the order of `terms`. The text is the
        tokens that the model read, with every mention replaced.
    """
    if not terms:
        return pl.DataFrame(schema=dict.fromkeys(_COLUMNS, pl.String))
    post_indices = np.random.default_rng(seed).permutation(tables.get_example_posts()[0])
    post_indices = post_indices[post_indices >= 0]
    owners = tables.accounts.select("label", "person")[tables.posts["account"]]
    texts = pl.Series([term.text for term in terms])
    pending = _encode_terms(texts, tables.tokens.vocabulary).with_columns(
        label=pl.Series([tables.groups.index(term.group) for term in terms])
    )
    batches: list[pl.DataFrame] = []
    for start in range(0, len(post_indices), _POST_BATCH_SIZE):
        matches = _find_matches(tables.tokens, post_indices[start:][:_POST_BATCH_SIZE], pending)
        uses = (
            pl.concat([*batches, matches.hstack(owners[matches["post"]])])
            .unique(["term", "person"], keep="first", maintain_order=True)
            .filter(pl.int_range(pl.len()).over("term", "label") < CONTEXTS_PER_GROUP)
        )
        batches = [uses]
        complete = uses.filter(pl.len().over("term", "label") == CONTEXTS_PER_GROUP)
        pending = pending.join(complete, on=["term", "label"], how="anti")
        if pending.is_empty():
            break
    uses = uses.sort("term", "label", maintain_order=True)

    post, position, length = uses.select("post", "position", "length").to_numpy().T
    offsets, end = tables.tokens.offsets, position + length
    spans = {
        "before": (np.maximum(position - _WINDOW_TOKEN_COUNT, offsets[post]), position),
        "after": (end, np.minimum(end + _WINDOW_TOKEN_COUNT, offsets[post + 1])),
    }
    return pl.DataFrame(
        {
            "term": texts.gather(uses["term"]),
            "group": pl.Series(tables.groups).gather(uses["label"]),
            **{name: _decode_spans(tables.tokens, *span) for name, span in spans.items()},
        }
    ).select(_COLUMNS)


def _encode_terms(texts: pl.Series, vocabulary: pl.Series) -> pl.DataFrame:
    """Returns each term's index and its `first` and `second` token ids. A 1-gram's second is 0."""
    words = texts.str.split_exact(" ", 1).struct.unnest().fill_null(PADDING)
    ids = pl.DataFrame({"word": vocabulary}).with_row_index("id")
    ids = ids.filter(pl.col("word").is_in(pl.concat(words.get_columns()).implode()))
    first, second = (x.replace_strict(ids["word"], ids["id"], return_dtype=pl.Int32) for x in words)
    return pl.DataFrame({"term": range(len(texts)), "first": first, "second": second})


def _find_matches(tokens: Tokens, post_indices: np.ndarray, terms: pl.DataFrame) -> pl.DataFrame:
    """Returns the `term`, `post`, `position` in `tokens.ids` and token `length` of every use."""
    batch = tokens.select(post_indices)
    is_first = np.zeros(len(tokens.vocabulary), bool)
    is_first[terms["first"].to_numpy()] = True
    positions = np.flatnonzero(is_first[batch.ids])
    rows = np.searchsorted(batch.offsets, positions, "right") - 1
    is_last = positions + 1 == batch.offsets[rows + 1]
    candidates = pl.DataFrame(
        {
            "post": post_indices[rows],
            "position": tokens.offsets[post_indices[rows]] + positions - batch.offsets[rows],
            "first": batch.ids[positions],
            "next": np.where(is_last, 0, batch.ids.take(positions + 1, mode="clip")),
        }
    )
    is_unigram = pl.col("second") == 0
    return (
        candidates.join(terms, on="first", maintain_order="left")
        .filter(is_unigram | (pl.col("second") == pl.col("next")))
        .select("term", "post", "position", length=2 - is_unigram.cast(pl.Int64))
    )


def _decode_spans(tokens: Tokens, starts: np.ndarray, stops: np.ndarray) -> pl.Series:
    texts = [
        " ".join(tokens.vocabulary.gather(tokens.ids[start:stop]))
        for start, stop in zip(starts, stops, strict=True)
    ]
    return pl.Series(texts, dtype=pl.String).str.replace_all(r"\B@\S+", _MENTION)
