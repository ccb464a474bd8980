"""The terms that each group uses more than the other."""

from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.results.checks import Outcome, Status
from polar_tf.statistics.terms import FALSE_DISCOVERY_RATE, MIN_SPEAKERS_PER_TERM


def check_terms(context: DiagnosticContext) -> Outcome:
    """Counts the distinctive terms. The terms themselves are in `context.term_comparison`."""
    comparison = context.term_comparison
    values = {
        "term_count": len(comparison.list_terms()),
        "tested_term_count": len(comparison.names),
        "withheld_term_count": comparison.withheld_count,
        "false_discovery_rate": FALSE_DISCOVERY_RATE,
        "min_person_count": MIN_SPEAKERS_PER_TERM,
    }
    return Outcome(Status.PASSED, values=values | context.count_sample.values)
