"""The default model without mentions, hashtags, links and copied posts."""

from dataclasses import replace

import polars as pl

from polar_tf.data.tokens import LINK
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status

# A link without a scheme stays one token, whose subwords the model would read.
_TAG = r"^[@#].|\w\.[a-z]{2,}(/|$)"


def check_slogans(context: DiagnosticContext) -> Outcome:
    """Warns if the accuracy falls significantly, and by over half of its margin above chance."""
    if not context.reads_text:
        return Outcome(Status.SKIPPED, "model_reads_no_text")
    sample = context.refit_sample
    visible = context.visible_tables
    tables = replace(sample.tables, tokens=visible.tokens, links=visible.links)
    vocabulary = tables.tokens.vocabulary
    is_tag = (vocabulary.str.contains(_TAG) | (vocabulary == LINK)).to_numpy()
    account_counts = tables.posts.select(pl.col("account").n_unique().over("text_key"))
    is_copy = account_counts.to_series().to_numpy() > 1
    copied_share = float(is_copy[tables.get_example_posts()[0]].mean())
    if not is_tag.any() and not copied_share:
        return Outcome(Status.PASSED, "nothing_to_remove", values=sample.values)

    if visible is context.tables:
        reference, reference_row = context.reference_predictions, context.reference_row
    else:
        reference = context.refit(tables)
        reference_row = AccuracyRow.from_predictions("reference_truncated", reference)
    predictions = context.refit(tables.clear_posts(is_copy).hide_tokens(is_tag))
    row = AccuracyRow.from_predictions("without_slogans", predictions, reference)
    if not reference_row.exceeds_chance():
        reason = "at_chance"
    elif row.reaches_half_margin(reference_row):
        reason = "retained"
    else:
        reason = "lost" if row.difference_sign < 0 else "inconclusive"
    status = Status.WARNING if reason == "lost" else Status.PASSED
    values = {"copied_post_share": copied_share, **sample.values}
    return Outcome(status, reason, (reference_row, row), values)
