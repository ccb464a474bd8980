"""The figures of a trend and of its event."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np

from polar_tf.report import figures
from polar_tf.report.figures import MUTED_COLOR, REFERENCE_LINE_STYLE, TEXT_COLOR, Figure
from polar_tf.report.formatting import format_quantity
from polar_tf.report.sample_text import describe_sample
from polar_tf.results.trend import Event, Period, Trend

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED_SPANS = ("year", "quarter", "month")  # other periods are labeled by the dates between them
_MAX_DATE_TICKS = 6


def build_trend_figures(trend: Trend) -> list[Figure]:
    measured_indices = [index for index, period in enumerate(trend.periods) if period.row]
    periods = trend.periods[measured_indices[0] : measured_indices[-1] + 1]
    built = [_build_accuracy_figure(trend, periods)]
    if any(period.partisanship is not None for period in periods):
        built.append(_build_partisanship_figure(trend, periods))
    return [*built, _build_event_figure(trend.event)] if trend.event else built


def _build_accuracy_figure(trend: Trend, periods: Sequence[Period]) -> Figure:
    caption = (
        f"Balanced accuracy from {format_quantity(trend.posts_per_example, 'post')}, with 95% "
        f"intervals. Every {trend.period} is measured on {describe_sample(trend)}."
        f"{_describe_event_line(trend, periods)}"
    )
    points = [period.row or period.period for period in periods]
    line_plot = figures.build_line_plot("trend", caption, points, "")

    def draw(axes: Axes) -> None:
        line_plot.draw(axes)
        _draw_time_axis(axes, trend, periods)

    return replace(line_plot, draw=draw)


def _build_partisanship_figure(trend: Trend, periods: Sequence[Period]) -> Figure:
    estimates = {i: x for i, p in enumerate(periods) if (x := p.partisanship_estimate)}

    def draw(axes: Axes) -> None:
        values = np.array([period.partisanship for period in periods], dtype=float)
        axes.plot(values, "o-", color=TEXT_COLOR, ms=5, linewidth=1)
        for position, estimate in estimates.items():
            axes.vlines(position, *estimate.interval, color=TEXT_COLOR, linewidth=1.6)
            axes.plot(position, estimate.random_value, "o", color=MUTED_COLOR, mfc="white", ms=4)
        axes.axhline(0.5, zorder=1, **REFERENCE_LINE_STYLE)
        # A minimum range, so that noise in the third decimal place does not fill the figure.
        axes.update_datalim([(0, 0.49), (0, 0.53)])
        axes.autoscale_view()
        _draw_time_axis(axes, trend, periods)
        axes.set(ylabel="π")
        axes.grid(axis="y")

    caption = f"Leave-out partisanship, π, by {trend.period}. It is 0.5 with no difference."
    if estimates:
        caption += " Bars are 95% intervals, and open circles are its value under random groups."
    return Figure("partisanship", caption + _describe_event_line(trend, periods), draw, height=2.4)


def _build_event_figure(event: Event) -> Figure:
    shifts = sorted([event, *event.placebos], key=lambda shift: shift.date)

    def draw(axes: Axes) -> None:
        for position, shift in enumerate(shifts):
            color, fill_color = (TEXT_COLOR,) * 2 if shift is event else (MUTED_COLOR, "white")
            axes.plot(np.multiply(shift.interval, 100), [position] * 2, color=color, linewidth=1.6)
            axes.plot(100 * shift.difference, position, "o", color=color, mfc=fill_color, ms=5)
        axes.axvline(0, **REFERENCE_LINE_STYLE)
        labels = [f"{'Event' if x is event else 'Placebo'}, {x.date}" for x in shifts]
        axes.set_yticks(range(len(shifts)), labels)
        axes.set(ylim=(len(shifts) - 0.4, -0.6), xlabel="After minus before (percentage points)")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")

    caption = (
        f"Change in balanced accuracy from the window of {event.window} before a date to that "
        "after it, on the same accounts, with 95% intervals."
    )
    return Figure("event", caption, draw, height=0.9 + 0.28 * len(shifts))


def _draw_time_axis(axes: Axes, trend: Trend, periods: Sequence[Period]) -> None:
    """Labels the x positions 0, 1, … as `periods`, and marks the event."""
    figures.set_category_ticks(axes, [period.period for period in periods], trend.period.title())
    if trend.period not in _NAMED_SPANS:
        edges = dict(enumerate([*(period.start for period in periods), periods[-1].end]))
        if trend.period == "period":  # only the user's breaks are exact
            breaks = {period.start for period in trend.periods[1:]}
            edges = {index: edge for index, edge in edges.items() if edge in breaks}
        indices = list(edges)[:: -(-len(edges) // _MAX_DATE_TICKS)]
        labels = [str(edges[index]).replace(" ", "\n") for index in indices]
        axes.set_xticks(np.subtract(indices, 0.5), labels)
        axes.set(xlabel="Date (UTC)")
    if trend.event and (position := _locate_event(trend.event, periods)) is not None:
        axes.axvline(position, color=TEXT_COLOR, linestyle="--", linewidth=1, clip_on=False)
        axes.annotate(
            f"Event, {trend.event.date}",
            (position, 1),
            (0, 3),
            xycoords=axes.get_xaxis_transform(),
            textcoords="offset points",
            horizontalalignment="center",
        )


def _describe_event_line(trend: Trend, periods: Sequence[Period]) -> str:
    is_drawn = trend.event and _locate_event(trend.event, periods) is not None
    return " The dashed line marks the event." if is_drawn else ""


def _locate_event(event: Event, periods: Sequence[Period]) -> float | None:
    """Returns the event's x position, where period i spans i ± 0.5, or None outside `periods`."""
    time = datetime.fromisoformat(event.date)
    for index, period in enumerate(periods):
        start, end = (datetime.fromisoformat(str(x)) for x in (period.start, period.end))
        if start <= time <= end:
            return index - 0.5 + (time - start) / (end - start)
    return None
