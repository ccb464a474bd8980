"""The difference at an event: the same accounts before and after it, and at placebo dates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from polar_tf.corpus.corpus import Corpus
from polar_tf.data.example_size import count_active_accounts
from polar_tf.errors import InputError
from polar_tf.report.sample_text import describe_shortage
from polar_tf.results.trend import Event, EventWindow, Shift
from polar_tf.statistics.comparison import compute_paired_difference
from polar_tf.statistics.equal_samples import SizeRule, choose_event_design
from polar_tf.studies.partitions import PartitionedCorpus
from polar_tf.studies.periods import EventPartition, PeriodPartition, TimeRange, format_time
from polar_tf.studies.runner import RunOutputs
from polar_tf.studies.samples import (
    Comparison,
    SampleMeasurement,
    SamplePlan,
    choose_example_size,
    plan_samples,
)
from polar_tf.studies.strata import Strata
from polar_tf.study_options.trend import MAX_EVENT_POSTS_PER_EXAMPLE, TrendOptions

# A placebo date with less than this share of the event's accounts does not shrink the samples.
_SIZE_RULE = SizeRule(sparse_share=0.5, max_posts_per_example=MAX_EVENT_POSTS_PER_EXAMPLE)


@dataclass(frozen=True)
class EventPlan:
    """The validated design of an event's comparison.

    Attributes:
        windows: The windows of the event and of its placebo dates, as consecutive periods.
        active_counts: By group, the accounts with a post in either of the event's windows.
    """

    samples: SamplePlan
    partition: EventPartition
    windows: PeriodPartition
    options: TrendOptions
    active_counts: dict[str, int]

    def measure(self, outputs: RunOutputs) -> Event:
        plan, strata = self.samples, self.samples.strata
        comparisons = [
            Comparison(2 * index + side, name=f"{name}-{format_time(date)}")
            for index, date in enumerate(self.partition.dates)
            for side, name in enumerate(("before", "after"))
        ]
        measurements = plan.check_confounds(plan.measure(comparisons[:2], outputs))
        measurements += plan.measure(
            comparisons[2:], outputs, with_terms=False, with_partisanship=False
        )
        placebos, missing_placebos = [], {}
        for index, date in enumerate(self.partition.dates[1:], start=1):
            if plan.is_measured(comparisons[2 * index]):
                placebos.append(Shift(**self._compare_windows(measurements, index)))
            else:
                missing_placebos[format_time(date)] = _describe_missing_date(strata, index)
        return Event(
            **self._compare_windows(measurements, 0),
            window=str(self.options.get_window()),
            posts_per_example=strata.tables.posts_per_example,
            min_tokens=strata.tables.min_tokens or 1,
            accounts_per_group=strata.design.accounts_per_group,
            examples_per_account=strata.design.examples_per_account,
            active_accounts=self.active_counts,
            placebos=tuple(placebos),
            missing_placebos=missing_placebos,
        )

    def _compare_windows(
        self, measurements: list[SampleMeasurement], date_index: int
    ) -> dict[str, Any]:
        """Returns the fields of `Shift`."""
        strata, rows = self.samples.strata, slice(2 * date_index, 2 * date_index + 2)
        before, after = measurements[rows]
        assert before.predictions and after.predictions
        difference = compute_paired_difference(after.predictions, before.predictions)
        available = _count_panel(strata, date_index)
        before_name, after_name = self.partition.names[rows]
        return {
            "date": format_time(self.partition.dates[date_index]),
            "difference": difference.value,
            "interval": difference.interval,
            "p_value": difference.p_value,
            "before": before.to_struct(EventWindow, dates=before_name, available=available),
            "after": after.to_struct(EventWindow, dates=after_name, available=available),
        }


def plan_event(corpus: Corpus, options: TrendOptions) -> EventPlan:
    """Plans the comparison at `options.event`, which must be set, and at its placebo dates."""
    event_time, post_range = options.get_event_time(), TimeRange.from_posts(corpus.posts)
    assert event_time
    post_range.validate_split("event", event_time)
    window_count = 1 + options.placebo_dates
    windows = PeriodPartition.from_windows(event_time, options.get_window(), window_count)
    partition = EventPartition.from_windows(windows, post_range, options.seed)
    before, after = partition.windows[:2]
    # The example size must suit the event, whatever the volume at the placebo dates.
    event_only = replace(partition, windows=[before, after])
    partitioned = PartitionedCorpus.from_partition(corpus, event_only)
    if partitioned.members.is_empty():
        raise InputError(
            f"No account posts both before and after --event={options.event}, within a --window of "
            f"{options.get_window()}. Choose a longer one, or compare different accounts with "
            f"--breaks={options.event}."
        )
    size = choose_example_size(partitioned, options, _SIZE_RULE)
    plan = plan_samples(
        corpus,
        partition,
        replace(options, posts_per_example=size),
        lambda strata: _validate_event(strata, options),
        _SIZE_RULE,
        choose_event_design,
        free_text=False,
    )
    is_inside = pl.col("created_at").is_between(before.start, after.end, closed="left")
    inside = corpus.posts.select(is_inside.fill_null(False)).to_series().to_numpy()
    active_counts = count_active_accounts(corpus, np.where(inside, 0, -1))
    return EventPlan(plan, partition, windows, options, active_counts)


def _count_panel(strata: Strata, date_index: int) -> dict[str, int]:
    """Counts, by group, the people with enough examples on both sides of a date."""
    counts = strata.example_counts.intersect_pairs()
    is_eligible = counts.find_eligible(strata.design.examples_per_account)[date_index]
    return dict(zip(strata.tables.groups, counts.count_people(is_eligible), strict=True))


def _describe_missing_date(strata: Strata, date_index: int) -> str:
    return describe_shortage(_count_panel(strata, date_index), strata.design, " on each side")


def _validate_event(strata: Strata, options: TrendOptions) -> None:
    if 0 not in strata.design.measured_strata:
        raise InputError(
            f"Too few accounts post on both sides of --event={options.event}: "
            f"{_describe_missing_date(strata, 0)} Choose a --window longer than "
            f"{options.get_window()}, or lower --posts_per_example, --examples_per_account or "
            "--accounts_per_group."
        )
