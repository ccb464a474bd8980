"""The page of a study of topics."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from polar_tf.report import figures, formatting, language, tables, topics_text
from polar_tf.report.estimates import Estimate
from polar_tf.report.figures import Figure
from polar_tf.report.page import Page
from polar_tf.report.partisanship import append_partisanship, list_partisanship_estimates
from polar_tf.report.repairs import build_repairs_tables
from polar_tf.report.sample_checks import build_confound_tables
from polar_tf.report.sample_text import describe_sample
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Column, Table
from polar_tf.results.topics import Topic, Topics, TopicShares

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def build_topics_page(result: Topics) -> Page:
    styles = GroupStyles.from_result(result)
    listed = [result.reference, *result.ranked_topics]
    measured = list(result.estimates_by_name.values())
    first, second = result.groups
    shares = sorted(
        ((topic.topic, topic.prevalence) for topic in result.topics if topic.prevalence),
        key=lambda item: item[1].shares[second] - item[1].shares[first],
    )
    page_figures = [_build_accuracy_figure(result, measured), _build_shares_figure(shares, styles)]
    page_tables = [
        _build_accuracy_table(listed),
        _build_shares_table(shares, styles),
        *build_confound_tables(result, result.estimates_by_name, "Topic"),
        _build_data_table(listed, styles),
        tables.build_ledger_table("ledger", "posts", result.ledger),
        *build_repairs_tables(result.repairs),
    ]
    if any(topic.partisanship_estimate for topic in measured):
        page_tables.append(_build_partisanship_table(measured))
    page_tables += language.build_stratum_terms_tables(result.estimates_by_name, "topic", styles)
    if result.topic_source == "discovery":
        rows = [(topic.topic, ", ".join(topic.defining_terms)) for topic in listed[1:]]
        columns = Column("Topic"), Column("Characteristic terms")
        page_tables.append(Table("topic_terms", "Topics found in the text", columns, rows))
    if result.followers:
        page_tables.append(tables.build_followers_table(result.followers, styles))
    context = {"result": result, "text": topics_text, "measured_count": len(measured) - 1}
    estimates = list(_list_estimates(result))
    return Page("topics.html", context, page_tables, page_figures, estimates, styles)


def _list_estimates(result: Topics) -> Iterator[Estimate]:
    """Yields the estimates. The p-values of differences are corrected for the number of topics."""
    first, second = result.groups
    for topic in (result.reference, *result.topics):
        if row := topic.row:
            yield Estimate.from_row("accuracy", row)
        if difference := topic.difference:
            estimate = Estimate.from_difference("accuracy_difference", topic.topic, difference)
            yield estimate._replace(p_value=topic.adjusted_p_value)
        yield from list_partisanship_estimates(topic.topic, topic.partisanship_estimate)
        if prevalence := topic.prevalence:
            for group, share in prevalence.shares.items():
                interval, count = prevalence.intervals[group], result.share_accounts[group]
                yield Estimate(
                    "topic_share", f"{topic.topic}: {group}", share, interval, None, count
                )
            yield Estimate(
                "topic_share_difference",
                f"{topic.topic}: {second} minus {first}",
                prevalence.shares[second] - prevalence.shares[first],
                p_value=prevalence.adjusted_p_value,
                account_count=sum(result.share_accounts.values()),
            )
    if result.share_accuracy:
        yield Estimate.from_row("share_accuracy", result.share_accuracy)


def _build_accuracy_table(topics: Sequence[Topic]) -> Table:
    """Builds the main table. A missing topic keeps its row."""
    table = tables.build_accuracy_table(
        "topics",
        "Polarization within each topic",
        {"Topic": [topic.topic for topic in topics]},
        [topic.row for topic in topics],
        include_tests=False,
    )
    table = table.append_differences(
        "Points above all posts", "Difference", [topic.difference for topic in topics]
    ).append_column(
        Column("Corrected p", formatting.format_probability),
        [topic.adjusted_p_value for topic in topics],
    )
    if any(reasons := [topic.missing for topic in topics]):
        table = table.append_column(Column("Why it is missing"), reasons)
    note = "Balanced accuracy on samples of equal size. The p-values have Holm's correction."
    return dataclasses.replace(table, note=note)


def _build_partisanship_table(topics: Sequence[Topic]) -> Table:
    rows = [(topic.topic,) for topic in topics]
    table = Table("partisanship", "Leave-out partisanship by topic", [Column("Topic")], rows)
    return append_partisanship(table, [topic.partisanship_estimate for topic in topics])


def _build_shares_table(shares: Sequence[tuple[str, TopicShares]], styles: GroupStyles) -> Table:
    note = "Means over accounts. The p-values are for the difference, with Holm's correction."
    rows = [(name,) for name, _ in shares]
    table = Table(
        "topic_shares", "Share of posts by topic and group", [Column("Topic")], rows, note
    )
    for group, label in zip(styles.groups, styles.labels, strict=True):
        bounds = f"Low, {label}", f"High, {label}"
        table = table.append_column(
            Column(f"Share, {label}", formatting.format_percent),
            [x.shares[group] for _, x in shares],
        ).append_column(
            Column("95% interval", formatting.format_interval, bounds),
            [x.intervals[group] for _, x in shares],
        )
    return table.append_column(
        Column("Corrected p", formatting.format_probability),
        [x.adjusted_p_value for _, x in shares],
    )


def _build_data_table(topics: Sequence[Topic], styles: GroupStyles) -> Table:
    columns = [
        Column("Topic"),
        Column("Posts", formatting.format_count),
        *(Column(f"Available, {label}", formatting.format_count) for label in styles.labels),
        Column("Drawn at least once", formatting.format_count),
        Column("Tokens in a super-tweet", "{:,.0f}".format),
    ]
    rows = [
        (x.topic, x.post_count, *x.available.values(), x.accounts, x.tokens_per_example)
        for x in topics
    ]
    return Table("data", "Posts and accounts in each topic", columns, rows)


def _build_accuracy_figure(result: Topics, topics: Sequence[Topic]) -> Figure:
    caption = (
        f"Balanced accuracy from {formatting.format_quantity(result.posts_per_example, 'post')}, "
        f"with 95% intervals. Every row is measured on {describe_sample(result)}. The dashed line "
        "is the accuracy on all posts; bold topics differ from it (p < 0.05, Holm's correction)."
    )
    forest = figures.build_forest_plot("topics", caption, [x.row for x in topics if x.row])

    def draw(axes: Axes) -> None:
        forest.draw(axes)
        if result.reference.accuracy is not None:
            axes.axvline(result.reference.accuracy, color=figures.MUTED_COLOR, ls="--", lw=1)
        _embolden_labels(axes, [bool(topic.difference_sign) for topic in topics])

    return dataclasses.replace(forest, draw=draw)


def _build_shares_figure(shares: Sequence[tuple[str, TopicShares]], styles: GroupStyles) -> Figure:
    def draw(axes: Axes) -> None:
        positions, handles = np.arange(len(shares)), []
        for group, offset in zip(styles.groups, (-0.15, 0.15), strict=True):
            style = styles.get_series_style(group)
            style.update(linestyle="", clip_on=False, ms=5)
            low, high = np.reshape([x.intervals[group] for _, x in shares], (-1, 2)).T
            axes.hlines(positions + offset, low, high, color=style["color"], linewidth=1.4)
            handles += axes.plot([x.shares[group] for _, x in shares], positions + offset, **style)
        axes.set_yticks(positions, [figures.format_label(name) for name, _ in shares])
        axes.set(xlim=(0, None), ylim=(len(shares) - 0.4, -0.6), xlabel="Share of posts")
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        figures.set_percent_ticks(axes.xaxis, 7)
        figures.add_legend(axes, handles, styles.labels)
        _embolden_labels(axes, [bool(x.leading_group) for _, x in shares])

    caption = (
        "Mean share of an account's posts that are in each topic, with 95% intervals. The groups "
        "differ in the bold topics (p < 0.05, Holm's correction)."
    )
    return Figure("topic_shares", caption, draw, height=1.1 + 0.32 * len(shares))


def _embolden_labels(axes: Axes, is_bold: Sequence[bool]) -> None:
    for label, bold in zip(axes.get_yticklabels(), is_bold, strict=True):
        label.set_fontweight("bold" if bold else "normal")
