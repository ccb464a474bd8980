"""The figures of the pairs study: the heatmap, the map and the groups' mean distances."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from polar_tf.report import pairs_text
from polar_tf.report.figures import REFERENCE_LINE_STYLE, TEXT_COLOR, Figure, format_label
from polar_tf.report.formatting import format_quantity
from polar_tf.report.sample_text import describe_sample
from polar_tf.report.styles import GroupStyles
from polar_tf.results.pairs import Pairs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DISTANCE_LABEL = "Distance, d′"
_MAX_ANNOTATED_GROUPS = 12
_MAX_AXIS_CHARACTERS = 45
_MIN_DISTANCE_RANGE = 1.0  # so that noise around zero does not fill a figure
_LABEL_OFFSET_POINTS = 7
_LABEL_DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])


def build_heatmap(result: Pairs, styles: GroupStyles) -> Figure:
    order, count = result.order, len(result.order)
    matrix = np.full((count, count), np.nan)
    for pair in result.pairs:
        row, column = map(order.index, pair.groups)
        matrix[row, column] = matrix[column, row] = pair.distance
    high = max(np.nanmax(matrix), _MIN_DISTANCE_RANGE)
    # The closest pair keeps some color, so that it differs from the empty diagonal.
    low = max(min(np.nanmin(matrix) - 0.1 * high, high - _MIN_DISTANCE_RANGE), 0)
    labels = [format_label(styles.get_label(group)) for group in order]
    label_length = max(map(len, labels))
    is_rotated = count * label_length > _MAX_AXIS_CHARACTERS

    def draw(axes: Axes) -> None:
        mesh = axes.pcolormesh(
            matrix, cmap="Purples", vmin=low, vmax=high, edgecolors="white", linewidth=1
        )
        axes.figure.colorbar(mesh, ax=axes, label=_DISTANCE_LABEL, shrink=0.8)
        axes.set_xticks(np.arange(count) + 0.5, labels)
        if is_rotated:
            axes.tick_params(axis="x", labelrotation=45, labelrotation_mode="xtick")
        axes.set_yticks(np.arange(count) + 0.5, labels)
        axes.set(ylim=(count, 0))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        if count > _MAX_ANNOTATED_GROUPS:
            return
        for row, column in itertools.permutations(range(count), 2):
            distance = matrix.item(row, column)
            axes.text(
                column + 0.5,
                row + 0.5,
                pairs_text.format_bounded_distance(result, distance).replace(" ", ""),
                color="white" if distance > low + 0.6 * (high - low) else TEXT_COLOR,
                fontsize=min(10, 80 / count),
                ha="center",
                va="center",
            )

    caption = (
        "Distance between groups, d′ = 2 Φ⁻¹(accuracy), from "
        f"{format_quantity(result.posts_per_example, 'post')}. It is 0 at chance, 1.05 at 70% and "
        f"2.56 at 90%. Every pair is measured on {describe_sample(result)}. Similar groups are "
        "adjacent."
    )
    return Figure(
        "heatmap",
        caption,
        draw,
        height=min(2.2 + 0.3 * count, 6) + 0.04 * label_length * is_rotated,
    )


def build_map(result: Pairs, styles: GroupStyles) -> Figure:
    positions = np.array([group.position for group in result.group_distances])
    width, height = np.ptp(positions, axis=0).tolist()
    width = max(width, _MIN_DISTANCE_RANGE)

    def draw(axes: Axes) -> None:
        directions = _choose_label_directions(positions / width)
        for group, (x, y) in zip(result.group_distances, directions.tolist(), strict=True):
            color = styles.get_color(group.group)
            axes.plot(*group.position, styles.get_marker(group.group), color=color, ms=8)
            axes.annotate(
                format_label(styles.get_label(group.group)),
                group.position,
                (_LABEL_OFFSET_POINTS * x, _LABEL_OFFSET_POINTS * y),
                textcoords="offset points",
                ha=("right", "center", "left")[x + 1],
                va=("top", "center", "bottom")[y + 1],
            )
        axes.update_datalim([(-_MIN_DISTANCE_RANGE / 2, 0), (_MIN_DISTANCE_RANGE / 2, 0)])
        label_length = max(len(format_label(styles.get_label(x))) for x in result.order)
        padding = width * np.array([0.05 + 0.012 * label_length, 0.1])
        axes.update_datalim([positions.min(axis=0) - padding, positions.max(axis=0) + padding])
        axes.autoscale_view()
        axes.set_aspect("equal", adjustable="datalim")
        axes.set(xlabel="Dimension 1, in units of d′", ylabel="Dimension 2")

    caption = (
        "The groups in two dimensions, from metric multidimensional scaling of their distances. "
        f"The directions of the axes have no meaning. {pairs_text.describe_stress(result)}"
    )
    return Figure("map", caption, draw, height=float(np.clip(1 + 4.5 * height / width, 2.4, 4.6)))


def _choose_label_directions(positions: np.ndarray) -> np.ndarray:
    """Returns for each point, [points, 2], the side that is farthest from the points and labels.

    Args:
        positions: In units of the map's width.
    """
    label_size = np.array([0.16, 0.06])
    points = positions / label_size
    obstacles, directions = list(points), []
    for point in points:
        candidates = point + 0.7 * _LABEL_DIRECTIONS
        gaps = np.abs(candidates[:, None] - obstacles).max(axis=2)
        best = int(np.argmin(np.maximum(1 - gaps, 0).sum(axis=1).round(6)))
        obstacles.append(candidates[best])
        directions.append(_LABEL_DIRECTIONS[best])
    return np.array(directions)


def build_group_distances_figure(result: Pairs, styles: GroupStyles) -> Figure:
    groups = result.ranked_groups

    def draw(axes: Axes) -> None:
        for position, group in enumerate(groups):
            color = styles.get_color(group.group)
            axes.plot(group.interval, [position] * 2, color=color, linewidth=1.6)
            axes.plot(group.distance, position, styles.get_marker(group.group), color=color, ms=6)
        labels = [format_label(styles.get_label(x.group)) + " *" * x.is_outlier for x in groups]
        axes.set_yticks(range(len(groups)), labels)
        axes.axvline(0, **REFERENCE_LINE_STYLE)
        axes.set(ylim=(len(groups) - 0.4, -0.6), xlabel="Mean distance from the other groups, d′")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")

    caption = "Each group's mean distance from the others, with 95% intervals."
    if any(group.is_capped for group in groups):
        caption += f" Distances are capped at {pairs_text.format_distance(result.max_distance)}."
    if any(group.is_outlier for group in groups):
        caption += (
            " An asterisk marks a mean that exceeds the mean distance among the other groups "
            "(p < 0.05, Bonferroni-corrected)."
        )
    return Figure("group_distances", caption, draw, height=0.8 + 0.28 * len(groups))
