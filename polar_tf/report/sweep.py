"""The page and the summary of a sweep."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from polar_tf.report import figures, headline
from polar_tf.report.estimates import Estimate
from polar_tf.report.formatting import (
    format_code,
    format_interval,
    format_list,
    format_percent,
    sanitize_text,
)
from polar_tf.report.page import Page
from polar_tf.report.repairs import build_repairs_tables, describe_preparation, list_summary_lines
from polar_tf.report.styles import GroupStyles
from polar_tf.report.tables import Column, Table, build_accuracy_table
from polar_tf.results.base import AccuracyRow
from polar_tf.results.sweep import SkippedCell, Sweep, SweepCell, format_cell_name

_OPTIMISTIC_NOTE = "best, so optimistic"
_SELECTION_CAVEAT = (
    "† The best cell is optimistic: it was selected on its test accounts, and its interval does "
    "not allow for that. So is the best of any row or column."
)
_ROBUSTNESS_CAVEAT = (
    "The cells differ in their data or design, so a higher accuracy does not make one better. "
    "Report the range."
)


def build_sweep_page(sweep: Sweep) -> Page:
    flags = _get_varied_flags(sweep)
    model_inputs: dict[str, dict[str, None]] = {}
    for cell in sweep.cells:
        model_inputs.setdefault(cell.model, {})[headline.describe_input(cell)] = None
    context = {
        "sweep": sweep,
        "finding": _describe_finding(sweep),
        "warnings": _describe_warnings(sweep),
        "caveat": _describe_caveat(sweep),
        "skipped": describe_skipped_cells(sweep.skipped),
        "flag_count": len(flags),
        # The models that read word vectors are those with a token limit.
        "reads_word_vectors": any(cell.tokens_read for cell in sweep.cells),
        "model_inputs": model_inputs,
        "repairs": describe_preparation(sweep),
    }
    caption = "Balanced accuracy with 95% intervals."
    caption += f" After each model: {', '.join(flags)}." if flags else ""
    caption += f" † {_OPTIMISTIC_NOTE.capitalize()}." if sweep.has_best_cell else ""
    figure = figures.build_forest_plot("cells", caption, list(map(_build_row, sweep.cells)))
    tables = [
        _build_grid_table(sweep),
        _build_cells_table(sweep),
        *build_repairs_tables(sweep.repairs),
    ]
    estimates = list(_list_estimates(sweep))
    return Page("sweep.html", context, tables, [figure], estimates, GroupStyles.from_result(sweep))


def _list_estimates(sweep: Sweep) -> Iterator[Estimate]:
    for cell in sweep.cells:
        row = cell.to_row(format_cell_name(cell.settings))
        yield Estimate.from_row("accuracy", row)
        if cell.above_lstm:
            yield Estimate.from_difference("above_lstm", row.name, cell.above_lstm)


def summarize_sweep(sweep: Sweep) -> str:
    """Returns the summary as plain text."""
    lines = [
        f"  {format_percent(cell.accuracy):>6} ({format_interval(cell.interval)})  "
        f"{format_cell_name(cell.settings)}{' †' * cell.optimistic}"
        for cell in sweep.cells
    ]
    notes = [_describe_caveat(sweep)] * (len(lines) > 1) + describe_skipped_cells(sweep.skipped)
    notes += list_summary_lines(sweep.repairs)
    notes += [f"Warning: {warning}" for warning in _describe_warnings(sweep)]
    return "\n".join(map(sanitize_text, [_describe_finding(sweep), "", *lines, "", *notes])).strip()


def describe_skipped_cells(skipped: Sequence[SkippedCell]) -> list[str]:
    """Returns one sentence for each reason why models were not run."""
    models: dict[str, dict[str, None]] = {}
    for cell in skipped:
        models.setdefault(cell.reason, {})[cell.settings["model"]] = None
    return [f"Not run: {format_list(list(names))}. {reason}" for reason, names in models.items()]


def _describe_finding(sweep: Sweep) -> str:
    if len(sweep.cells) == 1:
        return headline.describe_finding(sweep.cells[0])
    first, second = sweep.groups
    accuracies = [cell.accuracy for cell in sweep.cells]
    return (
        f"Over {len(accuracies)} configurations, the accuracy of telling {first} from {second} "
        f"ranged from {format_interval((min(accuracies), max(accuracies)))}. Chance is 50%."
    )


def _describe_caveat(sweep: Sweep) -> str:
    if len(sweep.cells) == 1:
        return ""
    return _SELECTION_CAVEAT if sweep.has_best_cell else _ROBUSTNESS_CAVEAT


def _describe_warnings(sweep: Sweep) -> list[str]:
    return [f"{format_cell_name(c.settings)}: {text}" for c in sweep.cells for text in c.warnings]


def _get_varied_flags(sweep: Sweep) -> list[str]:
    """Returns the flags of the grid, other than the model, that some measured cell reads."""
    return [f for f in list(sweep.grid)[1:] if any(f in cell.settings for cell in sweep.cells)]


def _build_row(cell: SweepCell) -> AccuracyRow:
    return cell.to_row(", ".join(map(str, cell.settings.values())) + " †" * cell.optimistic)


def _build_flag_column(flag: str) -> Column:
    return Column(format_code(flag).capitalize(), csv_header=flag)


def _build_grid_table(sweep: Sweep) -> Table:
    """Builds the paper's Table 4: a column per model, and a row per setting of the other flags."""
    flags = _get_varied_flags(sweep)
    models = list(dict.fromkeys(cell.model for cell in sweep.cells))

    def find_entry(model: str, values: Sequence[Any]) -> tuple[float, float, float, str] | None:
        requested = {"model": model, **dict(zip(flags, values, strict=True))}
        for cell in sweep.cells:
            if cell.settings.items() <= requested.items():
                return cell.accuracy, *cell.interval, _OPTIMISTIC_NOTE * cell.optimistic
        return None

    def format_entry(entry: tuple[float, float, float, str]) -> str:
        accuracy, low, high = (f"{100 * share:.1f}" for share in entry[:3])
        return f"{accuracy}{'†' * bool(entry[3])} ({low}–{high})"

    columns = list(map(_build_flag_column, flags))
    columns += [Column(m, format_entry, (m, f"{m} low", f"{m} high", f"{m} note")) for m in models]
    rows = [
        (*values, *(find_entry(model, values) for model in models))
        for values in itertools.product(*(sweep.grid[flag] for flag in flags))
    ]
    footnote = f"; † {_OPTIMISTIC_NOTE}" if sweep.has_best_cell else ""
    return Table("grid", f"Balanced accuracy in percent (95% interval){footnote}", columns, rows)


def _build_cells_table(sweep: Sweep) -> Table:
    cells = sweep.cells
    keys = {
        f: [cell.settings.get(f) for cell in cells] for f in ("model", *_get_varied_flags(sweep))
    }
    table = build_accuracy_table(
        "cells", "Balanced accuracy of each configuration", keys, list(map(_build_row, cells))
    )
    table = replace(table, columns=[*map(_build_flag_column, keys), *table.columns[len(keys) :]])
    table = table.append_column(Column("Note"), [_OPTIMISTIC_NOTE * c.optimistic for c in cells])
    gains = [cell.above_lstm for cell in cells]
    return table.append_differences("Points above lstm, paired", "Above lstm", gains)
