"""The model against TF-IDF with a linear SVM."""

from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.models.registry import BASELINE_MODEL
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status


def check_baseline(context: DiagnosticContext) -> Outcome:
    """Warns if the baseline is significantly better than both a text model and chance."""
    if context.options.model == BASELINE_MODEL.name:
        return Outcome(Status.SKIPPED, "model_is_baseline")
    sample = context.count_sample
    predictions = context.refit(sample.tables, spec=BASELINE_MODEL)
    row = AccuracyRow.from_predictions("baseline", predictions, context.predictions)
    reason = {-1: "model_better", 0: "no_difference", 1: "baseline_better"}[row.difference_sign]
    # An image model is not meant to find differences in the text.
    is_understated = context.reads_text and row.difference_sign > 0 and row.exceeds_chance()
    status = Status.WARNING if is_understated else Status.PASSED
    return Outcome(status, reason, (context.model_row, row), sample.values)
