"""The wording of the pairs study: its finding, warnings, summary and methods paragraph."""

from collections.abc import Iterator, Sequence

from polar_tf.corpus.groups import format_group_names
from polar_tf.report.formatting import (
    format_estimate,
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
from polar_tf.report.partisanship import PARTISANSHIP_METHOD
from polar_tf.report.repairs import describe_repairs, list_summary_lines
from polar_tf.report.sample_checks import (
    CONFOUND_METHOD,
    describe_confound_warnings,
    describe_sample_warnings,
)
from polar_tf.report.sample_text import describe_sample, describe_selection, describe_validation
from polar_tf.results.base import SIGNIFICANCE_LEVEL
from polar_tf.results.pairs import Pair, Pairs

_SATURATED_ACCURACY = 0.98
_MAX_STRESS = 0.2
_MAX_REASONS = 3  # the table `data` has all


def format_distance(distance: float) -> str:
    return f"{distance:z.2f}".replace("-", "−")


def format_bounded_distance(result: Pairs, distance: float) -> str:
    """Formats a distance, with ≥ if it is the greatest that a sample can resolve."""
    return "≥ " * (distance >= result.max_distance - 1e-9) + format_distance(distance)


def format_distance_interval(result: Pairs, interval: Sequence[float]) -> str:
    return f"{format_distance(interval[0])} to {format_bounded_distance(result, interval[1])}"


def format_mean_interval(low: float, high: float, is_capped: bool) -> str:
    return f"{format_distance(low)} to {'≥ ' * is_capped}{format_distance(high)}"


def format_pair(pair: Pair) -> str:
    return " and ".join(pair.groups)


def get_pairs_by_name(result: Pairs) -> dict[str, Pair]:
    return {" vs ".join(pair.groups): pair for pair in result.pairs}


def count_distinguishable_pairs(result: Pairs) -> int:
    """Counts the pairs that exceed chance after a Bonferroni correction."""
    return sum(pair.p_value * len(result.pairs) < SIGNIFICANCE_LEVEL for pair in result.pairs)


def describe_finding(result: Pairs) -> str:
    farthest, closest = result.ranked_pairs[0], result.ranked_pairs[-1]
    if not count_distinguishable_pairs(result):
        if farthest is closest:
            return f"{format_pair(farthest)} could not clearly be told apart."
        return f"No two of the {len(result.order)} groups could clearly be told apart."
    if len(result.pairs) == 1:
        accuracy = format_percent(farthest.accuracy)
        return f"{format_pair(farthest)} were told apart with {accuracy} accuracy."
    return (
        f"Among {len(result.order)} groups, accuracy ranges from "
        f"{format_percent(closest.accuracy)} for {format_pair(closest)} to "
        f"{format_percent(farthest.accuracy)} for {format_pair(farthest)}. "
        f"{_describe_outliers(result)}"
    )


def _describe_outliers(result: Pairs) -> str:
    outliers = [x.group for x in result.ranked_groups if x.is_outlier]
    if not outliers:
        return "No group is clearly an outlier."
    return f"{format_list(outliers)} {'are outliers' if outliers[1:] else 'is an outlier'}."


def list_warnings(result: Pairs) -> list[str]:
    pairs = get_pairs_by_name(result)
    return [
        *result.warnings,
        *_describe_limits(result),
        *describe_confound_warnings(result, pairs),
        *describe_sample_warnings(pairs),
    ]


def _describe_limits(result: Pairs) -> Iterator[str]:
    if missing := result.missing_groups:
        reasons = " ".join(x.reason for x in missing[:_MAX_REASONS])
        yield (
            f"Too small to measure, and left out: {format_quantity(len(missing), 'group')}. "
            f"{reasons} To include a small group, merge it with --groups or lower "
            "--accounts_per_group or --examples_per_account for all."
        )
    if saturated := [x for x in result.pairs if x.accuracy >= _SATURATED_ACCURACY]:
        flag = "--posts_per_example" if result.posts_per_example > 1 else "--examples_per_account"
        yield (
            f"{len(saturated)} of {format_quantity(len(result.pairs), 'pair')} reached "
            f"{_SATURATED_ACCURACY:.0%} accuracy, where a few errors decide a distance and the "
            f"order means little. Lower {flag} for a harder task."
        )


def describe_stress(result: Pairs) -> str:
    caveat = ", so two dimensions show the distances poorly" * (result.stress > _MAX_STRESS)
    return f"Kruskal's stress is {result.stress:.2f}{caveat}."


def summarize_pairs(result: Pairs) -> str:
    """Returns the summary as plain text."""
    lines = [describe_finding(result), "", "Accuracy (95% interval) and distance d′:"]
    width = max(len(format_pair(pair)) for pair in result.pairs)
    lines += [
        f"  {format_pair(x):{width}}  {format_percent(x.accuracy):>6} "
        f"({format_interval(x.interval)})  {format_bounded_distance(result, x.distance)}"
        for x in result.ranked_pairs
    ]
    lines += ["", "Mean distance from the other groups (95% interval):"]
    width = max(map(len, result.order))
    lines += [
        f"  {x.group:{width}}  {format_bounded_distance(result, x.distance)} "
        f"({format_mean_interval(*x.interval, x.is_capped)}){'  outlier' * x.is_outlier}"
        for x in result.ranked_groups
    ]
    lines += [
        "",
        f"Model: {result.model}. {format_quantity(result.draws, 'draw')} of "
        f"{describe_sample(result)}, at {format_quantity(result.posts_per_example, 'post')} a "
        "super-tweet.",
        *list_summary_lines(result.repairs),
        *(f"Warning: {warning}" for warning in list_warnings(result)),
    ]
    return "\n".join(map(sanitize_text, lines))


def describe_methods(result: Pairs) -> str:
    groups = format_list([f"“{x.group}”" for x in result.group_distances])
    sentences = (
        f"We measured the distance between every two of the groups {groups} with polar_tf "
        f"{result.provenance.versions['polar_tf']}, from the accuracy with which a classifier "
        "tells them apart (Wang et al. 2017).",
        *describe_selection(result),
        describe_repairs(result.repairs),
        *_describe_sampling(result),
        describe_classifier(result),
        describe_validation(result),
        "An account's score was its share of correct classifications over all samples; accounts "
        "were weighted equally, as were the two groups, so chance is 50%. The distance was "
        f"d′ = 2 Φ⁻¹(accuracy), capped at {format_distance(result.max_distance)}, which is half an "
        "error in one sample. Intervals were Wilson intervals on the variance between people, "
        "widened for the noise of the training sample.",
        *_describe_groups(result),
        *_describe_checks(result),
    )
    return " ".join(filter(None, sentences))


def _describe_sampling(result: Pairs) -> Iterator[str]:
    yield (
        f"Each run of {format_quantity(result.posts_per_example, 'post')} by an account formed one "
        f"example (a super-tweet), if it had at least {result.provenance.options['min_tokens']} "
        "tokens."
    )
    if "posts_per_example" in result.chosen_options:
        yield (
            "That number of posts was chosen from the posts' counts and median length before any "
            "model was fitted, and kept small so that accuracy would not saturate."
        )
    yield from describe_example_size(set(result.chosen_options) - {"posts_per_example"})
    yield (
        "Because accuracy rises with the amount of data, we took "
        f"{format_quantity(result.draws, 'random sample')} from "
        f"{format_quantity(result.ledger.kept, 'post')}, each with {describe_sample(result)}."
    )
    if missing := [f"“{x.group}”" for x in result.missing_groups]:
        yield f"{format_group_names(missing)} had too little data for such a sample."


def _describe_groups(result: Pairs) -> Iterator[str]:
    farthest, closest = result.ranked_pairs[0], result.ranked_pairs[-1]
    if farthest is closest:
        yield f"Accuracy was {format_estimate(farthest.accuracy, farthest.interval)}."
        return
    yield (
        "For each group's mean distance from the others, we combined these intervals with their "
        "correlation by person (the method of variance estimates recovery). A group was an outlier "
        "if that mean exceeded the mean distance among the other groups (one-sided, "
        "Bonferroni-corrected for "
        f"{len(result.order)} groups). The map is from metric multidimensional scaling (stress "
        f"{result.stress:.2f}). Accuracy ranged from "
        f"{format_estimate(closest.accuracy, closest.interval)} for {format_pair(closest)} to "
        f"{format_estimate(farthest.accuracy, farthest.interval)} for {format_pair(farthest)}."
    )
    outliers = [
        f"“{x.group}” was an outlier, with a mean distance of "
        f"{format_bounded_distance(result, x.distance)} (95% interval "
        f"{format_mean_interval(*x.interval, x.is_capped)}; {format_p_value(x.p_value)})."
        for x in result.ranked_groups
        if x.is_outlier and x.p_value is not None
    ]
    yield from outliers or ["No group was a significant outlier."]


def _describe_checks(result: Pairs) -> Iterator[str]:
    if any(pair.partisanship_estimate for pair in result.pairs):
        yield (
            "Leave-out partisanship, π (Gentzkow, Shapiro and Taddy 2019), was averaged over the "
            f"same samples. {PARTISANSHIP_METHOD}"
        )
    if any(pair.confound_checks for pair in result.pairs):
        yield f"Every pair was checked for confounds. {CONFOUND_METHOD}"
    if result.withheld_term_count is not None:
        yield (
            "Distinctive terms compare a group with all other accounts together, at a false "
            "discovery rate of 5% in each group."
        )
