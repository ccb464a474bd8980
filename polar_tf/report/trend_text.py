"""The wording of a trend: its finding, warnings, plain-text summary and methods paragraph."""

from collections.abc import Iterable, Iterator

from polar_tf.report import event_text
from polar_tf.report.checks import WITHHELD_TERMS_NOTE
from polar_tf.report.formatting import (
    format_interval,
    format_list,
    format_p_value,
    format_percent,
    format_quantity,
    sanitize_text,
)
from polar_tf.report.methods import (
    describe_classifier,
    describe_example_size,
)
from polar_tf.report.partisanship import PARTISANSHIP_METHOD, format_partisanship
from polar_tf.report.repairs import describe_repairs, list_summary_lines
from polar_tf.report.sample_checks import (
    CONFOUND_METHOD,
    describe_confound_warnings,
    describe_sample_warnings,
)
from polar_tf.report.sample_text import describe_sample, describe_selection, describe_validation
from polar_tf.results.trend import Trend
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP
from polar_tf.study_options.trend import MAX_EVENT_POSTS_PER_EXAMPLE


def format_slope(slope: float) -> str:
    """Formats percentage points with two decimals, because a monthly slope is small."""
    return f"{100 * slope:+z.2f}".replace("-", "−")


def describe_headline(trend: Trend) -> str:
    if trend.event:
        return event_text.describe_finding(trend.event, trend.groups)
    return describe_finding(trend)


def describe_finding(trend: Trend) -> str:
    groups = " and ".join(trend.groups)
    rate = f"accuracy changed by {format_slope(trend.change.slope.value)} points a {trend.period}"
    clause = {
        "rise": f"{groups} became easier to tell apart: {rate}",
        "fall": f"{groups} became harder to tell apart: {rate}",
        "uneven": f"{groups} were easier to tell apart in some {trend.period}s than in others, "
        "with no clear rise or fall",
        "none": f"there is no clear change in how well {groups} can be told apart",
    }[trend.verdict]
    extent = _describe_extent(trend)
    return f"{extent[0].upper()}{extent[1:]}, {clause}."


def describe_smaller_samples(trend: Trend) -> str:
    """Returns the --accounts_per_group that would measure the missing periods, if one would."""
    counts = [min(period.available.values()) for period in trend.periods if period.missing]
    counts = [count for count in counts if MIN_PEOPLE_PER_GROUP <= count < trend.accounts_per_group]
    if trend.panel or not counts:
        return ""
    return (
        f"--accounts_per_group={min(counts)} --examples_per_account={trend.examples_per_account} "
        f"would measure {format_quantity(len(counts), f'more {trend.period}')}, on smaller samples."
    )


def describe_withheld_terms(trend: Trend) -> str:
    counts = [p.withheld_term_count for p in trend.periods if p.withheld_term_count is not None]
    if not counts:
        return ""
    quantity = format_quantity(max(counts), "term")
    if min(counts) < max(counts):
        quantity = f"{min(counts):,} to {quantity}"
    return f"{WITHHELD_TERMS_NOTE}: {quantity} in each {trend.period}."


def describe_warnings(trend: Trend, partial_periods: Iterable[str]) -> Iterator[str]:
    """Yields what could move the trend with no change in polarization.

    Args:
        partial_periods: The periods and windows that the posts cover only in part, by name.
    """
    yield from describe_confound_warnings(trend, trend.estimates_by_name)
    measured = {period.period: period for period in trend.periods if period.row}
    yield from describe_sample_warnings(measured)
    names = set(measured)
    if event := trend.event:
        yield from describe_sample_warnings(event.windows_by_name)
        yield from event_text.describe_warnings(event)
        names |= {event.before.dates, event.after.dates}
    for name in sorted(names.intersection(partial_periods)):
        yield f"The posts cover only a part of {name}, which may be unlike the rest of it."


def summarize_trend(trend: Trend) -> str:
    """Returns the summary as plain text."""
    lines = []
    if event := trend.event:
        lines += [describe_headline(trend), "", *event_text.list_summary_lines(event), ""]
    lines += [describe_finding(trend), ""]
    width = max(len(period.period) for period in trend.periods)
    for period in trend.periods:
        text = f"missing: {period.missing}"
        if period.accuracy is not None and period.interval:
            text = f"{format_percent(period.accuracy):>6} ({format_interval(period.interval)})"
        if period.partisanship_estimate:
            text += f"  π = {format_partisanship(period.partisanship_estimate)}"
        elif period.partisanship is not None:
            text += f"  π = {period.partisanship:.3f}"
        lines.append(f"  {period.period:<{width}}  {text}")
    draws = f"{format_quantity(trend.draws, 'draw')} of {describe_sample(trend)}"
    lines += ["", _describe_change(trend), f"Model: {trend.model}. {draws}."]
    lines += filter(None, [describe_smaller_samples(trend)])
    lines += list_summary_lines(trend.repairs)
    lines += [f"Warning: {warning}" for warning in trend.warnings]
    return "\n".join(map(sanitize_text, lines))


