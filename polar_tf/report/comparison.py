"""The summary and the notebook page of a comparison of two runs."""

from collections.abc import Iterator
from typing import Any

from polar_tf.report import figures, headline
from polar_tf.report.estimates import Estimate, list_row_estimates
from polar_tf.report.formatting import (
    format_difference,
    format_estimate,
    format_list,
    format_p_value,
    format_quantity,
    format_signed_points,
    sanitize_text,
)
from polar_tf.report.page import Page
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Column, Table, build_accuracy_table
from polar_tf.results.base import SIGNIFICANCE_LEVEL, Appearance
from polar_tf.results.comparison import RunComparison
from polar_tf.results.measurement import Measurement

_RUN_NAMES = ("First", "Second")


def build_comparison_page(result: RunComparison) -> Page:
    runs = result.first, result.second
    rows = [run.to_row(name) for name, run in zip(_RUN_NAMES, runs, strict=True)]
    keys = {"Run": _RUN_NAMES, "Design": list(map(_describe_run, runs))}
    columns = [Column("Option"), *map(Column, _RUN_NAMES)]
    tables = [
        build_accuracy_table("accuracy", "Balanced accuracy of each run", keys, rows),
        Table("options", "Options that differ between the runs", columns, _list_options(result)),
    ]
    caption = "Balanced accuracy of each run, with 95% intervals."
    estimates = [*list_row_estimates("accuracy", rows), *_list_differences(result)]
    return Page(
        "comparison.html",
        {"finding": _describe_finding(result), "notes": list(_describe_design(result))},
        tables,
        [figures.build_forest_plot("accuracy", caption, rows)],
        estimates,
        GroupStyles((), Appearance()),
    )


def summarize_comparison(result: RunComparison) -> str:
    """Returns the summary as plain text."""
    runs = [
        f"  {name:<8}{format_estimate(run.accuracy, run.interval)}; {_describe_run(run)}"
        for name, run in zip(_RUN_NAMES, (result.first, result.second), strict=True)
    ]
    options = [f"  {name}: {first} → {second}" for name, first, second in _list_options(result)]
    heading = "Options that differ:" if options else "No published option differs."
    lines = [_describe_finding(result), "", *runs, "", *_describe_design(result), "", heading]
    return "\n".join(map(sanitize_text, lines + options))


def _list_differences(result: RunComparison) -> Iterator[Estimate]:
    test = result.difference, result.interval, result.p_value
    yield Estimate("difference", "all accounts", *test, result.account_count)
    if result.shared_difference:
        yield Estimate.from_difference(
            "difference", "shared accounts", result.shared_difference, result.shared_account_count
        )


def _list_options(result: RunComparison) -> list[tuple[str, str, str]]:
    def format_value(value: Any) -> str:
        text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
        return "not set" if value is None or not text else text

    return [(name, format_value(x), format_value(y)) for name, (x, y) in result.options.items()]


def _describe_run(run: Measurement) -> str:
    accounts = format_quantity(sum(run.accounts.values()), "account")
    return f"{run.model} on {headline.describe_input(run)}; {accounts} of {format_list(run.groups)}"


def _describe_finding(result: RunComparison) -> str:
    verdict = "The accuracies do not differ significantly"
    if result.p_value < SIGNIFICANCE_LEVEL:
        verdict = f"The {'first' if result.difference > 0 else 'second'} run is more accurate"
    low, high = map(format_signed_points, result.interval)
    return (
        f"{verdict}: the first minus the second is {format_signed_points(result.difference)} "
        f"points (95% interval {low} to {high}; two-sided {format_p_value(result.p_value)})."
    )


def _describe_design(result: RunComparison) -> Iterator[str]:
    """Yields how the runs were paired, and what else could explain their difference."""
    first, second = result.first, result.second
    shared = format_quantity(result.shared_account_count, "account")
    if result.shared_account_count == result.account_count:
        yield f"Both runs tested the same {shared}, so the difference is paired by account."
    elif result.shared_account_count:
        yield (
            f"The runs share {shared} of {result.account_count:,}. The difference is paired on "
            "those, and also reflects which other accounts each run tested."
        )
    else:
        yield "The runs share no account id, so they were compared as independent samples."
    if paired := result.shared_difference:
        yield (
            "On the shared accounts alone, the difference is "
            f"{format_difference(paired.value, *paired.interval)} points, "
            f"{format_p_value(paired.p_value)}."
        )
    if count := result.regrouped_account_count:
        yield f"The runs put {count:,} of the shared accounts on different sides."
    if set(first.groups) != set(second.groups):
        yield "The groups' names differ. To compare pairs of groups on equal samples, use pairs."
    if headline.describe_input(first) != headline.describe_input(second):
        yield (
            "The runs read different amounts of evidence for a prediction, which changes the "
            "accuracy even if the groups are equally polarized."
        )
    if result.inputs:
        yield (
            f"The {format_list(result.inputs).replace('_', ' ')} differ, as read or after the "
            "filters. Accuracy rises with the amount of training data, so this alone does not "
            "show a difference in polarization."
        )
    if versions := [f"{name} {x} and {y}" for name, (x, y) in result.versions.items()]:
        yield f"The software versions differ: {'; '.join(versions)}."
