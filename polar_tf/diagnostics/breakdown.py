"""The model's own accuracy within each level of a covariate."""

import numpy as np

from polar_tf.corpus.covariates import get_covariate_levels
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status
from polar_tf.statistics.accuracy import AccountValues
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP


def compute_breakdown(context: DiagnosticContext, covariate: str) -> Outcome:
    """Estimates the accuracy by level. Missing values form the level with an empty name.

    A level with few people is omitted, because its name could be a person's.
    """
    levels = get_covariate_levels(context.tables.covariates, covariate, flag="by").fill_null("")
    account_indices = context.predictions.account_indices
    rows = []
    for level, account_count in sorted(levels.value_counts(name=f"{covariate} count").rows()):
        if account_count >= 2 * MIN_PEOPLE_PER_GROUP:
            subset = context.predictions.select_rows((levels == level).to_numpy()[account_indices])
            if min(AccountValues.from_predictions(subset).person_counts) >= MIN_PEOPLE_PER_GROUP:
                rows.append(AccuracyRow.from_predictions(level, subset))
    omitted_count = len(np.unique(account_indices)) - sum(row.accounts for row in rows)
    values = {"min_person_count": MIN_PEOPLE_PER_GROUP, "omitted_account_count": omitted_count}
    if not rows:
        return Outcome(Status.SKIPPED, "too_few_accounts_in_every_level", values=values)
    return Outcome(Status.PASSED, estimates=tuple(rows), values=values)
