"""The tables and figures of distinctive terms and of post lengths."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from polar_tf.report import formatting
from polar_tf.report.figures import (
    MUTED_COLOR,
    Figure,
    add_legend,
    format_label,
    set_percent_ticks,
)
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Column, Table
from polar_tf.results.base import Term
from polar_tf.results.measurement import PostLengths
from polar_tf.results.samples import SampleEstimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_TERMS_DRAWN = 12
_OVERVIEW_TERM_COUNT = 5
_MAX_LENGTH_QUANTILE = 0.995  # a few very long posts would compress the rest of the axis


def get_top_terms(terms: Sequence[Term], group: str, count: int = _MAX_TERMS_DRAWN) -> list[Term]:
    return [term for term in terms if term.group == group][:count]


def build_terms_table(terms: Sequence[Term], styles: GroupStyles) -> Table:
    columns = [
        Column("Term"),
        Column("Used more by"),
        Column("Log-odds", "{:.2f}".format),
        Column("95% interval", _format_bounds, ("Low", "High")),
        Column("z", "{:.2f}".format),
        Column("q", formatting.format_probability),
        *(Column(f"Per million terms, {label}", "{:,.0f}".format) for label in styles.labels),
        *(Column(f"Users, {label}", formatting.format_count) for label in styles.labels),
    ]
    rows = []
    for term in terms:
        # The log-odds are of the group that uses the term more.
        interval = term.interval and sorted(math.copysign(1, term.z) * x for x in term.interval)
        test = abs(term.log_odds), interval, abs(term.z), term.q_value
        label = styles.get_label(term.group)
        rows.append((term.text, label, *test, *(1e6 * s for s in term.share), *term.accounts))
    return Table("terms", "Distinctive terms", columns, rows)


def build_stratum_terms_tables(
    estimates: Mapping[str, SampleEstimate], kind: str, styles: GroupStyles
) -> list[Table]:
    """Returns the tables `leading_terms` and `terms`, or nothing if no stratum has a term.

    Args:
        estimates: By the name of the stratum.
        kind: What a stratum is, such as "topic".
    """
    named_terms = [(name, term) for name, x in estimates.items() for term in x.terms]
    if not named_terms:
        return []

    def join_terms(estimate: SampleEstimate, group: str) -> str:
        terms = get_top_terms(estimate.terms, group, _OVERVIEW_TERM_COUNT)
        return ", ".join(term.text for term in terms) or "(none)"

    columns = [Column(kind.title()), *(Column(f"Used more by {x}") for x in styles.labels)]
    overview_rows = [
        (name, *(join_terms(estimate, group) for group in styles.groups))
        for name, estimate in estimates.items()
        if not estimate.missing
    ]
    table = build_terms_table([term for _, term in named_terms], styles)
    rows = [(name, *row) for (name, _), row in zip(named_terms, table.rows, strict=True)]
    return [
        Table("leading_terms", f"Most distinctive terms by {kind}", columns, overview_rows),
        replace(table, columns=[columns[0], *table.columns], rows=rows),
    ]


def _format_bounds(interval: Sequence[float]) -> str:
    return "{:.2f} to {:.2f}".format(*interval)


def build_terms_figure(terms: Sequence[Term], styles: GroupStyles) -> Figure:
    terms_by_group = {group: get_top_terms(terms, group) for group in styles.groups}
    row_count = max(map(len, terms_by_group.values()))

    def draw(axes: Axes) -> None:
        bars = []
        sides = zip(styles.groups, (-1, 1), (axes, axes.secondary_yaxis("right")), strict=True)
        for group, sign, side in sides:
            top_terms = terms_by_group[group]
            positions, widths = range(len(top_terms)), [sign * abs(term.z) for term in top_terms]
            bars.append(axes.barh(positions, widths, 0.6, color=styles.get_color(group)))
            side.set_yticks(positions, [format_label(term.text) for term in top_terms])
            side.tick_params(axis="y", length=0)
            side.spines[["left", "right"]].set_visible(False)
        limit = 1.05 * max(abs(term.z) for term in terms)
        axes.set(xlim=(-limit, limit), ylim=(row_count - 0.4, -0.6), xlabel="|z|")
        axes.locator_params("x", nbins=8, integer=True)
        axes.xaxis.set_major_formatter(lambda z, _: f"{abs(z):g}")
        add_legend(axes, bars, styles.labels)

    caption = "The most distinctive terms of each group, by the z statistic of their difference."
    return Figure("terms", caption, draw, height=1.0 + 0.22 * row_count)


def build_lengths_table(lengths: Sequence[PostLengths], styles: GroupStyles) -> Table:
    columns = (
        Column("Group"),
        Column("Mean", "{:,.1f}".format),
        Column("Variance", "{:,.1f}".format),
        Column("Posts", formatting.format_count),
    )
    rows = [(styles.get_label(x.name), x.mean, x.variance, x.posts) for x in lengths]
    return Table("post_lengths", "Post length in tokens", columns, rows)


def build_lengths_figure(lengths: Sequence[PostLengths], styles: GroupStyles) -> Figure:
    def draw(axes: Axes) -> None:
        end = 2 + max(np.searchsorted(np.cumsum(x.shares), _MAX_LENGTH_QUANTILE) for x in lengths)
        reference_line_styles = cycle((":", "-.", "--"))
        lines = []
        for length in lengths:
            if length.name in styles.groups:
                color, line = styles.get_color(length.name), styles.get_line_style(length.name)
            else:
                color, line = MUTED_COLOR, next(reference_line_styles)
            lines += axes.plot([*length.shares, 0][: end + 1], linestyle=line, color=color)
        add_legend(axes, lines, [styles.get_label(length.name) for length in lengths])
        axes.set(xlabel="Tokens in a post", ylabel="Share of posts", xlim=(0, end), ylim=(0, None))
        axes.locator_params("x", nbins=8, integer=True, steps=[1, 2, 5, 10])
        set_percent_ticks(axes.yaxis, 5)

    caption = (
        "Distribution of post lengths. A token is a word, punctuation mark, emoji, hashtag or link."
    )
    return Figure("post_lengths", caption, draw, height=2.9)
