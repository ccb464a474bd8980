"""The page and the summary of the image clusters."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from polar_tf.report import figures, formatting
from polar_tf.report.estimates import Estimate
from polar_tf.report.figures import Figure
from polar_tf.report.page import Page
from polar_tf.report.repairs import build_repairs_tables, describe_preparation, list_summary_lines
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Column, Table, build_ledger_table
from polar_tf.results.base import SIGNIFICANCE_LEVEL
from polar_tf.results.clusters import POOLED_NAME, Cluster, Clusters
from polar_tf.statistics.splits import MIN_PEOPLE_PER_GROUP
from polar_tf.statistics.terms import FALSE_DISCOVERY_RATE
from polar_tf.study_options.cluster import DEFAULT_MAX_CLUSTERS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def build_clusters_page(result: Clusters) -> Page:
    from polar_tf.statistics.clustering import WEAK_SILHOUETTE  # imports scikit-learn

    styles = GroupStyles.from_result(result)
    tables = [
        _build_shares_table(result, styles),
        _build_score_test_table(result, styles),
        build_ledger_table("picture_ledger", "pictures", result.picture_ledger),
        *build_repairs_tables(result.repairs),
    ]
    page_figures = [_build_shares_figure(result, styles)]
    if len(result.silhouettes) > 1:
        page_figures.append(_build_silhouette_figure(result))
    silhouette = result.silhouettes.get(result.k, max(result.silhouettes.values()))
    context = {
        "result": result,
        "finding": _describe_finding(result),
        "warnings": _describe_warnings(result),
        "silhouette": silhouette,
        "false_discovery_rate": FALSE_DISCOVERY_RATE,
        "significance_level": SIGNIFICANCE_LEVEL,
        "pooling": _describe_pooling(result),
        "is_weak": silhouette <= WEAK_SILHOUETTE,
        "significant_by_image_count": sum(
            c.picture_p_value < SIGNIFICANCE_LEVEL for c in result.clusters
        ),
        "methods": f"{_describe_methods(result)} {describe_preparation(result)}".strip(),
    }
    estimates = list(_list_estimates(result))
    return Page("clusters.html", context, tables, page_figures, estimates, styles)


def _list_estimates(result: Clusters) -> Iterator[Estimate]:
    first, second = result.groups
    account_count = sum(result.accounts.values())
    for cluster in result.clusters:
        for group, share in cluster.shares.items():
            term = f"{cluster.name}: {group}"
            interval = cluster.share_intervals.get(group)
            yield Estimate("cluster_share", term, share, interval, None, result.accounts[group])
        term = f"{cluster.name}: {second} minus {first}"
        difference = cluster.shares[second] - cluster.shares[first]
        yield Estimate(
            "cluster_share_difference", term, difference, None, cluster.p_value, account_count
        )


def summarize_clusters(result: Clusters) -> str:
    """Returns the summary as plain text."""
    lines = [
        f"  {cluster.name}: "
        + ", ".join(f"{x} {_format_share(_get_share(cluster, x))}" for x in result.groups)
        for cluster in result.significant_clusters
    ]
    lines += list_summary_lines(result.repairs)
    warnings = [f"Warning: {warning}" for warning in _describe_warnings(result)]
    return "\n".join(map(formatting.sanitize_text, [_describe_finding(result), *lines, *warnings]))


def _describe_finding(result: Clusters) -> str:
    first, second = result.groups
    cluster_count = f"{formatting.format_quantity(len(result.clusters), 'kind')} of picture"
    p_value = result.distribution_p_value
    overall = (
        "" if p_value is None else f" (whole distribution: {formatting.format_p_value(p_value)})"
    )
    if result.significant_clusters:
        return (
            f"{first} and {second} differ in how much they post of "
            f"{len(result.significant_clusters)} of {cluster_count}{overall}."
        )
    if result.distributions_differ:
        return (
            f"{first} and {second} differ in their mix of {cluster_count}{overall}, though no "
            "single kind clearly differs."
        )
    return (
        f"Over {cluster_count}, no clear difference was found between {first} and "
        f"{second}{overall}."
    )


def _describe_pooling(result: Clusters) -> str:
    if not result.pooled_count:
        return ""
    return (
        f"“{POOLED_NAME}” holds {formatting.format_quantity(result.pooled_count, 'cluster')} "
        f"that fewer than {MIN_PEOPLE_PER_GROUP} accounts posted."
    )


def _describe_warnings(result: Clusters) -> list[str]:
    warnings = []
    candidates = list(result.silhouettes)
    # A default bound below the maximum is set by the data, which cannot test more clusters.
    maximum = result.provenance.options["max_clusters"] or DEFAULT_MAX_CLUSTERS
    if len(candidates) > 1 and result.k == candidates[-1] == maximum:
        warnings.append(
            f"The best k, {result.k}, is the greatest that was tried. A larger --max_clusters "
            "may fit the pictures better."
        )
    pooled_size = sum(x.size for x in result.clusters if x.name == POOLED_NAME)
    if result.pooled_count and 3 * pooled_size > sum(result.pictures.values()):
        warnings.append(
            f"{_describe_pooling(result)} That is over a third of the pictures. Merge similar "
            "clusters in names.csv, or lower --clusters."
        )
    named = [cluster for cluster in result.clusters if cluster.name != POOLED_NAME]
    if names := [f"“{x.name}”" for x in named if x.accounts < MIN_PEOPLE_PER_GROUP]:
        warnings.append(
            f"Fewer than {MIN_PEOPLE_PER_GROUP} accounts posted {formatting.format_list(names)}, "
            "so the name could identify them. Merge such clusters in names.csv before you publish."
        )
    if names := [f"“{x.name}”" for x in named if x.is_dominated]:
        warnings.append(
            f"One account posted most of {formatting.format_list(names)}. That inflates the count "
            "of pictures and the test by picture, but not the shares by account or their tests."
        )
    return warnings


def _build_shares_table(result: Clusters, styles: GroupStyles) -> Table:
    columns = [
        Column("ID"),
        Column("Cluster"),
        Column("Pictures", formatting.format_count),
        Column("Accounts", formatting.format_count),
        *(Column(x, _format_share, (x, f"{x} low", f"{x} high")) for x in styles.labels),
        Column("q", formatting.format_probability),
        Column("Posted more by"),
    ]
    rows = [
        (
            parts,
            c.name,
            c.size,
            c.accounts,
            *(_get_share(c, x) for x in result.groups),
            c.q_value,
            label,
        )
        for c in result.clusters
        for parts in [" + ".join(map(str, c.parts))]
        for label in [c.posted_more_by and styles.get_label(c.posted_more_by)]
    ]
    title = "Each cluster's share of an average account's pictures"
    return Table("clusters", title, columns, rows, "In parentheses: 95% intervals, by account.")


def _get_share(cluster: Cluster, group: str) -> tuple[float, float | None, float | None]:
    """Returns the share and the bounds of its interval, which an older result lacks."""
    low, high = cluster.share_intervals.get(group) or (None, None)
    return cluster.shares[group], low, high


def _format_share(values: tuple[Any, ...]) -> str:
    share, low, high = values
    interval = "" if low is None else f" ({formatting.format_interval((low, high))})"
    return formatting.format_percent(share) + interval


def _build_score_test_table(result: Clusters, styles: GroupStyles) -> Table:
    columns = [
        Column("Cluster"),
        *(Column(label, formatting.format_percent) for label in styles.labels),
        Column("z", lambda z: f"{z:z.2f}".replace("-", "−")),
        Column("p", formatting.format_probability),
    ]
    rows = [
        (c.name, *c.picture_shares.values(), c.picture_z, c.picture_p_value)
        for c in result.clusters
    ]
    return Table("score_test", "The score test, with pictures taken as independent", columns, rows)


def _build_shares_figure(result: Clusters, styles: GroupStyles) -> Figure:
    def draw(axes: Axes) -> None:
        positions = np.arange(len(result.clusters))
        bars = []
        for group, offset in zip(result.groups, (-0.19, 0.19), strict=True):
            shares, lows, highs = np.array([_get_share(x, group) for x in result.clusters], float).T
            bars.append(axes.barh(positions + offset, shares, 0.36, color=styles.get_color(group)))
            # The white line shows the interval on a dark bar.
            for color, width in (("white", 2.2), (figures.TEXT_COLOR, 1)):
                axes.hlines(positions + offset, lows, highs, color, linewidth=width)
        axes.set_yticks(
            positions, [figures.format_label(cluster.name) for cluster in result.clusters]
        )
        for tick, cluster in zip(axes.get_yticklabels(), result.clusters, strict=True):
            tick.set(size=8, weight="normal" if cluster.posted_more_by is None else "bold")
        axes.set(ylim=(len(positions) - 0.4, -0.6), xlabel="Share of an account's pictures")
        axes.tick_params(axis="y", length=0)
        figures.set_percent_ticks(axes.xaxis, 5)
        figures.add_legend(axes, bars, styles.labels)

    caption = (
        "Each group's distribution over the clusters, with 95% intervals by account. Names in bold "
        "mark a significant difference."
    )
    return Figure("shares", caption, draw, height=1.1 + 0.3 * len(result.clusters))


def _build_silhouette_figure(result: Clusters) -> Figure:
    def draw(axes: Axes) -> None:
        axes.plot(
            *zip(*result.silhouettes.items(), strict=True), ".-", color=figures.TEXT_COLOR, lw=1
        )
        axes.axvline(result.k, **figures.REFERENCE_LINE_STYLE)
        axes.locator_params("x", integer=True)
        axes.set(xlabel="Clusters (k)", ylabel="Mean silhouette")

    caption = f"Mean silhouette by k. {_describe_choice(result)} The dotted line marks it."
    return Figure("silhouette", caption, draw, height=2.4)


def _describe_choice(result: Clusters) -> str:
    candidates = list(result.silhouettes)
    if len(candidates) == 1:
        return f"k was set to {result.k}."
    is_best = result.silhouettes.get(result.k) == max(result.silhouettes.values())
    return (
        f"Of k from {candidates[0]} to {candidates[-1]}, {result.k} had the best silhouette"
        f"{'' if is_best else ' among those that left no cluster with most of the pictures'}."
    )


def _describe_methods(result: Clusters) -> str:
    # Imported late, because these modules import SciPy and scikit-learn.
    from polar_tf.statistics.cluster_shares import DISTRIBUTION_SIGNIFICANCE_LEVEL
    from polar_tf.statistics.clustering import COMPONENT_COUNT

    count = formatting.format_count
    sizes = [f"{count(n)} accounts of the group “{g}”" for g, n in result.accounts.items()]
    distribution_test = ""
    if result.distribution_p_value is not None:
        distribution_test = (
            " We tested the whole distribution by the studentized chi-squared distance between the "
            "groups' mean shares, "
            f"against {count(result.permutation_count)} permutations of the accounts between the "
            f"groups, at a level of {DISTRIBUTION_SIGNIFICANCE_LEVEL} "
            f"({formatting.format_p_value(result.distribution_p_value)})."
        )
    naming = "Each cluster was named after its most probable ImageNet classes or their categories."
    if result.renamed:
        naming = "We revised the names that the clusters' ImageNet classes suggested"
        merged = len(result.clusters) < result.k - max(result.pooled_count - 1, 0)
        naming += f", and merged the clusters into {len(result.clusters)}." if merged else "."
    naming = f"{naming} {_describe_pooling(result)}".strip()
    has_intervals = bool(result.clusters[0].share_intervals)
    intervals = " The 95% intervals are Gaffke's bounds on a mean over accounts." * has_intervals
    return (
        f"Following Wang et al. (2017), we clustered {count(sum(result.pictures.values()))} "
        f"pictures, {count(result.distinct_pictures)} of them distinct, posted by "
        f"{formatting.format_list(sizes)}, using polar_tf "
        f"{result.provenance.versions['polar_tf']}. The VGG16 features (fc2) of the distinct "
        f"pictures were scaled to unit length, reduced to at most {COMPONENT_COUNT} principal "
        "components and clustered with k-means, started from "
        "Ward's clustering of a sample and without regard to "
        f"the groups. {_describe_choice(result)} {naming} "
        "For each cluster we took its share of each account's "
        "pictures, and compared the groups' means with a score test on the variance between "
        f"accounts.{intervals} At a false discovery rate of {FALSE_DISCOVERY_RATE:.0%} "
        "(Benjamini and Hochberg), "
        f"{len(result.significant_clusters)} of the {len(result.clusters)} differed."
        f"{distribution_test}"
    )
