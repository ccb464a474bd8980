"""Builds a measurement from a model's out-of-fold predictions."""

from collections.abc import Mapping, Sequence

from polar_tf.corpus.ledger import FollowerCounts
from polar_tf.diagnostics.breakdown import compute_breakdown
from polar_tf.diagnostics.context import DiagnosticContext
from polar_tf.report.checks import add_findings
from polar_tf.results.checks import Checks, Outcome, Status
from polar_tf.results.measurement import Measurement, Placebo, PostLengths
from polar_tf.statistics.accuracy import estimate_balanced_accuracy
from polar_tf.studies.description import count_population, describe_tables
from polar_tf.studies.experiment import Experiment


def build_measurement(
    experiment: Experiment,
    context: DiagnosticContext,
    references: Sequence[PostLengths] = (),
    followers: FollowerCounts | None = None,
    unmatched_sizes: Mapping[str, int] | None = None,
    placebo: Placebo | None = None,
) -> Measurement:
    """Estimates the accuracy and runs the diagnostics. `references` join the post lengths."""
    dataset, tables, options = experiment.dataset, context.tables, context.options
    checks, outcomes = _run_checks(context) if options.checks else (None, {})
    estimate = estimate_balanced_accuracy(context.predictions)
    measurement = Measurement(
        **experiment.describe_model(),
        groups=tables.groups,
        accuracy=estimate.accuracy,
        interval=estimate.interval,
        p_value=estimate.p_value,
        group_accuracy=dict(zip(tables.groups, estimate.group_accuracy, strict=True)),
        predicted_share=dict(zip(tables.groups, estimate.predicted_share, strict=True)),
        accounts=dict(zip(tables.groups, estimate.account_counts, strict=True)),
        **count_population(tables, context.unit, unmatched_sizes),
        chosen_options=options.list_chosen_options(),
        has_test_split=tables.has_test_split,
        examples=estimate.example_count,
        dataset=dataset.name,
        precision=experiment.precision,
        folds=tables.get_units(context.unit)["fold"].n_unique(),
        tested_folds=len(context.test_folds),
        ledger=tables.ledger,
        picture_ledger=tables.picture_ledger,
        followers=followers,
        description=describe_tables(tables, references),
        placebo=placebo,
        checks=checks,
        provenance=experiment.build_provenance(),
    )
    breakdowns = {covariate: compute_breakdown(context, covariate) for covariate in options.by}
    return add_findings(measurement, outcomes, breakdowns)


def _run_checks(context: DiagnosticContext) -> tuple[Checks, dict[str, Outcome]]:
    # Imported late, because scikit-learn takes a second to import.
    from polar_tf.diagnostics.registry import run_diagnostics

    outcomes = run_diagnostics(context)
    if outcomes["terms"].status == Status.SKIPPED:
        return Checks(), outcomes
    comparison = context.term_comparison
    checks = Checks(
        partisanship=outcomes["partisanship"].values.get("partisanship"),
        partisanship_estimate=context.partisanship,
        terms=comparison.list_terms(),
        withheld_term_count=comparison.withheld_count,
        all_terms=comparison.build_table(),
    )
    return checks, outcomes
