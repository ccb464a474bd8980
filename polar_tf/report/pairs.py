"""The page of the pairs study."""

import dataclasses
from collections.abc import Iterator
from functools import partial

from msgspec import structs

from polar_tf.report import formatting, language, pairs_figures, pairs_text, tables
from polar_tf.report.checks import WITHHELD_TERMS_NOTE
from polar_tf.report.estimates import Estimate
from polar_tf.report.page import Page
from polar_tf.report.partisanship import append_partisanship, list_partisanship_estimates
from polar_tf.report.repairs import build_repairs_tables
from polar_tf.report.sample_checks import build_confound_tables
from polar_tf.report.sample_text import describe_sample
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Column, Table
from polar_tf.results.base import Appearance
from polar_tf.results.pairs import Pairs

_OVERVIEW_TERM_COUNT = 8


def build_pairs_page(result: Pairs) -> Page:
    styles = GroupStyles.from_result(result)
    figures = [pairs_figures.build_heatmap(result, styles)]
    if len(result.pairs) > 1:
        figures.append(pairs_figures.build_map(result, styles))
        figures.append(pairs_figures.build_group_distances_figure(result, styles))
    page_tables = [
        _build_pairs_table(result, styles),
        _build_group_distances_table(result, styles),
        _build_data_table(result, styles),
        tables.build_ledger_table("ledger", "posts", result.ledger),
        *build_repairs_tables(result.repairs),
        *build_confound_tables(result, pairs_text.get_pairs_by_name(result), "Pair"),
    ]
    if result.followers:
        page_tables.append(tables.build_followers_table(result.followers, styles))
    if any(pair.partisanship_estimate for pair in result.pairs):
        page_tables.append(_build_partisanship_table(result, styles))
    if any(group.terms for group in result.group_distances):
        page_tables += [_build_top_terms_table(result, styles), _build_terms_table(result, styles)]
    context = {"result": result, "text": pairs_text, "withheld_note": WITHHELD_TERMS_NOTE}
    return Page("pairs.html", context, page_tables, figures, list(_list_estimates(result)), styles)


def _list_estimates(result: Pairs) -> Iterator[Estimate]:
    for term, pair in pairs_text.get_pairs_by_name(result).items():
        test = pair.p_value, pair.accounts
        yield Estimate("accuracy", term, pair.accuracy, pair.interval, *test)
        yield Estimate("distance", term, pair.distance, pair.distance_interval, *test)
        yield from list_partisanship_estimates(term, pair.partisanship_estimate)
    for x in result.group_distances:
        yield Estimate("mean_distance", x.group, x.distance, x.interval, x.p_value, x.accounts)


def _list_pair_labels(result: Pairs, styles: GroupStyles) -> dict[str, list[str]]:
    return {
        title: [styles.get_label(pair.groups[index]) for pair in result.ranked_pairs]
        for index, title in enumerate(("Group 1", "Group 2"))
    }


def _build_pairs_table(result: Pairs, styles: GroupStyles) -> Table:
    pairs = result.ranked_pairs
    table = tables.build_accuracy_table(
        "pairs",
        "Accuracy and distance of every pair of groups",
        _list_pair_labels(result, styles),
        [pair.to_row("") for pair in pairs],
    )
    value_column = Column("Distance", partial(pairs_text.format_bounded_distance, result))
    format_bounds = partial(pairs_text.format_distance_interval, result)
    interval_column = Column("95% interval", format_bounds, ("Distance low", "Distance high"))
    table = table.append_column(value_column, [pair.distance for pair in pairs])
    table = table.append_column(interval_column, [pair.distance_interval for pair in pairs])
    note = (
        f"Every pair is measured on {describe_sample(result)}. The distance is twice the probit "
        "of the accuracy. The p-values are one-sided, against 50%, and uncorrected."
    )
    return dataclasses.replace(table, note=note)


def _build_group_distances_table(result: Pairs, styles: GroupStyles) -> Table:
    columns = [
        Column("Group"),
        Column("Mean distance", partial(pairs_text.format_bounded_distance, result)),
        Column(
            "95% interval", lambda x: pairs_text.format_mean_interval(*x), ("Low", "High", "Capped")
        ),
        Column("p", formatting.format_probability),
        Column("Outlier", lambda is_outlier: "yes" if is_outlier else "no"),
        Column("Map position", _format_position, ("Dimension 1", "Dimension 2")),
    ]
    rows = [
        (
            styles.get_label(x.group),
            x.distance,
            (*x.interval, x.is_capped),
            x.p_value,
            x.is_outlier,
            x.position,
        )
        for x in result.ranked_groups
    ]
    note = (
        "The p-value is for a mean distance above that among the other groups, and is "
        "Bonferroni-corrected."
    )
    return Table("group_distances", "Mean distance of each group", columns, rows, note)


def _format_position(position: tuple[float, float]) -> str:
    return ", ".join(map(pairs_text.format_distance, position))


def _build_partisanship_table(result: Pairs, styles: GroupStyles) -> Table:
    labels = _list_pair_labels(result, styles)
    rows = list(zip(*labels.values(), strict=True))
    title = "Leave-out partisanship of every pair of groups"
    table = Table("partisanship", title, list(map(Column, labels)), rows)
    return append_partisanship(table, [pair.partisanship_estimate for pair in result.ranked_pairs])


def _build_data_table(result: Pairs, styles: GroupStyles) -> Table:
    columns = [
        Column("Group"),
        Column("Available", formatting.format_count),
        Column("Drawn at least once", formatting.format_count),
        Column("Tokens in a super-tweet", "{:,.0f}".format),
    ]
    rows: list[tuple] = [
        (styles.get_label(x.group), x.available, x.accounts, x.tokens_per_example)
        for x in result.group_distances
    ]
    reasons = [None] * len(rows) + [x.reason for x in result.missing_groups]
    rows += [(styles.get_label(x.group), None, None, None) for x in result.missing_groups]
    table = Table("data", "Accounts in each group", columns, rows)
    return table.append_column(Column("Why it is missing"), reasons) if any(reasons) else table


def _build_top_terms_table(result: Pairs, styles: GroupStyles) -> Table:
    terms = {x.group: x.terms[:_OVERVIEW_TERM_COUNT] for x in result.group_distances}
    rows = [
        (styles.get_label(group), ", ".join(term.text for term in terms[group]) or "(none)")
        for group in result.order
    ]
    columns = [Column("Group"), Column("Used more than by the other groups")]
    return Table("leading_terms", "Most distinctive terms of each group", columns, rows)


def _build_terms_table(result: Pairs, styles: GroupStyles) -> Table:
    terms = [
        structs.replace(term, group=styles.get_label(term.group))
        for group in result.group_distances
        for term in group.terms
    ]
    return language.build_terms_table(terms, GroupStyles(("others", "the group"), Appearance()))
