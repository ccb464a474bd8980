"""The default model's accuracy by the number of posts in an example."""

from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status

_EXAMPLE_SIZES = (1, 5, 10, 20)


def check_posts_per_example(context: DiagnosticContext) -> Outcome:
    """Refits at each size that enough accounts reach, and on all posts of each account."""
    tables = context.refit_sample.tables
    rows = []
    for size in sorted({*_EXAMPLE_SIZES, tables.posts_per_example}):
        if size == tables.posts_per_example:
            predictions = context.reference_predictions
        elif context.has_enough_accounts(view := tables.regroup_posts(size)):
            predictions = context.refit(view)
        else:
            continue
        rows.append(AccuracyRow.from_predictions(f"posts:{size}", predictions))
    rows.append(
        AccuracyRow.from_predictions("all_posts", context.refit(tables.regroup_posts(None)))
    )
    return Outcome(Status.PASSED, estimates=tuple(rows), values=context.refit_sample.values)
