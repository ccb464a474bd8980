"""The style of all figures, and the figures that several reports share.

Color never carries meaning alone: series also differ in lightness, marker and line style.
Matplotlib is imported only when a figure is rendered.
"""

import base64
import io
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from polar_tf.report.formatting import sanitize_text
from polar_tf.results.base import AccuracyRow

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

TEXT_COLOR, MUTED_COLOR, GRID_COLOR = "#1d2433", "#5b6474", "#dcdfe5"
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": MUTED_COLOR, "linestyle": ":", "linewidth": 1}
_WIDTH_INCHES = 6.0  # a page's text block
_MAX_LABEL_LENGTH = 40
_MAX_CATEGORY_TICKS = 8
_LEGEND_LINE_LENGTH, _LEGEND_HANDLE_LENGTH = 72, 9  # in characters
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a group may be called $x$
    "text.usetex": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 10,
    "text.color": TEXT_COLOR,
    "axes.labelcolor": MUTED_COLOR,
    "axes.edgecolor": MUTED_COLOR,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "xtick.color": MUTED_COLOR,
    "ytick.color": MUTED_COLOR,
    "ytick.labelcolor": TEXT_COLOR,
    "xtick.labelcolor": TEXT_COLOR,
    "grid.color": GRID_COLOR,
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays editable
    "svg.hashsalt": "polar_tf",
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Figure:
    """A figure that is rendered on first use.

    Attributes:
        name: Its name for `result.plot`, and its file stem.
        caption: Sentences that a journal could print. Also its alternative text.
        draw: Draws on an Axes, which may be a panel of the user's figure. It adds a legend with
            `add_legend`, and a color bar with `axes.figure.colorbar(..., ax=axes)`.
        height: In inches.
    """

    name: str
    caption: str
    draw: Callable[[Axes], None]
    height: float

    def plot(self, axes: Axes | None = None) -> Axes:
        """Draws on `axes`, or on a new pyplot figure, and returns the Axes."""
        import matplotlib

        with matplotlib.rc_context(_STYLE):
            if axes is None:
                from matplotlib import pyplot

                axes = pyplot.figure(figsize=self._size, layout="constrained").subplots()
            self._draw_with_fonts(axes)
        return axes

    @cached_property
    def contents(self) -> dict[str, bytes]:
        """The figure's files, by extension."""
        import matplotlib.figure

        from polar_tf.report.fonts import CJK_FAMILY

        svg, pdf = io.BytesIO(), io.BytesIO()
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            canvas = matplotlib.figure.Figure(self._size, layout="constrained")
            if families := self._draw_with_fonts(canvas.subplots()):
                matplotlib.rcParams["svg.fonttype"] = "path"  # the viewer may lack these fonts
            if CJK_FAMILY in families:
                matplotlib.rcParams["pdf.fonttype"] = 3  # Type 42 is invalid for its CFF outlines
            # While a figure has a layout engine, each `savefig` draws it twice.
            if engine := canvas.get_layout_engine():
                engine.execute(canvas)
            canvas.set_layout_engine(None)
            # Without dates, the same result gives the same bytes.
            canvas.savefig(svg, format="svg", metadata={"Date": None})
            canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return {"svg": svg.getvalue(), "pdf": pdf.getvalue()}

    @property
    def _size(self) -> tuple[float, float]:
        return _WIDTH_INCHES, self.height

    def _draw_with_fonts(self, axes: Axes) -> set[str]:
        """Draws the figure, and returns the families of the fallback fonts that it needs."""
        from matplotlib.text import Text

        from polar_tf.report.fonts import add_fallback_fonts

        self.draw(axes)
        texts = axes.findobj(Text)
        for text in texts:
            text.set_parse_math(False)  # the user's Axes has created some with it on
        return add_fallback_fonts(texts)

    @property
    def data_url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.contents["svg"]).decode()


def format_label(text: str) -> str:
    """Sanitizes and truncates user text for a figure."""
    text = sanitize_text(text)
    return text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"


