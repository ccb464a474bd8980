"""Polarization over time: equal samples of every period, a test of change, and an event."""

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from polar_tf.corpus.corpus import Corpus
from polar_tf.data.example_size import count_active_accounts
from polar_tf.errors import InputError
from polar_tf.report.publishing import TrendResult
from polar_tf.report.sample_text import describe_shortage
from polar_tf.report.trend_text import describe_warnings
from polar_tf.results.trend import Period, Trend
from polar_tf.statistics.comparison import estimate_change
from polar_tf.statistics.equal_samples import SizeRule, choose_design, choose_panel_design
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP
from polar_tf.studies.event import plan_event
from polar_tf.studies.partitions import PartitionedCorpus
from polar_tf.studies.periods import PeriodPartition, TimeRange, format_time
from polar_tf.studies.runner import RunOutputs, Study, run_study
from polar_tf.studies.samples import (
    Comparison,
    SamplePlan,
    choose_example_size,
    plan_samples,
    read_sample_corpus,
)
from polar_tf.studies.signatures import expose_options
from polar_tf.studies.strata import Strata
from polar_tf.study_options.trend import TrendOptions

# No number is sufficient: a trend has many periods, and loses more by small samples of all of
# them than by omitting the sparse ones.
_SIZE_RULE = SizeRule(sufficient_accounts=200, sufficient_examples=10, is_relative_to_largest=True)


@expose_options(TrendOptions)
def trend(posts: Any = (), accounts: Any = None, **options: Any) -> TrendResult:
    """Measures each period, and any event. Like `polar_tf.measure`, with the flags of `trend`."""
    return run_study(
        plan_trend, TrendOptions.from_keywords(posts=posts, accounts=accounts, **options)
    )


def plan_trend(options: TrendOptions) -> Study:
    if not (options.period or options.breaks or options.event):
        options = replace(options, period="year")
    corpus = read_sample_corpus(options)
    post_range = TimeRange.from_posts(corpus.posts)
    partition, event_plan, period_options = _build_periods(post_range, options), None, options
    if options.event:
        event_plan = plan_event(corpus, options)
        if partition is None:
            size = event_plan.samples.strata.tables.posts_per_example
            partition, period_options = event_plan.windows, replace(options, posts_per_example=size)
    assert partition
    if options.breaks and not options.posts_per_example:
        common_size = _choose_size_for_every_period(corpus, partition, options)
        period_options = replace(options, posts_per_example=common_size)
    plan = plan_samples(
        corpus,
        partition,
        period_options,
        lambda strata: _validate_periods(strata, partition.span),
        SizeRule() if options.breaks else _SIZE_RULE,  # the user asked for each period by date
        choose_panel_design if options.panel else choose_design,
    )
    partial_names = partition.list_partial_periods(post_range)
    if event_plan:
        partial_names += event_plan.windows.list_partial_periods(post_range)

    def analyze(outputs: RunOutputs) -> Trend:
        result = structs.replace(
            _measure_periods(plan, partition, options.panel, outputs),
            event=event_plan.measure(outputs) if event_plan else None,
            chosen_options=options.list_chosen_options(),
        )
        warnings = (*result.warnings, *describe_warnings(result, partial_names))
        return structs.replace(result, warnings=warnings)

    event_key = event_plan and [event_plan.samples.experiment.key, event_plan.active_counts]
    return plan.to_study("trend", analyze, report_key=[partial_names, event_key])


def _build_periods(post_range: TimeRange, options: TrendOptions) -> PeriodPartition | None:
    if options.breaks:
        return PeriodPartition.from_breaks(post_range, options.get_break_times())
    return PeriodPartition.from_calendar(post_range, options.period) if options.period else None


def _choose_size_for_every_period(
    corpus: Corpus, partition: PeriodPartition, options: TrendOptions
) -> int | None:
    """Returns the largest example size that suits each period with enough accounts, if any has."""
    whole, sizes = PartitionedCorpus.from_partition(corpus, partition), []
    for members in whole.members.partition_by("stratum"):
        period = replace(whole, members=members)
        if min(count_active_accounts(*period.get_post_index()).values()) >= MIN_PEOPLE_PER_GROUP:
            sizes.append(choose_example_size(period, options, SizeRule()))
    return min(sizes, default=None)


def _measure_periods(
    plan: SamplePlan, partition: PeriodPartition, is_panel: bool, outputs: RunOutputs
) -> Trend:
    measured, names = plan.strata.design.measured_strata, partition.names
    # Empty periods are listed only between measured ones, so that a stray date adds no long gap.
    listed = np.union1d(plan.strata.example_strata, np.arange(*measured[[0, -1]])).tolist()
    if partition.span == "period":
        listed = list(range(len(names)))
    comparisons = [Comparison(index, name=names[index]) for index in listed]
    measurements = plan.check_confounds(plan.measure(comparisons, outputs))
    periods = []
    for index, measurement in zip(listed, measurements, strict=True):
        start, end = map(format_time, partition.ranges[index])
        periods.append(measurement.to_struct(Period, period=names[index], start=start, end=end))
    predictions = [x.predictions for x in measurements if x.predictions]
    return Trend(
        **plan.describe_design(),
        periods=tuple(periods),
        change=estimate_change(predictions, measured.tolist()),
        period=partition.span,
        panel=is_panel,
    )


def _validate_periods(strata: Strata, span: str) -> None:
    """Raises InputError unless at least two periods can be measured."""
    names, design = strata.partition.names, strata.design
    if len(design.measured_strata) >= 2:
        return
    if len(names) < 2:
        raise InputError(
            f"A trend needs two periods, but every dated post is from {names[0]}. Add posts, or "
            "choose a shorter --period."
        )
    available = strata.example_counts.count_comparable(design.examples_per_account).min(axis=1)
    second = np.argsort(available, kind="stable")[-2]
    if available[second] >= design.accounts_per_group:
        raise InputError(
            f"--panel needs {design.accounts_per_group} accounts of each group that are active in "
            f"both of the two largest {span}s, and there are fewer. Narrow the dates with --since "
            "and --until, or drop --panel."
        )
    remedy = {"period": "other --breaks", "window": "a longer --window"}.get(
        span, "a longer --period"
    )
    raise InputError(
        f"A trend needs two {span}s with enough data, and even the second largest, "
        f"{names[second]}, has too little: "
        f"{describe_shortage(strata.count_available(second), design)} Choose {remedy}, or lower "
        "--posts_per_example, --examples_per_account or --accounts_per_group."
    )
