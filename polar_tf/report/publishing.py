"""Writing, summarizing and loading the result of any study.

A new study needs a `ReportedResult` subclass here, and an entry in `_TYPES_BY_STUDY`.
"""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from polar_tf.errors import InputError
from polar_tf.report import (
    clusters,
    comparison,
    headline,
    measurement,
    pairs,
    pairs_text,
    sweep,
    topics,
    topics_text,
    trend,
    trend_text,
)
from polar_tf.report.directory import write_report_directory
from polar_tf.report.page import PAGE_FILE, Page
from polar_tf.results.base import Result
from polar_tf.results.clusters import Clusters
from polar_tf.results.comparison import RunComparison
from polar_tf.results.measurement import Measurement
from polar_tf.results.pairs import Pairs
from polar_tf.results.serialization import (
    RESULT_FILE,
    encode_result,
    find_result_file,
    read_result,
)
from polar_tf.results.sweep import Sweep
from polar_tf.results.topics import Topics
from polar_tf.results.trend import Trend

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ReportedResult:
    """A mixin for result structs: their tables, figures, summary and notebook display."""

    __slots__ = ()

    def summarize(self) -> str:
        """Returns the summary as plain text."""
        raise NotImplementedError

    def build_page(self) -> Page:
        """Returns the report's page, tables and figures."""
        raise NotImplementedError

    @property
    def report(self) -> Path | None:
        """The path of the report's page. It is not a field, because result.json holds no path."""
        return vars(self).get("report")

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The report's tables as Polars data frames, by name."""
        page = self.build_page()
        return {table.name: table.to_frame() for table in page.all_tables} | dict(page.frames)

    @property
    def figures(self) -> dict[str, str]:
        """The captions of the report's figures, by the name that `plot` takes."""
        return {figure.name: figure.caption for figure in self.build_page().figures}

    def plot(self, name: str, ax: Axes | None = None) -> Axes:
        """Draws the figure `name` on `ax`, or on a new pyplot figure, and returns the Axes."""
        figures = {figure.name: figure for figure in self.build_page().figures}
        if name not in figures:
            raise InputError(f"name must be one of {', '.join(figures)}, but is {name!r}.")
        return figures[name].plot(ax)

    def __repr__(self) -> str:
        return self.summarize()

    def _repr_html_(self) -> str:
        return self.build_page().render_iframe()

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), vars(self)  # msgspec alone would not pickle `report`


class MeasurementResult(ReportedResult, Measurement, frozen=True, dict=True):
    summarize = headline.summarize_measurement
    build_page = measurement.build_measurement_page


class TrendResult(ReportedResult, Trend, frozen=True, dict=True):
    summarize = trend_text.summarize_trend
    build_page = trend.build_trend_page


class PairsResult(ReportedResult, Pairs, frozen=True, dict=True):
    summarize = pairs_text.summarize_pairs
    build_page = pairs.build_pairs_page


class TopicsResult(ReportedResult, Topics, frozen=True, dict=True):
    summarize = topics_text.summarize_topics
    build_page = topics.build_topics_page


class SweepResult(ReportedResult, Sweep, frozen=True, dict=True):
    summarize = sweep.summarize_sweep
    build_page = sweep.build_sweep_page


class ClusterResult(ReportedResult, Clusters, frozen=True, dict=True):
    summarize = clusters.summarize_clusters
    build_page = clusters.build_clusters_page


class ComparisonResult(ReportedResult, RunComparison, frozen=True, dict=True):
    summarize = comparison.summarize_comparison
    build_page = comparison.build_comparison_page


_TYPES_BY_STUDY: dict[str, Any] = {
    "measure": MeasurementResult,
    "pairs": PairsResult,
    "trend": TrendResult,
    "topics": TopicsResult,
    "sweep": SweepResult,
    "cluster": ClusterResult,
}


def load_result(path: str | os.PathLike[str]) -> Any:
    """Loads the result of any study, as the study returned it.

    Args:
        path: A work directory, a report directory or a result.json.

    Raises:
        InputError: `path` holds no result, or one in a newer format.
    """
    result_file = find_result_file(Path(path).expanduser())
    result = read_result(result_file, _TYPES_BY_STUDY)
    if (page_file := result_file.with_name(PAGE_FILE)).is_file():
        vars(result)["report"] = page_file.absolute()
    return result


def write_report[T: Result](result: T, directory: Path) -> T:
    """Writes the report and result.json, and returns what `load_result(directory)` would."""
    contents = _to_reported(result).build_page().render_files()
    # Last, so that a report with a result.json is complete.
    contents[RESULT_FILE] = encode_result(result)
    write_report_directory(Path(directory), contents)
    return load_result(Path(directory) / RESULT_FILE)


def summarize_result(result: Result) -> str:
    """Returns the summary of any study's result, as plain text."""
    return _to_reported(result).summarize()


def _to_reported(result: Result) -> ReportedResult:
    # Through JSON, so that a report is the same whether its result was computed or loaded.
    fields = json.loads(encode_result(result))
    return msgspec.convert(fields, _TYPES_BY_STUDY[result.study], str_keys=True)
