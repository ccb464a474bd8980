"""Tables for the page, for spreadsheets and for LaTeX. User text is escaped in all three."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import polars as pl

from polar_tf.corpus.ledger import FollowerCounts, Ledger
from polar_tf.report import formatting, latex
from polar_tf.report.styles import GroupStyles
from polar_tf.results.base import AccuracyRow
from polar_tf.statistics.comparison import Difference

_FORMULA_START = re.compile(r"\s*[=+\-@＝＋－＠]")


@dataclass(frozen=True)
class Column:
    """A column of a table.

    Attributes:
        formatter: Formats a numeric value. None for a column of text.
        csv_headers: For tuple values, the CSV header of each item.
        csv_header: For other values, the CSV header. Default: `title`.
    """

    title: str
    formatter: Callable[[Any], str] | None = None
    csv_headers: tuple[str, ...] = ()
    csv_header: str = ""

    def format_value(self, value: Any) -> str:
        return "" if value is None else formatting.sanitize_text((self.formatter or str)(value))

    def split_value(self, value: Any) -> Sequence[Any]:
        """Returns the CSV cells of `value`."""
        if not self.csv_headers:
            return [value]
        return [None] * len(self.csv_headers) if value is None else value


@dataclass(frozen=True)
class Table:
    """A table.

    Attributes:
        name: Its key in `result.tables`, its file stem and its LaTeX label.
        title: A caption that a journal could print: a noun phrase without a full stop.
        rows: Unrounded numbers, never formatted ones, and None where a value is missing.
        note: Sentences that follow `title` in the LaTeX caption, where no page explains the table.
        has_byte_order_mark: Whether the CSV file starts with one, which makes Excel read UTF-8.
    """

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    note: str = ""
    has_byte_order_mark: bool = True

    @property
    def cells(self) -> list[list[str]]:
        """The formatted values, [rows, columns]."""
        return [list(map(Column.format_value, self.columns, row, strict=True)) for row in self.rows]

    def append_column(self, column: Column, values: Iterable[Any]) -> Self:
        """Returns a copy with one more column."""
        rows = [(*row, value) for row, value in zip(self.rows, values, strict=True)]
        return replace(self, columns=[*self.columns, column], rows=rows)

    def append_differences(
        self, title: str, csv_header: str, differences: Sequence[Difference | None]
    ) -> Self:
        """Returns a copy with a column of paired differences, unless all are None."""
        if not any(differences):
            return self
        headers = (csv_header, *(f"{csv_header} {part}" for part in ("low", "high", "p")))
        column = Column(title, lambda values: formatting.format_difference(*values[:3]), headers)
        return self.append_column(
            column, [d and (d.value, *d.interval, d.p_value) for d in differences]
        )

    def to_frame(self) -> pl.DataFrame:
        """Returns the columns of the CSV file as a data frame."""
        headers, rows = self._split_values()
        columns: dict[str, pl.Series] = {}
        for index, header in enumerate(headers):
            while header in columns:  # a group may have the name of another column
                header += "_"
            columns[header] = pl.Series([row[index] for row in rows], strict=False)
        return pl.DataFrame(columns)

    def to_csv(self) -> str:
        """Returns the table as CSV, with unrounded numbers."""
        headers, rows = self._split_values()
        buffer = io.StringIO()
        # Quotes keep a cell whole where the spreadsheet splits on semicolons too.
        writer = csv.writer(buffer, quoting=csv.QUOTE_STRINGS)
        writer.writerows(map(_escape_formulas, [headers, *rows]))
        return "\ufeff" * self.has_byte_order_mark + buffer.getvalue()

    def _split_values(self) -> tuple[list[str], list[list[Any]]]:
        """Returns the CSV headers and rows, in which each item of a tuple has its own column."""
        headers = [x for c in self.columns for x in c.csv_headers or [c.csv_header or c.title]]
        rows = [
            list(chain.from_iterable(map(Column.split_value, self.columns, row, strict=True)))
            for row in self.rows
        ]
        return headers, rows

    def to_latex(self, label: str) -> str:
        """Returns a LaTeX table, which needs the booktabs package."""
        headers = [column.title for column in self.columns]
        is_numeric = [column.formatter is not None for column in self.columns]
        caption = f"{self.title}. {self.note}".strip()
        return latex.format_table(caption, label, headers, self.cells, is_numeric)


def build_accuracy_table(
    name: str,
    title: str,
    keys: Mapping[str, Sequence[Any]],
    rows: Sequence[AccuracyRow | None],
    *,
    include_tests: bool = True,
) -> Table:
    """Builds a table of accuracies.

    Args:
        keys: The leading text columns, by title.
        rows: None leaves the estimate's cells empty.
        include_tests: Whether to add the p-values and the numbers of accounts.
    """
    columns = {
        "accuracy": Column("Accuracy", formatting.format_percent),
        "interval": Column("95% interval", formatting.format_interval, ("Low", "High")),
    }
    note = "Accuracy is balanced between the groups, on held-out accounts; chance is 50%."
    if include_tests:
        note += " p is one-sided, against chance."
        columns["p_value"] = Column("p", formatting.format_probability)
        columns["accounts"] = Column("Accounts", formatting.format_count)
    table = Table(
        name, title, list(map(Column, keys)), list(zip(*keys.values(), strict=True)), note
    )
    for field, column in columns.items():
        table = table.append_column(column, [row and getattr(row, field) for row in rows])
    differences = [row.difference if row else None for row in rows]
    return table.append_differences("Points above the first row", "Difference", differences)


def build_ledger_table(name: str, noun: str, ledger: Ledger) -> Table:
    """Builds the table of a ledger. `noun` names its rows in the plural, such as "posts"."""
    dropped = {f"Dropped: {formatting.format_code(r)}": n for r, n in ledger.dropped.items()}
    counts = {"Read": ledger.read, **dropped, "Kept": ledger.kept}
    columns = (
        Column("Step"),
        Column(noun.title(), formatting.format_count),
        Column("Share", formatting.format_percent),
    )
    rows = [(step, count, count / max(ledger.read, 1)) for step, count in counts.items()]
    return Table(name, f"{noun.title()} read, dropped and kept", columns, rows)


def build_followers_table(followers: FollowerCounts, styles: GroupStyles) -> Table:
    titles = ("Followers", "In both lists, and left out", "In this list only")
    columns = [Column("List"), *(Column(title, formatting.format_count) for title in titles)]
    rows = [
        (styles.get_label(name), count, followers.both, followers.only[name])
        for name, count in followers.listed.items()
    ]
    return Table("followers", "Follower lists", columns, rows)


def encode_frame(frame: pl.DataFrame) -> bytes:
    """Returns CSV that is escaped like that of `Table.to_csv`, for a table of any length."""
    texts = pl.col(pl.String).str.replace_all(f"[{formatting.CONTROL_CHARACTERS}]+", " ")
    escaped = frame.with_columns(texts.str.replace(f"^{_FORMULA_START.pattern}", "'$0"))
    escaped.columns = _escape_formulas(frame.columns)
    return ("\ufeff" + escaped.write_csv(quote_style="non_numeric")).encode()


def _escape_formulas(values: Iterable[Any]) -> list[Any]:
    """Prefixes an apostrophe to text that a spreadsheet would evaluate as a formula."""
    cells = [formatting.sanitize_text(x) if isinstance(x, str) else x for x in values]
    return [f"'{x}" if isinstance(x, str) and _FORMULA_START.match(x) else x for x in cells]
