"""Compares two finished runs of the main job, from their private scores."""

import math
import os
from collections.abc import Mapping
from typing import Any

from polar_tf.errors import InputError
from polar_tf.report.publishing import (
    ComparisonResult,
    MeasurementResult,
    ReportedResult,
    load_result,
)
from polar_tf.results.base import MIN_P_VALUE, Provenance
from polar_tf.statistics.accuracy import AccountValues, OutOfFoldPredictions
from polar_tf.statistics.runs import compute_run_difference
from polar_tf.studies.scores import read_scores

_SCORES_FILE = "private/scores.parquet"
_FILE_OPTIONS = ("ignore_terms", "word_vectors")


def compare_results(
    first: MeasurementResult | str | os.PathLike[str],
    second: MeasurementResult | str | os.PathLike[str],
) -> ComparisonResult:
    """Tests the accuracy of `first` minus that of `second`, and lists the options that differ.

    Accounts are matched by their ids, and the test is paired on those that both runs tested.

    Args:
        first, second: Results of `measure`, or their work directories.

    Raises:
        InputError: A run is of another study, or its work directory lacks its private scores.
    """
    first_result, first_predictions = _load_run(first, "first")
    second_result, second_predictions = _load_run(second, "second")
    difference = compute_run_difference(first_predictions, second_predictions)
    before, after = first_result.provenance, second_result.provenance
    inputs = _find_differences(before.fingerprints, after.fingerprints)
    return ComparisonResult(
        first=first_result,
        second=second_result,
        difference=difference.overall.value,
        interval=difference.overall.interval,
        p_value=max(difference.overall.p_value, MIN_P_VALUE),
        shared_account_count=difference.shared_count,
        regrouped_account_count=difference.regrouped_count,
        shared_difference=difference.shared,
        options=_find_differences(_get_options(before), _get_options(after)),
        versions=_find_differences(before.versions, after.versions),
        inputs=tuple(name for name in inputs if name not in _FILE_OPTIONS),
    )


def _load_run(run: object, position: str) -> tuple[MeasurementResult, OutOfFoldPredictions]:
    if isinstance(run, str | os.PathLike):
        name, result = f"The {position} run, {os.fspath(run)},", load_result(run)
    elif isinstance(run, ReportedResult):
        name, result = f"The {position} run", run
    else:
        raise InputError(
            f"{position} must be a result or a work directory, but is a {type(run).__name__}."
        )
    if not isinstance(result, MeasurementResult):
        raise InputError(
            f"{name} is not a result of train. Only those can be compared: the other studies test "
            "their own differences."
        )
    directory = result.report and result.report.resolve().parent.parent
    predictions = directory and read_scores(directory / _SCORES_FILE)
    remedy = "Repeat it with python -m polar_tf.train --flagfile=WORKDIR/flags.cfg."
    if not predictions:
        raise InputError(
            f"{name} has no readable {_SCORES_FILE} beside its report directory, so its "
            f"accounts cannot be paired. A copied report and a run of release 0.1.0 have none. "
            f"{remedy}"
        )
    accuracy = AccountValues.from_predictions(predictions).balanced_mean
    if len(predictions.scores) != result.examples or not math.isclose(accuracy, result.accuracy):
        raise InputError(
            f"{name} has the accuracy {result.accuracy:.2%} on {result.examples:,} examples, but "
            f"the scores in {directory} give {accuracy:.2%} on {len(predictions.scores):,}: they "
            f"are from another run. {remedy}"
        )
    return result, predictions


def _get_options(provenance: Provenance) -> dict[str, Any]:
    """Returns the public options, with a fingerprint in place of each file's path."""
    files = provenance.fingerprints.items()
    return {**provenance.options, **{k: f"file {v}" for k, v in files if k in _FILE_OPTIONS}}


def _find_differences(
    first: Mapping[str, Any], second: Mapping[str, Any]
) -> dict[str, tuple[Any, Any]]:
    pairs = {name: (first.get(name), second.get(name)) for name in {**first, **second}}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
