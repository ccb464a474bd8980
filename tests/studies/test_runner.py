import logging
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import polar_tf
from polar_tf.studies import experiment, runner
from tests.commands import run_command


@pytest.fixture
def options(study):
    return study(text_signal=0.7) | {"model": "tfidf_svm", "checks": False}


@pytest.fixture
def evaluations(monkeypatch):
    calls, evaluate = [], experiment.evaluate_model
    monkeypatch.setattr(experiment, "evaluate_model", lambda *a: calls.append(a) or evaluate(*a))
    return calls


def test_rerun_is_skipped_only_if_nothing_changed(options, evaluations, monkeypatch, tmp_path):
    expected = polar_tf.measure(**options)
    assert polar_tf.measure(**options) == expected
    assert len(evaluations) == 1

    restyled = polar_tf.measure(**options, colors={"Coast": "#123456"})
    assert restyled.appearance.colors == {"Coast": "#123456"}
    assert "#123456" in restyled.report.read_text()
    run_command("render", f"--workdir={options['workdir']}", "--labels=Coast=Shore")
    assert polar_tf.measure(**options) == expected
    assert len(evaluations) == 1
    assert not Path(options["workdir"], "earlier").exists()

    expected.report.unlink()
    assert polar_tf.measure(**options).report.is_file()
    assert len(evaluations) == 2

    # An excluded name changes no data, but is withheld from the terms.
    (tmp_path / "excluded.txt").write_text("harbour\n")
    options["exclude_accounts"] = tmp_path / "excluded.txt"
    assert polar_tf.measure(**options).dataset == expected.dataset
    assert len(evaluations) == 3

    monkeypatch.setattr(runner, "compute_code_fingerprint", lambda: "upgraded")
    polar_tf.measure(**options)
    assert len(evaluations) == 4


def test_saved_scores_reproduce_accuracy_and_name_no_account(options):
    result = polar_tf.measure(**options)
    scores = pl.read_parquet(Path(options["workdir"], "private", "scores.parquet"))
    assert scores["example"].to_list() == list(range(result.examples))
    assert all(dtype.is_numeric() for dtype in scores.dtypes)
    by_account = scores.group_by("label", "account").agg(
        is_correct=((pl.col("score") > 0) == pl.col("label").cast(bool)).mean()
    )
    by_group = by_account.group_by("label").agg(pl.mean("is_correct"))
    assert np.mean(by_group["is_correct"].to_numpy()) == pytest.approx(result.accuracy)


def test_unusable_gpus_stop_run_before_reading(options, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr("tensorflow.config.get_visible_devices", lambda _: [])
    with pytest.raises(polar_tf.InputError, match="allocates GPUs"):
        polar_tf.measure(**options | {"model": "fusion", "posts": "missing.csv"})


def test_logger_level_silences_a_run(options, capsys):
    logger = logging.getLogger("polar_tf")
    polar_tf.measure(**options)
    assert "Building the data set" in capsys.readouterr().err
    logger.setLevel(logging.WARNING)
    try:
        polar_tf.measure(**options, seed=1)
    finally:
        logger.setLevel(logging.INFO)
    assert capsys.readouterr() == ("", "")
