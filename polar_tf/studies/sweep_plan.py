"""The cells of a sweep: their word vectors and data sets, and which of them lack data."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from polar_tf.config.data import DataOptions
from polar_tf.data.examples import ExampleTables
from polar_tf.encoders.vector_files import read_embedding_dim
from polar_tf.encoders.word_vectors import DEFAULT_EMBEDDING_DIM
from polar_tf.errors import InputError
from polar_tf.results.sweep import SkippedCell
from polar_tf.studies.experiment import Experiment, validate_tables
from polar_tf.studies.prepare import CorpusSummary, prepare_dataset, read_corpus_and_summary
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.study_options.sweep import SweepOptions

Settings = Mapping[str, Any]


class PlannedCell(NamedTuple):
    settings: Settings
    options: MeasureOptions
    experiment: Experiment
    summary: CorpusSummary


@dataclass(frozen=True)
class SweepPlan:
    cells: list[PlannedCell] = field(default_factory=list)
    skipped: list[SkippedCell] = field(default_factory=list)


class _UnusableDatasetError(Exception):
    """Prevents writing a data set that is insufficient for every cell."""


def build_sweep_plan(options: SweepOptions) -> SweepPlan:
    """Prepares every data set, and raises InputError before any model is fitted."""
    plan = _prepare_cells(options)
    # A default that differed between data sets would be mistaken for an effect of the grid.
    for flag in ("posts_per_example", "min_tokens"):
        if flag in options.axes:
            break
        values = {getattr(cell.experiment.dataset.tables, flag) for cell in plan.cells}
        if len(values) > 1:
            options = dataclasses.replace(options, **{flag: min(values)})
            plan = _prepare_cells(options)
    return plan


def _prepare_cells(options: SweepOptions) -> SweepPlan:
    vector_files = _get_files_by_dimension(options)
    data_flags = options.axes.keys() & {spec.name for spec in DataOptions.get_specs()}
    cells_by_dataset: dict[tuple, list[tuple[Settings, MeasureOptions]]] = {}
    for settings in options.get_cells():
        cells = cells_by_dataset.setdefault(tuple(settings[flag] for flag in data_flags), [])
        cells.append(
            (settings, _set_word_vectors(options.get_cell_options(settings), vector_files))
        )
    plan = SweepPlan()
    for cells in cells_by_dataset.values():
        _add_dataset(plan, cells)
    if not plan.cells:
        raise InputError(plan.skipped[0].reason)
    return plan


def _add_dataset(plan: SweepPlan, cells: Sequence[tuple[Settings, MeasureOptions]]) -> None:
    """Prepares the data set that `cells` share, and adds each cell to `plan`."""
    valid_cells = []

    def validate_cells(tables: ExampleTables) -> None:
        for settings, options in cells:
            try:
                validate_tables(tables, options)
                valid_cells.append((settings, options))
            except InputError as error:
                plan.skipped.append(SkippedCell(settings, str(error)))
        if not valid_cells:
            raise _UnusableDatasetError

    data_options = cells[0][1]
    corpus, summary = read_corpus_and_summary(data_options)
    with contextlib.suppress(_UnusableDatasetError):
        dataset = prepare_dataset(corpus, data_options, validate_cells)
        for settings, options in valid_cells:
            plan.cells.append(PlannedCell(settings, options, Experiment(dataset, options), summary))


def _get_files_by_dimension(options: SweepOptions) -> dict[int, str]:
    paths: dict[int, str] = {}
    for path in filter(None, (options.word_vectors, *options.word_vector_files)):
        size = read_embedding_dim(path)
        if not Path(paths.setdefault(size, path)).samefile(path):
            raise InputError(
                f"{paths[size]} and {path} both hold vectors of length {size}. Give one of them."
            )
    return paths


def _set_word_vectors(options: MeasureOptions, paths: Mapping[int, str]) -> MeasureOptions:
    if not paths or not options.model_spec.reads_word_vectors:
        return dataclasses.replace(options, word_vectors=None)
    size = options.embedding_dim or (min(paths) if len(paths) == 1 else DEFAULT_EMBEDDING_DIM)
    if size not in paths:
        # Learned vectors in this cell alone would be mistaken for an effect of the dimension.
        raise InputError(
            f"The grid needs word vectors of length {size}, and the files given have length "
            f"{' and '.join(map(str, paths))}. Add one with --word_vector_files, or use "
            f"--grid=embedding_dim={','.join(map(str, paths))}."
        )
    return dataclasses.replace(options, word_vectors=paths[size])