def add_legend(axes: Axes, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Adds a legend above `axes`, with as many columns as fit its width."""
    labels = list(map(format_label, labels))
    column_count = _LEGEND_LINE_LENGTH // (max(map(len, labels)) + _LEGEND_HANDLE_LENGTH)
    axes.legend(
        handles,
        labels,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=max(column_count, 1),
        borderaxespad=0.2,
    )


def set_percent_ticks(axis: Axis, max_intervals: int, steps: Sequence[int] = (1, 2, 5, 10)) -> None:
    """Labels an axis of shares in percent, with grid lines."""
    axis.get_major_locator().set_params(nbins=max_intervals, steps=steps)  # type: ignore[call-arg]
    axis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    axis.grid(True)


def set_category_ticks(axes: Axes, names: Sequence[str], title: str) -> None:
    """Labels the x positions 0, 1, … with evenly spaced `names`."""
    stride = math.ceil(len(names) / _MAX_CATEGORY_TICKS)
    axes.set_xticks(range(0, len(names), stride), map(format_label, names[::stride]))
    axes.set(xlim=(-0.5, len(names) - 0.5), xlabel=title)


def get_accuracy_limits(rows: Sequence[AccuracyRow]) -> tuple[float, float]:
    """Returns axis limits that include 40%, every interval and 100%."""
    minimum = min(row.interval[0] if row.interval else row.accuracy for row in rows)
    return min(0.4, math.floor(10 * minimum) / 10), 1.0


def build_forest_plot(name: str, caption: str, rows: Sequence[AccuracyRow]) -> Figure:
    """Builds a figure with one horizontal interval per row."""

    def draw(axes: Axes) -> None:
        for position, row in enumerate(rows):
            _draw_estimate(axes, row, position, is_vertical=False)
        axes.axvline(0.5, **REFERENCE_LINE_STYLE)
        axes.set_yticks(range(len(rows)), [format_label(row.name) for row in rows])
        axes.set(xlim=get_accuracy_limits(rows), ylim=(len(rows) - 0.4, -0.6))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        _label_accuracy_axis(axes.xaxis)

    return Figure(name, caption, draw, height=0.8 + 0.28 * len(rows))


def build_line_plot(
    name: str, caption: str, points: Sequence[AccuracyRow | str], x_label: str
) -> Figure:
    """Builds a figure of accuracies joined by a line. A string names a missing point."""

    def draw(axes: Axes) -> None:
        rows = {index: point for index, point in enumerate(points) if not isinstance(point, str)}
        values = [math.nan if isinstance(point, str) else point.accuracy for point in points]
        axes.plot(values, color=MUTED_COLOR, linewidth=1)
        for position, row in rows.items():
            _draw_estimate(axes, row, position, is_vertical=True)
        axes.axhline(0.5, **REFERENCE_LINE_STYLE)
        set_category_ticks(axes, [p if isinstance(p, str) else p.name for p in points], x_label)
        axes.set(ylim=get_accuracy_limits(list(rows.values())))
        _label_accuracy_axis(axes.yaxis)

    return Figure(name, caption, draw, height=2.9)


def _draw_estimate(axes: Axes, row: AccuracyRow, position: int, *, is_vertical: bool) -> None:
    """Draws a filled marker on its interval, or an open marker if there is no interval."""
    order = 1 if is_vertical else -1
    style: dict[str, Any] = {"color": TEXT_COLOR, "clip_on": False}
    if row.interval:
        endpoints = ([position, position], list(row.interval))[::order]
        axes.plot(*endpoints, linewidth=1.6, solid_capstyle="butt", **style)
    fill_color = TEXT_COLOR if row.interval else "white"
    axes.plot(*(position, row.accuracy)[::order], "o", ms=5, mfc=fill_color, **style)


def _label_accuracy_axis(axis: Axis) -> None:
    set_percent_ticks(axis, 7, steps=(1, 2, 10))
    axis.set_label_text("Accuracy (50% is chance)")
