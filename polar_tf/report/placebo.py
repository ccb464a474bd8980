"""The wording, table and figure of the placebo test."""

from typing import TYPE_CHECKING

from polar_tf.report import figures
from polar_tf.report.formatting import (
    format_count,
    format_interval,
    format_p_value,
    format_percent,
    format_probability,
    format_quantity,
)
from polar_tf.report.tables import Column, Table
from polar_tf.results.measurement import Placebo

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def describe_placebo(placebo: Placebo) -> str:
    count = len(placebo.accuracies)
    reached_count = round(placebo.p_value * (count + 1)) - 1
    limit = "" if reached_count else ", the smallest that this number of refits allows"
    return (
        f"In {format_quantity(count, 'refit')} with the groups permuted among people, the mean "
        f"accuracy was {format_percent(placebo.mean)} and the highest "
        f"{format_percent(max(placebo.accuracies))}. The measured accuracy was reached in "
        f"{format_count(reached_count) if reached_count else 'none'} of them (permutation "
        f"{format_p_value(placebo.p_value)}{limit})."
    )


def describe_placebo_method(placebo: Placebo) -> str:
    return (
        "As a placebo test, we permuted the groups among the people of each fold (or within each "
        f"matched pair) and refitted the model, {format_quantity(len(placebo.accuracies), 'time')}"
        f"; the mean accuracy was {format_percent(placebo.mean)} (one-sided permutation "
        f"{format_p_value(placebo.p_value)})."
    )


def build_placebo_tables(placebo: Placebo, accuracy: float) -> list[Table]:
    """Builds the summary, and the table of every permutation."""
    columns = (
        Column("Measured", format_percent),
        Column("Permutations", format_count),
        Column("Placebo mean", format_percent),
        Column("Central 95%", format_interval, ("Low", "High")),
        Column("Permutation p", format_probability),
    )
    row = accuracy, len(placebo.accuracies), placebo.mean, placebo.central_range, placebo.p_value
    title = "Accuracy with the groups permuted among people"
    return [
        Table("placebo", title, columns, [row]),
        Table(
            "placebo_accuracies",
            f"{title}, in each permutation",
            (Column("Permutation", format_count), Column("Accuracy", format_percent)),
            list(enumerate(placebo.accuracies, 1)),
        ),
    ]


def build_placebo_figure(placebo: Placebo, accuracy: float) -> figures.Figure:
    def draw(axes: Axes) -> None:
        low, high = min(*placebo.accuracies, 0.49), max(*placebo.accuracies, 0.51)
        bin_count = min(max(round(len(placebo.accuracies) ** 0.5), 5), 30)
        *_, bars = axes.hist(
            placebo.accuracies, bin_count, range=(low, high), color=figures.MUTED_COLOR
        )
        line = axes.axvline(accuracy, color=figures.TEXT_COLOR, linewidth=2)
        axes.axvline(0.5, **figures.REFERENCE_LINE_STYLE)
        labels = "Permuted groups", f"Real groups: {format_percent(accuracy)}"
        figures.add_legend(axes, [bars, line], labels)
        axes.set(xlim=(min(low, accuracy) - 0.02, max(high, accuracy) + 0.02))
        axes.set(xlabel="Accuracy (50% is chance)", ylabel="Permutations")
        axes.locator_params("y", nbins=5, integer=True)
        figures.set_percent_ticks(axes.xaxis, 7)

    caption = (
        f"Balanced accuracy in {format_quantity(len(placebo.accuracies), 'refit')} with the groups "
        "permuted among people, and with the real groups."
    )
    return figures.Figure("placebo", caption, draw, height=2.6)
