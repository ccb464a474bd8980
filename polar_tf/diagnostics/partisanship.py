"""Leave-out partisanship, a measure of polarization that needs no classifier."""

from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.results.checks import Outcome, Status


def check_partisanship(context: DiagnosticContext) -> Outcome:
    """Reports π of all accounts, tested or not. The estimate is `context.partisanship`."""
    if context.partisanship is None:
        return Outcome(Status.SKIPPED, "no_shared_terms")
    values = {"partisanship": context.partisanship.value, **context.count_sample.values}
    return Outcome(Status.PASSED, values=values)
