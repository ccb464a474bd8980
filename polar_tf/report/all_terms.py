"""The table of all tested terms, and the plot of their frequency against their lean."""

import itertools
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from polar_tf.report import figures
from polar_tf.report.formatting import sanitize_text
from polar_tf.report.styles import GroupStyles
from polar_tf.results.base import TermTable
from polar_tf.statistics.terms import FALSE_DISCOVERY_RATE, rank_significant_terms

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.transforms import Bbox

MAX_LABELED_TERMS = 100  # of each group. Those that find no room stay unlabeled.
_FONT_SIZE = 8
# Points that share a cell of this grid are drawn once, which bounds the size of the files.
_GRID_SHAPE = (110, 75)
_LABEL_OFFSET, _LABEL_MARGIN, _DOT_RADIUS = 3.0, 1.5, 2.0  # in points
_ALIGNMENTS = {1: ("left", "bottom"), 0: ("center", "center"), -1: ("right", "top")}


def build_all_terms_frame(table: TermTable, styles: GroupStyles) -> pl.DataFrame:
    """Returns `table` with the group that uses each term more, and with the groups' labels."""
    first, second = map(sanitize_text, styles.labels)
    z = pl.col("z")
    return table.to_frame().select(
        "term",
        pl.when(z < 0).then(pl.lit(first)).when(z > 0).then(pl.lit(second)).alias("used_more_by"),
        "log_odds",
        "conf_low",
        "conf_high",
        "z",
        "q_value",
        *(
            pl.col(f"{name}_{label}").alias(f"{name}_{group}")
            for name in ("per_million", "people")
            for label, group in enumerate((first, second))
        ),
    )


def build_term_lean_figure(table: TermTable, styles: GroupStyles) -> figures.Figure:
    """Builds the plot of Monroe, Colaresi and Quinn (2008): log-odds against frequency."""

    def draw(axes: Axes) -> None:
        frame = table.to_frame()
        frequencies = (frame["per_million_0"] + frame["per_million_1"]).to_numpy() / 2
        points = np.column_stack([frequencies, frame["log_odds"]])
        z, q_values = frame["z"].to_numpy(), frame["q_value"].to_numpy()
        ranks = [rank_significant_terms(z, q_values, label) for label in (0, 1)]
        cells = _assign_cells(np.column_stack([np.log(frequencies), frame["log_odds"]]))
        # In descending |z|, so each cell shows its most distinctive term.
        is_shown = np.zeros(len(cells), bool)
        is_shown[np.unique(cells, return_index=True)[1]] = True
        series = [
            (np.flatnonzero(q_values >= FALSE_DISCOVERY_RATE), figures.MUTED_COLOR),
            *zip(ranks, map(styles.get_color, styles.groups), strict=True),
        ]
        for indices, color in series:
            shown = points[indices[is_shown[indices]]]
            axes.plot(*shown.T, "o", color=_blend_with_white(color), ms=3.5, mew=0)
        axes.axhline(0, **figures.REFERENCE_LINE_STYLE)
        limit = 1.18 * np.abs(points[:, 1]).max() + 0.05
        axes.set(xscale="log", ylim=(-limit, limit), ylabel="Log-odds")
        axes.set(xlabel="Uses per million terms")
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
        axes.xaxis.set_minor_formatter("")
        _label_terms(axes, frame["term"], points, ranks, styles)

    first, second = styles.labels
    caption = (
        f"Frequency and lean of the {len(table):,} tested terms. Terms above zero are used more by "
        f"{second}, and terms below zero by {first}; any that only one group uses form a row at "
        "the edge. A term is colored only if it differs at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%}, and the most distinctive of those are labeled where they fit."
    )
    return figures.Figure("term_lean", caption, draw, height=5.4)


def _assign_cells(points: np.ndarray) -> np.ndarray:
    """Returns the index of the grid cell of each of `points`, [points, 2]."""
    scaled = (points - points.min(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-9)
    return np.ravel_multi_index((scaled * _GRID_SHAPE).astype(int).T, _GRID_SHAPE, mode="clip")


def _blend_with_white(color: str) -> np.ndarray:
    """Returns a tint on which black text is legible. Opaque, so that density is not implied."""
    from matplotlib.colors import to_rgb

    return 0.72 + 0.28 * np.array(to_rgb(color))


def _label_terms(
    axes: Axes, texts: pl.Series, points: np.ndarray, ranks: list[np.ndarray], styles: GroupStyles
) -> None:
    """Labels the groups' halves, then their terms in turn by rank, wherever a label fits."""
    from matplotlib.transforms import Bbox

    from polar_tf.report.fonts import add_fallback_fonts

    headings = [
        axes.text(
            0.99,
            0.01 + 0.98 * label,
            f"Used more by {figures.format_label(name)}",
            transform=axes.transAxes,
            ha="right",
            va=("bottom", "top")[label],
            weight="bold",
            in_layout=False,
        )
        for label, name in enumerate(styles.labels)
    ]
    add_fallback_fonts(headings)
    figure = axes.get_figure(root=True)
    assert figure
    axes.autoscale_view()
    if layout_engine := figure.get_layout_engine():
        layout_engine.execute(figure)  # the labels need the final size of the Axes
    scale = figure.dpi / 72
    occupied = [heading.get_window_extent() for heading in headings]
    candidates = itertools.zip_longest(*(x[:MAX_LABELED_TERMS].tolist() for x in ranks))
    for label, index in itertools.chain.from_iterable(map(enumerate, candidates)):
        if index is None:
            continue
        center = axes.transData.transform(points[index])
        dot = Bbox([center - _DOT_RADIUS * scale, center + _DOT_RADIUS * scale])
        if dot.count_overlaps(occupied):
            continue
        text = figures.format_label(texts[index])
        annotation = axes.annotate(
            text,
            points[index],
            (0, 0),
            textcoords="offset points",
            size=_FONT_SIZE,
            in_layout=False,
        )
        add_fallback_fonts([annotation])  # before it is measured
        size = np.array(annotation.get_window_extent().size)
        if placement := _find_placement(center, size, 2 * label - 1, scale, axes.bbox, occupied):
            (x, y), box = placement
            annotation.set(ha=_ALIGNMENTS[x][0], va=_ALIGNMENTS[y][1])
            annotation.xyann = _LABEL_OFFSET * x, _LABEL_OFFSET * y
            group = styles.groups[label]
            axes.plot(*points[index], styles.get_marker(group), color=styles.get_color(group), ms=3)
            occupied += [box, dot]
        else:
            annotation.remove()


def _find_placement(
    center: np.ndarray, size: np.ndarray, side: int, scale: float, area: Bbox, occupied: list[Bbox]
) -> tuple[tuple[int, int], Bbox] | None:
    """Returns the direction and the box, in pixels, of the first free position beside `center`."""
    from matplotlib.transforms import Bbox

    for direction in ((1, 0), (0, side), (-1, 0), (0, -side)):
        middle = center + np.multiply(direction, _LABEL_OFFSET * scale + size / 2)
        box = Bbox([middle - size / 2, middle + size / 2]).padded(_LABEL_MARGIN * scale)
        if area.count_contains(box.corners()) == 4 and not box.count_overlaps(occupied):
            return direction, box
    return None