def describe_methods(trend: Trend) -> str:
    max_size = MAX_EVENT_POSTS_PER_EXAMPLE if trend.period == "window" else None
    sentences = (
        f"We followed polarization {_describe_periods(trend)} (UTC) with polar_tf "
        f"{trend.provenance.versions['polar_tf']}, as the accuracy with which a classifier tells "
        f"the groups “{trend.groups[0]}” and “{trend.groups[1]}” apart (Wang et al. 2017).",
        *describe_selection(trend),
        describe_repairs(trend.repairs),
        *describe_example_size(trend.chosen_options, max_size),
        _describe_sampling(trend),
        describe_classifier(trend),
        describe_validation(trend),
        "An account's score was its share of correct classifications over all samples of a "
        f"{trend.period}; accounts were weighted equally, as were the groups, so chance is 50%. We "
        f"tested for change with the least-squares slope, and by comparing each {trend.period} "
        "with the mean of all (Bonferroni-corrected). Errors were clustered by person across "
        f"{trend.period}s, and widened for the dependence between folds.",
        _describe_change(trend),
        event_text.describe_methods(trend.event, trend.draws) if trend.event else "",
        *_describe_checks(trend),
    )
    return " ".join(filter(None, sentences))


def _describe_periods(trend: Trend) -> str:
    if trend.period == "period":
        breaks = list(trend.provenance.options["breaks"])
        return f"in periods separated at {format_list(sorted(breaks))}"
    if trend.event and trend.period == "window":
        return f"in consecutive windows of {trend.event.window} around {trend.event.date}"
    return f"by {'ISO' if trend.period == 'week' else 'calendar'} {trend.period}"


def _describe_extent(trend: Trend) -> str:
    first, *_, last = (period for period in trend.periods if period.row)
    if trend.period == "period":
        return f"across {len(trend.rows)} periods"
    if trend.period == "week":
        return f"from the week of {first.start} to that of {last.start}"
    if trend.period == "window":
        return f"from {first.start} to {last.end}"
    return f"from {first.period} to {last.period}"


def _describe_checks(trend: Trend) -> Iterator[str]:
    if any(period.partisanship is not None for period in trend.periods):
        yield (
            "Leave-out partisanship (π; Gentzkow, Shapiro and Taddy 2019) was averaged over the "
            "same samples."
        )
    if any(period.partisanship_estimate for period in trend.periods):
        yield PARTISANSHIP_METHOD
    if any(period.confound_checks for period in trend.periods):
        yield f"Every {trend.period} was checked for confounds. {CONFOUND_METHOD}"


def _describe_change(trend: Trend) -> str:
    slope = trend.change.slope
    low, high = map(format_slope, slope.interval)
    return (
        f"The slope was {format_slope(slope.value)} percentage points a {trend.period} (95% "
        f"interval {low} to {high}; two-sided {format_p_value(slope.p_value)}). For any difference "
        f"between {trend.period}s, {format_p_value(trend.change.p_any)}."
    )


def _describe_sampling(trend: Trend) -> str:
    span, rows = trend.period, trend.rows
    panel = f", from a fixed panel that was active in every measured {span}" if trend.panel else ""
    extent, omitted = "" if span == "period" else f" {_describe_extent(trend)}", ""
    if missing_count := len(trend.periods) - len(rows):
        omitted = f", and left out {format_quantity(missing_count, span)} with too little data"
    return (
        f"Within a {span}, each run of {format_quantity(trend.posts_per_example, 'post')} by an "
        "account formed one example (a super-tweet), if it had at least "
        f"{trend.provenance.options['min_tokens']} tokens. Because accuracy rises with the amount "
        f"of data, we took {format_quantity(trend.draws, 'random sample')} in every {span}, each "
        f"with {describe_sample(trend)}{panel}. We measured {len(rows)} {span}s{extent}, sampling "
        f"from {format_quantity(trend.ledger.kept, 'post')}{omitted}."
    )
