"""The wording and the table columns of leave-out partisanship, π, for every study."""

from collections.abc import Sequence

from polar_tf.report.estimates import Estimate
from polar_tf.report.tables import Column, Table
from polar_tf.statistics.partisanship import JACKKNIFE_BLOCK_COUNT, PERMUTATION_COUNT, Partisanship

PARTISANSHIP_METHOD = (
    f"The interval of π is from a jackknife over up to {JACKKNIFE_BLOCK_COUNT} blocks of people, "
    f"and its value under random groups is the mean over {PERMUTATION_COUNT} permutations of the "
    "groups among people."
)


def format_partisanship(estimate: Partisanship) -> str:
    """Returns text such as "0.531 (95% interval 0.528 to 0.534; 0.500 under random groups)"."""
    return (
        f"{estimate.value:.3f} (95% interval {_format_bounds(estimate.interval)}; "
        f"{estimate.random_value:.3f} under random groups)"
    )


def append_partisanship(table: Table, estimates: Sequence[Partisanship | None]) -> Table:
    """Returns `table` with π, its interval and its value under random groups, for each row."""
    columns = {
        "value": Column("π", "{:.3f}".format),
        "interval": Column("95% interval of π", _format_bounds, ("π low", "π high")),
        "random_value": Column("π, random groups", "{:.3f}".format),
    }
    for field, column in columns.items():
        table = table.append_column(column, [x and getattr(x, field) for x in estimates])
    return table


def list_partisanship_estimates(
    term: str, estimate: Partisanship | None, value: float | None = None
) -> list[Estimate]:
    """Returns the rows of estimates.csv. `value` is the π of a file that has no `estimate`."""
    if estimate is None:
        return [] if value is None else [Estimate("partisanship", term, value)]
    count = estimate.person_count
    return [
        Estimate("partisanship", term, estimate.value, estimate.interval, account_count=count),
        Estimate("partisanship_random_groups", term, estimate.random_value, account_count=count),
    ]


def _format_bounds(interval: Sequence[float]) -> str:
    return "{:.3f} to {:.3f}".format(*interval)
