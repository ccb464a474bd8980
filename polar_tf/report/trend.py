"""The page of a trend."""

from collections.abc import Iterator

from polar_tf.report import event_text, formatting, language, tables, trend_text
from polar_tf.report.estimates import Estimate, list_row_estimates
from polar_tf.report.page import Page
from polar_tf.report.partisanship import append_partisanship, list_partisanship_estimates
from polar_tf.report.repairs import build_repairs_tables
from polar_tf.report.sample_checks import build_confound_tables
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Column, Table
from polar_tf.report.trend_figures import build_trend_figures
from polar_tf.results.trend import Event, Trend


def build_trend_page(trend: Trend) -> Page:
    styles, named = GroupStyles.from_result(trend), trend.estimates_by_name
    page_tables = [
        _build_trend_table(trend),
        *(
            [_build_event_table(trend.event), _build_windows_table(trend.event)]
            if trend.event
            else []
        ),
        *build_confound_tables(trend, named, trend.period.title()),
        _build_data_table(trend, styles),
        tables.build_ledger_table("ledger", "posts", trend.ledger),
        *build_repairs_tables(trend.repairs),
    ]
    if trend.followers:
        page_tables.append(tables.build_followers_table(trend.followers, styles))
    page_tables += language.build_stratum_terms_tables(named, trend.period, styles)
    context = {"trend": trend, "text": trend_text, "event_text": event_text}
    estimates = list(_list_estimates(trend))
    return Page("trend.html", context, page_tables, build_trend_figures(trend), estimates, styles)


def _list_estimates(trend: Trend) -> Iterator[Estimate]:
    yield from list_row_estimates("accuracy", trend.rows)
    yield Estimate.from_difference("slope", f"per {trend.period}", trend.change.slope)
    for name, x in trend.estimates_by_name.items():
        yield from list_partisanship_estimates(name, x.partisanship_estimate, x.partisanship)
    if event := trend.event:
        for shift in (event, *event.placebos):
            analysis = "event_difference" if shift is event else "placebo_difference"
            difference, account_count = shift.to_difference(), shift.before.accounts
            yield Estimate.from_difference(analysis, shift.date, difference, account_count)
        yield from list_row_estimates("event_accuracy", event.rows)


def _build_event_table(event: Event) -> Table:
    """Builds the table of the event and its placebo dates, in the order of time."""
    rows: list[tuple] = [
        (
            shift.date,
            "event" if shift is event else "placebo",
            shift.before.accuracy,
            shift.after.accuracy,
            (shift.difference, *shift.interval),
            shift.p_value,
            shift.before.accounts,
        )
        for shift in (event, *event.placebos)
    ]
    columns = (
        Column("Date"),
        Column("Kind"),
        Column("Before", formatting.format_percent),
        Column("After", formatting.format_percent),
        Column(
            "Difference in points (95% interval)",
            lambda values: formatting.format_difference(*values),
            ("Difference", "Low", "High"),
        ),
        Column("p", formatting.format_probability),
        Column("Accounts", formatting.format_count),
    )
    title = f"Balanced accuracy in windows of {event.window} before and after each date"
    note = "Differences are paired by account, and p-values are two-sided."
    return Table("event", title, columns, sorted(rows), note)


def _build_windows_table(event: Event) -> Table:
    windows = event.before, event.after
    keys = {"Window": ["Before", "After"], "Dates": [window.dates for window in windows]}
    title = "Polarization before and after the event"
    table = tables.build_accuracy_table(
        "event_windows", title, keys, event.rows, include_tests=False
    )
    estimates = [window.partisanship_estimate for window in windows]
    return append_partisanship(table, estimates) if any(estimates) else table


def _build_trend_table(trend: Trend) -> Table:
    """Builds the main table. A missing period keeps its row, so that a plot shows the gap."""
    periods = trend.periods
    keys: dict[str, list] = {trend.period.title(): [period.period for period in periods]}
    if trend.period == "week":
        keys["From"] = [period.start for period in periods]
    rows, title = [period.row for period in periods], f"Polarization by {trend.period}"
    table = tables.build_accuracy_table("trend", title, keys, rows, include_tests=False)
    if any(estimates := [period.partisanship_estimate for period in periods]):
        table = append_partisanship(table, estimates)
    else:  # --nochecks, or a file of release 0.1.0
        table = table.append_column(Column("π", "{:.3f}".format), [x.partisanship for x in periods])
    reasons = [period.missing for period in periods]
    return table.append_column(Column("Why it is missing"), reasons) if any(reasons) else table


def _build_data_table(trend: Trend, styles: GroupStyles) -> Table:
    columns = [
        Column(trend.period.title()),
        *(Column(f"Available, {label}", formatting.format_count) for label in styles.labels),
        Column("Drawn at least once", formatting.format_count),
        Column("Tokens in a super-tweet", "{:,.0f}".format),
    ]
    rows = [
        (p.period, *p.available.values(), p.accounts, p.tokens_per_example) for p in trend.periods
    ]
    return Table("data", f"Accounts in each {trend.period}", columns, rows)
