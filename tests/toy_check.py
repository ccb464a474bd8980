"""A diagnostic in one module: the model's accuracy on the first twelve accounts."""

from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Outcome, Status


def check_first_accounts(context):
    predictions = context.predictions.select_rows(context.predictions.account_indices < 12)
    return Outcome(
        Status.PASSED, estimates=(AccuracyRow.from_predictions("first_twelve", predictions),)
    )
