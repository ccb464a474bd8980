"""The accuracy that images add to the text."""

import numpy as np

from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status


def check_pictures(context: DiagnosticContext) -> Outcome:
    """Refits the default model on text, images and both, for the examples that have images."""
    if context.tables.images.is_empty():
        return Outcome(Status.SKIPPED, "no_images")
    has_images = context.tables.examples["pictures"].list.len().to_numpy() > 0
    sample = context.sample_examples(context.max_refit_posts, has_images)
    if not context.has_enough_accounts(sample.tables):
        return Outcome(Status.SKIPPED, "too_few_accounts_with_images")
    if context.image_features is None:
        return Outcome(Status.SKIPPED, "no_image_features")

    features = context.image_features[sample.example_indices]
    text = context.reference_predictions if has_images.all() else context.refit(sample.tables)
    without_text = sample.tables.hide_tokens(np.ones(len(sample.tables.tokens.vocabulary), bool))
    images = context.refit(without_text, image_features=features)
    both = context.refit(sample.tables, image_features=features)
    rows = (
        AccuracyRow.from_predictions("text", text),
        AccuracyRow.from_predictions("images", images, reference=text),
        AccuracyRow.from_predictions("both", both, reference=text),
    )
    reason = {1: "gain", 0: "no_difference", -1: "loss"}[rows[-1].difference_sign]
    return Outcome(Status.PASSED, reason, rows, {"example_count": len(features), **sample.values})
