"""Removes from every group's posts what the collection of one group has lost."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polar_tf.config.data import DataOptions
from polar_tf.corpus.absence import sample_posts
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.text_boundaries import find_affixes, find_truncation
from polar_tf.corpus.text_losses import TEXT, Edit, apply_edits, find_losses
from polar_tf.progress import logger
from polar_tf.threads import map_in_threads

_BATCH_SIZE = 50_000


def harmonize_text(corpus: Corpus, options: DataOptions) -> Corpus:
    """Finds each group's losses on a sample, and applies them to all posts."""
    if not options.harmonize or corpus.posts.is_empty():
        return corpus
    sample, edits = sample_posts(corpus), []
    # An affix hides the end of a truncated post, and the other losses change the lengths.
    for find_edits in (find_affixes, find_losses, find_truncation):
        for group in sample["group"].unique().sort():
            group_edits = find_edits(sample, group)
            sample = sample.with_columns(apply_edits(sample["text"], group_edits))
            edits += group_edits
            for edit in group_edits:
                logger.info(f"Harmonizing all groups with “{group}”: {edit.code}.")
    if not edits:
        return corpus
    batches = corpus.posts.select("text").iter_slices(_BATCH_SIZE)
    texts, counts = zip(*map_in_threads(lambda x: _edit_batch(x, edits), batches), strict=True)
    # The group with the loss has no such posts either: the readers drop a post without text.
    posts = corpus.posts.with_columns(pl.concat(texts)).filter(TEXT != "")
    ledger = corpus.ledger.drop("no_text", corpus.posts.height - posts.height)
    return replace(corpus, posts=posts, ledger=ledger).add_repairs(sum(counts, Counter()))


def _edit_batch(batch: pl.DataFrame, edits: Sequence[Edit]) -> tuple[pl.Series, Counter[str]]:
    """Returns the edited text, and the number of changed posts by code."""
    text, masks = batch["text"], dict[str, pl.Series]()
    for edit in edits:
        previous, text = text, apply_edits(text, [edit])
        masks[edit.code] = (text != previous) | masks.get(edit.code, False)
    # A removal leaves spaces, which the collection may or may not have collapsed.
    text = text.str.replace_all(r"[ \t]*\n[ \t]*", "\n").str.replace_all(r"[ \t]{2,}", " ")
    return text.str.strip_chars(), Counter({code: int(x.sum()) for code, x in masks.items()})
