"""The wording of an event: its finding, warnings, summary and methods."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from polar_tf.data.example_size import is_majority
from polar_tf.report.formatting import (
    format_difference,
    format_list,
    format_p_value,
    format_percent,
    format_points,
    format_quantity,
    format_signed_points,
)
from polar_tf.report.sample_text import describe_sample
from polar_tf.results.base import SIGNIFICANCE_LEVEL
from polar_tf.results.trend import Event, Shift

_SATURATED_ACCURACY = 0.95


def describe_finding(event: Event, groups: Sequence[str]) -> str:
    before, after = (format_percent(row.accuracy) for row in event.rows)
    names = " and ".join(groups)
    clause = f"there was no clear change in how well {names} can be told apart"
    if event.p_value < SIGNIFICANCE_LEVEL:
        clause = f"{names} became {'easier' if event.difference > 0 else 'harder'} to tell apart"
    return (
        f"After {event.date}, {clause}: on the same accounts, accuracy went from {before} to "
        f"{after}."
    )


def describe_difference(shift: Shift) -> str:
    low, high = map(format_signed_points, shift.interval)
    return (
        f"{format_signed_points(shift.difference)} percentage points (95% interval {low} to "
        f"{high}; two-sided {format_p_value(shift.p_value)})"
    )


def describe_placebos(event: Event) -> str:
    differences = sorted(placebo.difference for placebo in event.placebos)
    if not differences:
        return "No placebo date was measured."
    low, high = format_signed_points(differences[0]), format_signed_points(differences[-1])
    if len(differences) == 1:
        return f"At one placebo date, the difference was {low} points."
    return (
        f"At {len(differences)} placebo dates, the difference ranged from {low} to {high} points."
    )


def describe_warnings(event: Event) -> Iterator[str]:
    """Yields the reasons not to attribute the difference to the event, or to all accounts."""
    available, active = event.before.available, event.active_accounts
    if not all(is_majority(available[group], count) for group, count in active.items()):
        counts = [f"{available[g]:,} of {count:,} of “{g}”" for g, count in active.items()]
        yield (
            f"Of the accounts that post around the event, only {format_list(counts)} have enough "
            "posts on both sides. The difference describes these accounts, which may differ from "
            "the rest."
        )
    if event.p_value >= SIGNIFICANCE_LEVEL:
        if event.rows[0].accuracy >= _SATURATED_ACCURACY and event.posts_per_example > 1:
            yield (
                f"The accuracy before the event is {format_percent(event.rows[0].accuracy)}, too "
                "near 100% to show a rise. Lower --posts_per_example from "
                f"{event.posts_per_example}."
            )
        return
    if not event.placebos:
        yield (
            "No placebo date was measured, so the difference cannot be told from a steady trend. "
            "A placebo date needs posts from two windows before the event or two after it: add "
            "posts, or choose a shorter --window."
        )
        return
    mean = fmean(placebo.difference for placebo in event.placebos)
    larger = [x.date for x in event.placebos if abs(x.difference) >= abs(event.difference)]
    if mean / event.difference >= 0.5:
        yield (
            f"The difference may be part of a steady trend: at the placebo dates, accuracy also "
            f"{'rose' if mean > 0 else 'fell'}, by {format_points(mean)} on average."
        )
    elif larger:
        yield (
            "Changes of this size also occur without the event: the difference is at least as "
            f"large at {format_list(larger)}."
        )


def list_summary_lines(event: Event) -> Iterator[str]:
    for shift in (event, *event.placebos):
        before, after = (f"{format_percent(row.accuracy):>6}" for row in shift.rows)
        yield (
            f"  {shift.date}  {'event  ' if shift is event else 'placebo'}  {before} to {after}  "
            f"{format_difference(shift.difference, *shift.interval)} points, "
            f"{format_p_value(shift.p_value)}"
        )


def describe_methods(event: Event, draw_count: int) -> str:
    placebo_design = (
        "The same comparison, at the same sizes, was made at dates a whole number of windows from "
        "the event, so that no window contained it. "
    )
    return (
        f"For the event, we compared two windows of {event.window}, before {event.date} and from "
        "it on, using only accounts that posted in both. An account "
        "gave the same number of posts to each, drawn at random and grouped at random into "
        f"super-tweets of {format_quantity(event.posts_per_example, 'post')} (at least "
        f"{format_quantity(event.min_tokens, 'token')}). We took "
        f"{format_quantity(draw_count, 'sample')} of {describe_sample(event)}, with the same "
        f"accounts and folds in both windows ({event.before.accounts:,} accounts in all), and "
        "fitted the classifier to each window separately. The mean of the accounts' paired "
        f"differences, after minus before, was {describe_difference(event)}, from a t statistic "
        "whose variance, clustered by person, was doubled for the error of fitting. "
        f"{placebo_design if event.placebos else ''}{describe_placebos(event)}"
    )
