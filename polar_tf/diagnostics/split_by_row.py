"""The leakage that a split by row, instead of by account, would cause."""

import numpy as np

from polar_tf.data.folds import assign_stratified_folds
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status
from polar_tf.statistics.accuracy import AccountValues


def check_split_by_row(context: DiagnosticContext) -> Outcome:
    """Refits the default model with each account's examples spread over the folds."""
    sample = context.refit_sample
    units = sample.tables.get_units()
    if units["account"].is_unique().all():
        return Outcome(Status.SKIPPED, "one_example_per_account")
    folds = np.unique(context.tables.accounts["fold"])
    positions = assign_stratified_folds(
        np.arange(units.height), units["label"].to_numpy(), len(folds), context.options.seed
    )
    predictions = context.refit(sample.tables, fold_indices=folds[positions])
    accounts = AccountValues.from_predictions(predictions)
    # It has no interval, because it estimates nothing about new accounts.
    row = AccuracyRow("split_by_row", accounts.balanced_mean, None, None, len(accounts.values))
    return Outcome(Status.PASSED, estimates=(context.reference_row, row), values=sample.values)
