"""The page of the main job."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from polar_tf.report import all_terms, figures, formatting, headline, language, placebo, tables
from polar_tf.report.checks import BREAKDOWN_PREFIX, get_check_heading
from polar_tf.report.estimates import Estimate, list_row_estimates
from polar_tf.report.methods import describe_methods
from polar_tf.report.page import Page
from polar_tf.report.partisanship import list_partisanship_estimates
from polar_tf.report.repairs import build_repairs_tables
from polar_tf.report.styles import GroupStyles
from polar_tf.results.base import AccuracyRow
from polar_tf.results.checks import Check
from polar_tf.results.measurement import Measurement

# The overview figure mixes the rows of all checks, so some need their check's name.
_ROW_PREFIXES = {"metadata": "Metadata: ", "form": "Form: ", "pictures": "Posts with pictures: "}


def build_measurement_page(result: Measurement) -> Page:
    main_row = result.to_row(headline.format_model_label(result))
    checks, styles = result.all_checks, GroupStyles.from_result(result)
    terms = (result.checks and result.checks.terms) or ()
    model_input = headline.describe_input(result)

    page_tables = [
        _build_rows_table("accuracy", f"Balanced accuracy from {model_input}", [main_row]),
        *(_build_rows_table(c.name, get_check_heading(c), c.rows) for c in checks if c.rows),
        _build_data_table(result, styles),
        tables.build_ledger_table("ledger", "posts", result.ledger),
        *build_repairs_tables(result.repairs),
    ]
    page_figures = _build_accuracy_figures(main_row, checks)
    if (ledger := result.picture_ledger).read:
        page_tables.append(tables.build_ledger_table("picture_ledger", "pictures", ledger))
    if result.followers:
        page_tables.append(tables.build_followers_table(result.followers, styles))
    if terms:
        page_tables.append(language.build_terms_table(terms, styles))
        page_figures.append(language.build_terms_figure(terms, styles))
    frames = {}
    if term_table := result.checks and result.checks.all_terms:
        frames["all_terms"] = all_terms.build_all_terms_frame(term_table, styles)
        page_figures.append(all_terms.build_term_lean_figure(term_table, styles))
    if result.placebo:
        page_tables += placebo.build_placebo_tables(result.placebo, result.accuracy)
        page_figures.append(placebo.build_placebo_figure(result.placebo, result.accuracy))
    if lengths := result.description.lengths:
        page_tables.append(language.build_lengths_table(lengths, styles))
        page_figures.append(language.build_lengths_figure(lengths, styles))

    context = {
        "result": result,
        "main_row": main_row,
        "finding": headline.describe_finding(result),
        "model_input": model_input,
        "test_accounts": [headline.describe_test_accounts(result, g) for g in result.groups],
        "limits": figures.get_accuracy_limits([main_row, *(r for c in checks for r in c.rows)]),
        "top_terms": [language.get_top_terms(terms, group) for group in result.groups],
        "placebo": result.placebo and placebo.describe_placebo(result.placebo),
        "methods": describe_methods(result),
    }
    estimates = list(_list_estimates(result))
    return Page("measurement.html", context, page_tables, page_figures, estimates, styles, frames)


def _list_estimates(result: Measurement) -> Iterator[Estimate]:
    yield Estimate.from_row("accuracy", result.to_row(result.model))
    for group, accuracy in result.group_accuracy.items():
        yield Estimate("group_accuracy", group, accuracy, account_count=result.accounts[group])
    if checks := result.checks:
        estimate, value = checks.partisanship_estimate, checks.partisanship
        yield from list_partisanship_estimates("all terms", estimate, value)
    if test := result.placebo:
        count = sum(result.accounts.values())
        yield Estimate("placebo", "real groups", result.accuracy, None, test.p_value, count)
        yield Estimate("placebo", "permuted groups", test.mean, account_count=count)
    for check in result.all_checks:
        yield from list_row_estimates(check.name, check.rows)


def _build_rows_table(name: str, title: str, rows: Sequence[AccuracyRow]) -> tables.Table:
    return tables.build_accuracy_table(name, title, {"Result": [row.name for row in rows]}, rows)


def _build_data_table(result: Measurement, styles: GroupStyles) -> tables.Table:
    titles = ("Accounts", "Posts", "Super-tweets", "Profile images", "Pictures")
    columns = [tables.Column("Group"), *(tables.Column(t, formatting.format_count) for t in titles)]
    pairs = zip(styles.labels, result.description.counts, strict=True)
    rows = [(group, *structs.astuple(counts)) for group, counts in pairs]
    return tables.Table("data", "Size of each group", columns, rows)


def _build_accuracy_figures(main_row: AccuracyRow, checks: Sequence[Check]) -> list[figures.Figure]:
    """Builds the overview of all checks, and the curve over the number of posts."""
    rows, curves = [main_row], []
    for check in checks:
        if check.name == "posts_per_example" and check.rows:
            caption = "Balanced accuracy by the number of posts in an example, with 95% intervals."
            curves.append(figures.build_line_plot(check.name, caption, check.rows, "Posts read"))
            continue
        prefix = _ROW_PREFIXES.get(check.name, "")
        if check.name.startswith(BREAKDOWN_PREFIX):
            prefix = f"{check.name.removeprefix(BREAKDOWN_PREFIX)}: "
        # A reference row recurs in several checks.
        rows += [structs.replace(r, name=prefix + r.name) for r in check.rows if r not in rows]
    caption = "Balanced accuracy with 95% intervals."
    return [figures.build_forest_plot("accuracy", caption, rows), *curves]
