"""What every study does around its analysis: workers, the work directory, reuse and the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from msgspec import structs

from polar_tf import files
from polar_tf.data.examples import ExampleTables
from polar_tf.diagnostics.term_contexts import find_term_contexts
from polar_tf.progress import log_if_slow, logger
from polar_tf.report.publishing import load_result, write_report
from polar_tf.report.styles import resolve_appearance
from polar_tf.report.tables import encode_frame
from polar_tf.results.base import Result, Term
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.studies import workdir
from polar_tf.studies.prepare import CorpusSummary, write_sample_if_no_posts
from polar_tf.studies.provenance import compute_code_fingerprint
from polar_tf.studies.scores import write_scores
from polar_tf.study_options.base import StudyOptions
from polar_tf.study_options.measure import ModelOptions
from polar_tf.training.checkpoints import TRAINING_VERSION, CheckpointStore
from polar_tf.training.summaries import Summaries
from polar_tf.training.workers import check_allocated_gpus, find_worker, join_workers


@dataclass(frozen=True)
class RunOutputs:
    """The private outputs of a run. Workers other than the chief only read its checkpoints.

    Attributes:
        subdirectory: Holds the models and curves of one sweep cell or period, if not empty.
    """

    directory: Path
    is_chief: bool = True
    subdirectory: str = ""

    @property
    def checkpoints(self) -> CheckpointStore:
        return CheckpointStore(self.directory / "checkpoints", self.is_chief)

    @property
    def summaries(self) -> Summaries:
        return Summaries(
            self.directory / "tensorboard" / self.subdirectory if self.is_chief else None
        )

    @property
    def model_directory(self) -> Path | None:
        parent = (
            self.directory / "models" / self.subdirectory if self.subdirectory else self.directory
        )
        return parent / "models" if self.is_chief else None

    def save_predictions(
        self, predictions: OutOfFoldPredictions, account_ids: pl.Series | None = None
    ) -> None:
        """Writes `private/scores[-SUBDIRECTORY].parquet`. `account_ids` are by account index."""
        if self.is_chief:
            write_scores(self._get_private_path("scores", "parquet"), predictions, account_ids)

    def save_term_contexts(self, tables: ExampleTables, terms: Sequence[Term], seed: int) -> None:
        """Writes `private/term_contexts[-SUBDIRECTORY].csv`, from the posts of a view."""
        if self.is_chief:
            contexts = find_term_contexts(tables, terms, seed)
            files.write_bytes(
                self._get_private_path("term_contexts", "csv"), encode_frame(contexts)
            )

    def _get_private_path(self, stem: str, extension: str) -> Path:
        suffix = f"-{self.subdirectory}" if self.subdirectory else ""
        return self.directory / "private" / f"{stem}{suffix}.{extension}"


@dataclass(frozen=True, kw_only=True)
class Study:
    """An analysis whose inputs have been read and validated.

    Attributes:
        name: Begins the name of the default work directory.
        key: The JSON-serializable identity of the run. Another run's outputs are archived.
        directory_key: Ends the name of the default work directory, in place of `key`.
        report_key: Any further input of the report, besides the options and `summary`.
        is_reusable: Whether a finished run's result can be returned without calling `analyze`.
    """

    name: str
    key: object
    analyze: Callable[[RunOutputs], Result]
    summary: CorpusSummary
    directory_key: str | None = None
    report_key: object = None
    is_reusable: bool = True


def run_study[OptionsT: StudyOptions](plan: Callable[[OptionsT], Study], options: OptionsT) -> Any:
    """Returns the result as `load_result` would, or None on a worker other than the chief."""
    workdir.validate_run_directory(options)
    strategy_name = options.strategy if isinstance(options, ModelOptions) else "auto"
    if isinstance(options, ModelOptions) and options.model_spec.requires_tensorflow:
        check_allocated_gpus()
    is_distributed = join_workers(strategy_name) is not None
    study = plan(options)
    appearance = resolve_appearance(
        options, study.summary.groups, is_selection=bool(options.groups)
    )
    fingerprint = files.compute_fingerprint(TRAINING_VERSION, study.key)
    directory = workdir.get_run_directory(
        options, study.name, study.directory_key or fingerprint, study.summary.groups
    )
    if not find_worker(strategy_name).is_chief:
        study.analyze(RunOutputs(directory, is_chief=False))
        return None
    completion_key = files.compute_fingerprint(
        options.to_public_dict(),
        study.summary.fingerprint,
        study.report_key,
        compute_code_fingerprint(),
    )
    with workdir.open_run_directory(directory, options, fingerprint, study.summary.parse_errors):
        # The other workers would wait for a chief that returned early.
        if (
            study.is_reusable
            and not is_distributed
            and workdir.is_complete(directory, completion_key)
        ):
            logger.info(f"{directory} already holds the result of this run.")
            result = load_result(directory)
            if result.appearance == appearance:
                return result
        else:
            result = study.analyze(RunOutputs(directory))
        result = structs.replace(
            result,
            repairs=study.summary.repairs,
            merged_groups=study.summary.merged_groups,
            appearance=appearance,
        )
        with log_if_slow("Writing the report"):
            result = write_report(result, directory / "report")
        workdir.mark_complete(directory, completion_key)
    return result


def run_and_print[OptionsT: StudyOptions](
    plan: Callable[[OptionsT], Study], options: OptionsT
) -> Any:
    """Runs a study as a command, and prints its summary."""
    result = None if write_sample_if_no_posts(options) else run_study(plan, options)
    if result:
        print(f"{result}\n\nReport: {result.report}")
    return result
