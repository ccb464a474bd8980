"""The table `estimates`: every estimate of a study in one tidy layout, for R and the like."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from polar_tf.report import formatting
from polar_tf.report.tables import Column, Table
from polar_tf.results.base import AccuracyRow
from polar_tf.statistics.comparison import Difference


class Estimate(NamedTuple):
    """One row of estimates.csv. Accuracies and their differences are shares, not percentages.

    Attributes:
        analysis: A stable snake_case code for the quantity, such as "accuracy" or "partisanship".
        term: What it was estimated for, such as a period. Unique within `analysis`. A group
            appears under its name in the data, not its label.
        interval: 95%.
    """

    analysis: str
    term: str
    estimate: float
    interval: tuple[float, float] | None = None
    p_value: float | None = None
    account_count: int | None = None

    @classmethod
    def from_row(cls, analysis: str, row: AccuracyRow) -> Self:
        return cls(analysis, row.name, row.accuracy, row.interval, row.p_value, row.accounts)

    @classmethod
    def from_difference(
        cls, analysis: str, term: str, difference: Difference, account_count: int | None = None
    ) -> Self:
        value, interval, p_value = difference.value, difference.interval, difference.p_value
        return cls(analysis, term, value, interval, p_value, account_count)


def list_row_estimates(analysis: str, rows: Iterable[AccuracyRow]) -> Iterator[Estimate]:
    """Yields each row's accuracy, and its paired difference under `ANALYSIS_difference`."""
    for row in rows:
        yield Estimate.from_row(analysis, row)
        if row.difference:
            yield Estimate.from_difference(f"{analysis}_difference", row.name, row.difference)


def build_estimates_table(estimates: Iterable[Estimate]) -> Table:
    def format_number(value: float) -> str:
        return f"{value:z.3f}".replace("-", "−")

    columns = (
        Column("Analysis", csv_header="analysis"),
        Column("Term", csv_header="term"),
        Column("Estimate", format_number, csv_header="estimate"),
        Column(
            "95% interval",
            lambda bounds: " to ".join(map(format_number, bounds)),
            ("conf_low", "conf_high"),
        ),
        Column("p", formatting.format_probability, csv_header="p_value"),
        Column("Accounts", formatting.format_count, csv_header="account_count"),
    )
    # With a byte-order mark, R's read.csv would rename the first column.
    return Table("estimates", "All estimates", columns, list(estimates), has_byte_order_mark=False)
