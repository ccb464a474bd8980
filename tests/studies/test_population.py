"""Which accounts a study tests, and how its report says so."""

import numpy as np
import polars as pl
import pytest

from polar_tf.report.headline import summarize_measurement
from polar_tf.report.methods import describe_methods
from polar_tf.studies import measure, sweep_plan, trend
from polar_tf.studies.runner import RunOutputs
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.study_options.sweep import SweepOptions
from polar_tf.study_options.trend import TrendOptions
from tests.measurements import add_partisan_word, make_corpus


@pytest.fixture(autouse=True)
def skip_records(monkeypatch):
    """Avoids TensorFlow: the TF-IDF baseline reads the tables, not the records."""
    monkeypatch.setattr("polar_tf.studies.prepare.ensure_records", lambda *_: None)
    monkeypatch.setattr("polar_tf.training.summaries.Summaries.write_hparams", lambda *_: None)


def make_inputs(post_counts, **covariates):
    """Returns the options for a corpus with two accounts, one of each group, for each count."""
    corpus = make_corpus(
        add_partisan_word,
        account_count=2 * len(post_counts),
        sample_days=lambda rng, account, _: np.linspace(0, 360, post_counts[account // 2]),
        **covariates,
    )
    return {"posts": corpus.posts, "accounts": corpus.accounts, "model": "tfidf_svm"}


def run_measurement(directory, **options):
    study = measure.plan_measurement(MeasureOptions(**({"checks": False} | options)))
    return study.analyze(RunOutputs(directory))


def get_summary(result):
    return " ".join(summarize_measurement(result).split())


def test_default_tests_most_accounts_and_says_how_many(tmp_path):
    result = run_measurement(tmp_path, **make_inputs([1, 2, 3, 4, 5] * 6 + [20] * 10))
    assert (result.posts_per_example, result.provenance.options["min_tokens"]) == (2, 10)
    assert (result.accounts["left"], result.total_accounts["left"]) == (34, 40)
    assert "tested on 68 of 80 accounts" in get_summary(result)
    assert "the largest of 20, 10, 5, 2 and 1" in describe_methods(result)
    assert not result.warnings


@pytest.mark.parametrize("match_on", [(), "level"])
def test_requested_size_is_obeyed_and_its_loss_is_a_warning(tmp_path, match_on):
    inputs = make_inputs([2] * 30 + [20] * 10, level=["x"] * 40 + ["y"] * 40)
    result = run_measurement(tmp_path, posts_per_example=20, match_on=match_on, **inputs)
    assert "tested on 20 of 80 accounts" in get_summary(result)
    assert "Only 10 of 40 accounts of “left”" in result.warnings[0]
    assert "--posts_per_example=20" in result.warnings[0]
    assert "the largest of 20" not in describe_methods(result)


def test_train_and_test_column_is_one_split(tmp_path):
    inputs = make_inputs([2] * 30, fold=np.repeat(["Train", "dev", "TEST"], 20))
    result = run_measurement(tmp_path, **inputs)
    scores = pl.read_parquet(tmp_path / "private" / "scores.parquet")
    assert scores["account"].to_list() == list(range(40, 60))
    assert (result.tested_folds, result.warnings) == (1, ())
    assert "the given split" in describe_methods(result)


def test_trend_counts_posts_within_periods(tmp_path):
    options = make_inputs([10] * 15 + [24] * 10) | {"model": "linear", "period": "quarter"}
    chosen, requested = (
        trend.plan_trend(
            TrendOptions(posts_per_example=size, draws=1, checks=False, folds=2, **options)
        ).analyze(RunOutputs(tmp_path))
        for size in (None, 5)
    )
    assert (chosen.posts_per_example, len(chosen.rows), chosen.warnings) == (2, 4, ())
    assert "only 40% of “left”" in requested.warnings[0]


@pytest.mark.parametrize(
    ("axis", "expected"), [("max_posts=5,20", [5, 5]), ("posts_per_example=5,20", [5, 20])]
)
def test_sweep_cells_share_one_size_unless_it_is_an_axis(axis, expected):
    plan = sweep_plan.build_sweep_plan(SweepOptions(grid=[axis], **make_inputs([20] * 10)))
    assert [cell.experiment.dataset.tables.posts_per_example for cell in plan.cells] == expected
