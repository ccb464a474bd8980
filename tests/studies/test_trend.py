"""The trend, from synthetic posts to its report."""

import json
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from msgspec.structs import replace

from polar_tf.cli import flags
from polar_tf.corpus.synthetic import GROUPS, SyntheticCorpus
from polar_tf.errors import InputError
from polar_tf.report import event_text
from polar_tf.report.trend import build_trend_page
from polar_tf.report.trend_text import describe_methods, summarize_trend
from polar_tf.studies import runner
from polar_tf.studies import trend as study
from polar_tf.studies.experiment import Experiment
from polar_tf.study_options.trend import TrendOptions

SIZE = 5
NAMES = ("<script>alert(1)</script>", "=1+1")


def make_tables(years):
    """Builds tables from a mapping of year to (account count, posts per account, text lean)."""
    posts, accounts = [], []
    for year, design in years.items():
        year_posts, year_accounts = SyntheticCorpus(*design, seed=year).generate_tables()
        position = pl.int_range(pl.len()).over("account_id")
        day = pl.duration(days=position * 364 // (design[1] - 1))
        dated = year_posts.with_columns(
            post_id=f"{year}" + pl.col("post_id"), created_at=datetime(year, 1, 1, tzinfo=UTC) + day
        )
        posts.append(dated)
        accounts.append(year_accounts)
    return pl.concat(posts), max(accounts, key=len)


@pytest.fixture
def trend(tmp_path, monkeypatch):
    """Runs the study without drawing its report, which takes most of a small run's time."""
    monkeypatch.setattr(runner, "write_report", lambda result, _: result)
    monkeypatch.setattr(runner.workdir, "mark_complete", lambda *_: None)
    defaults = {"posts_per_example": SIZE, "draws": 3, "checks": False}
    directories = {"workdir": tmp_path / "run", "data_dir": tmp_path / "data"}
    return lambda tables, **options: study.trend(*tables, **(defaults | directories | options))


@pytest.fixture
def samples(monkeypatch):
    """Records the view of each sample that is evaluated."""
    views, evaluate = [], Experiment.evaluate

    def record(experiment, features, **attributes):
        views.append(features.tables)
        return evaluate(experiment, features, **attributes)

    monkeypatch.setattr(Experiment, "evaluate", record)
    return views


def test_tenfold_volume_alone_gives_a_flat_trend(trend):
    tables = make_tables({2020: (80, 5, 0.7), 2021: (100, 15, 0.7), 2022: (160, 25, 0.7)})
    result = trend(tables, draws=6)
    assert (result.verdict, len(result.rows)) == ("none", 3)
    assert np.mean([row.accuracy for row in result.rows]) > 0.55
    assert np.ptp([row.accuracy for row in result.rows]) < 0.1
    assert not result.warnings


@pytest.mark.parametrize(
    ("leans", "verdict"), [((0.55, 0.7, 0.9), "rise"), ((0.9, 0.5, 0.9), "uneven")]
)
def test_planted_change_is_found(trend, leans, verdict):
    tables = make_tables({2020 + year: (60, 15, lean) for year, lean in enumerate(leans)})
    result = trend(tables, checks=True)
    assert result.verdict == verdict
    assert np.argmin([period.partisanship for period in result.periods]) == np.argmin(leans)
    assert ("harbour", GROUPS[0]) in [(t.text, t.group) for t in result.periods[2].terms]
    assert not result.periods[np.argmin(leans)].terms


def test_every_draw_has_one_size_one_period_and_the_same_folds(trend, samples):
    result = trend(make_tables({2020: (30, 13, 0.7), 2021: (80, 27, 0.7)}))
    assert (result.accounts_per_group, result.examples_per_account, len(samples)) == (15, 2, 6)
    folds = set()
    for sample, year in zip(samples, [2020] * 3 + [2021] * 3, strict=True):
        posts = sample.posts.filter(pl.col("example") >= 0)
        assert set(posts["created_at"].dt.year()) == {year}
        assert posts["account"].unique_counts().to_list() == [2 * SIZE] * 30
        assert sample.get_units()["label"].mean() == 0.5
        folds |= set(sample.get_units()["account", "fold"].rows())
    assert len(folds) == len(dict(folds))
    assert result.periods[0].accounts == 30 < result.periods[1].accounts


def test_panel_separates_new_accounts_from_change(trend):
    stable = make_tables({2020: (30, 15, 0.5), 2021: (30, 15, 0.5)})[0]
    posts, accounts = make_tables({2021: (200, 15, 1.0)})
    newcomers = posts.join(stable, on="account_id", how="anti")
    tables = pl.concat([stable, newcomers]), accounts
    assert trend(tables).verdict == "rise"
    panel = trend(tables, panel=True)
    assert panel.verdict == "none"
    assert panel.ledger.dropped == {"account_not_in_panel": newcomers.height}
    assert "fixed panel" in describe_methods(panel)


def test_sparse_periods_are_missing_and_counted_in_ledger(trend):
    posts, accounts = make_tables({2018: (40, 12, 0.6), 2019: (6, 10, 0.6), 2021: (40, 12, 0.9)})
    undated = posts.head(3).with_columns(created_at=None, post_id="x" + pl.col("post_id"))
    result = trend((pl.concat([posts, undated]), accounts))
    assert [p.period for p in result.periods] == ["2018", "2019", "2020", "2021"]
    assert "has 3 accounts with at least 2 super-tweets, and 20 are needed" in summarize_trend(
        result
    )
    assert [p.accuracy is None for p in result.periods] == [False, True, True, False]
    first, last = result.rows
    assert result.change.slope.value == pytest.approx((last.accuracy - first.accuracy) / 3)
    assert (result.ledger.read, result.ledger.kept) == (posts.height + 3, 800)
    assert result.ledger.dropped == {
        "no_date": 3,
        "left_over_after_last_super_tweet_of_period": 160,
        "in_period_not_measured": 60,
    }


@pytest.mark.parametrize("model", ["fusion", "linear"])
def test_unbalanced_folds_do_not_bias_null_accuracy(trend, model):
    posts, accounts = make_tables({2020: (40, 15, 0.5), 2021: (40, 15, 0.5)})
    # Fold 0 holds 70% of one group, and fold 1 of the other.
    row = np.arange(40)
    result = trend(
        (posts, accounts.with_columns(fold=(row + (row < 12)) % 2)), draws=6, model=model
    )
    assert np.mean([row.accuracy for row in result.rows]) == pytest.approx(0.5, abs=0.07)


def test_longer_posts_and_a_part_of_a_year_are_warned_of(trend):
    posts, accounts = make_tables({2020: (24, 10, 0.7), 2021: (24, 40, 0.7)})
    late = pl.col("created_at").dt.year() == 2021
    posts = posts.with_columns(
        text=pl.col("text") + pl.when(late).then(pl.lit(" a b c")).otherwise(pl.lit(""))
    )
    length, part = trend((posts, accounts), until="2021-06-01", draws=1).warnings
    assert "35 tokens in “2020” and 50 in “2021”" in length
    assert "only a part of 2021" in part


@pytest.mark.parametrize("model", ["linear", "text_svm"])
def test_other_models_resume_and_write_no_records(trend, samples, tmp_path, model):
    tables = make_tables({2020: (24, 10, 0.5), 2021: (60, 20, 1.0)})
    result = trend(tables, model=model, draws=1, timesteps=35)
    assert (result.verdict, result.model, len(samples)) == ("rise", model, 2)
    assert trend(tables, model=model, draws=2, timesteps=35).draws == 2
    assert len(samples) == 4
    assert not list(tmp_path.glob("data/**/*.tfrecord*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "2021-01-01"}, "every dated post is from 2021"),
        ({"accounts_per_group": 13}, "2020, has too little: .* 12 accounts .* 13 are needed"),
        ({"period": "month"}, "No account has 5 posts within one period"),
        ({"model": "lstm_vgg"}, "needs pictures"),
        ({"since": "soon"}, "--since must be a date"),
        ({"event": "2023-01-01"}, "--event names 2023-01-01, but the posts are from 2020-01-01"),
        ({"event": "2021-01-01", "window": "1h"}, "No account posts both"),
        ({"event": "2021-01-01", "accounts_per_group": 13}, "12 accounts .* on each side"),
        ({"breaks": "2019-06-01"}, "--breaks names 2019-06-01"),
        ({"by": "age"}, "no option by"),
    ],
)
def test_input_error_is_raised_before_anything_is_written(trend, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        trend(make_tables({2020: (24, 10, 0.7), 2021: (30, 10, 0.7)}), **options)
    assert not list(tmp_path.iterdir())


EVENT = {"event": "2021-01-01", "window": "1y", "model": "linear", "draws": 1}


def test_planted_step_is_found_and_placebo_date_is_flat(trend):
    tables = make_tables({2019: (40, 10, 0.5), 2020: (40, 10, 0.5), 2021: (40, 10, 1.0)})
    result = trend(tables, **EVENT)
    event, (placebo,) = result.event, result.event.placebos
    assert event.difference == pytest.approx(event.after.accuracy - event.before.accuracy)
    assert event.interval[0] > 0.2
    assert (placebo.date, placebo.after.dates) == ("2020-01-01", event.before.dates)
    assert placebo.p_value > 0.05
    assert "became easier to tell apart: on the same accounts" in summarize_trend(result)
    assert "two windows of 1 year, before 2021-01-01" in describe_methods(result)
    assert not result.warnings

    page = build_trend_page(result)
    estimates = {(row.analysis, row.term): row.estimate for row in page.estimates}
    assert estimates["event_difference", "2021-01-01"] == event.difference
    assert estimates["placebo_difference", "2020-01-01"] == placebo.difference
    page.figures[0].draw(axes := Figure().subplots())
    assert [line.get_xdata()[0] for line in axes.lines if line.get_linestyle() == "--"] == [1.5]

    steady = replace(event, placebos=(replace(placebo, difference=0.6 * event.difference),))
    assert "steady trend" in next(event_text.describe_warnings(steady))
    opposite = replace(event, placebos=(replace(placebo, difference=-event.difference),))
    assert "also occur without the event" in next(event_text.describe_warnings(opposite))
    saturated = replace(event, p_value=0.5, before=replace(event.before, accuracy=0.97))
    assert "too near 100%" in next(event_text.describe_warnings(saturated))


def test_tripled_volume_and_extreme_newcomers_give_no_event_difference(trend, samples):
    stable = make_tables({2020: (40, 4, 0.5), 2021: (40, 12, 0.5)})[0]
    posts, accounts = make_tables({2021: (100, 12, 1.0)})
    posts = pl.concat([stable, posts.join(stable, on="account_id", how="anti")])
    result = trend((posts, accounts), posts_per_example=None, **EVENT)
    assert result.event.p_value > 0.05
    assert result.event.posts_per_example == 2
    before, after = (sample.get_units() for sample in samples[-2:])
    assert before.equals(after)
    assert before["account"].n_unique() == 40
    assert any("only 20 of 50 of “Coast”" in warning for warning in result.warnings)


def test_every_period_between_breaks_is_listed_and_sets_example_size(trend):
    years = {2019: (4, 2, 0.7), 2020: (24, 3, 0.7), 2021: (24, 20, 0.7), 2022: (24, 20, 0.7)}
    options = {"breaks": "2020-01-01,2021-01-01,2022-01-01", "model": "linear", "draws": 1}
    result = trend(make_tables(years), posts_per_example=None, **options)
    assert result.posts_per_example == 2
    assert [period.missing is None for period in result.periods] == [False, True, True, True]


def test_confound_in_one_period_is_named_with_that_period(trend):
    posts, accounts = make_tables({2020: (24, 5, 0.6), 2021: (24, 5, 0.6)})
    is_marked = (pl.col("created_at").dt.year() == 2021) & (
        pl.col("account_id").str.tail(1).cast(int) % 2 == 0
    )
    posts = posts.with_columns(
        text=pl.when(is_marked).then(pl.col("text") + " ¶").otherwise("text")
    )
    options = {"breaks": "2021-01-01", "model": "linear", "draws": 1, "harmonize": False}
    result = trend((posts, accounts), checks=True, **options)
    assert [p.confound_checks["form"].status for p in result.periods] == ["passed", "warning"]
    assert any(x.startswith("Sample “from 2021-01-01”: Form alone") for x in result.warnings)


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    """A run from files, in which each group keeps naming one account."""
    directory = tmp_path_factory.mktemp("private_directory")
    posts, accounts = make_tables({2019: (4, 10, 0.9), 2020: (40, 10, 0.9), 2021: (40, 10, 0.9)})
    name = "account0000" + (pl.col("account_id").str.tail(1).cast(int) % 2).cast(str)
    text = pl.format("{} @{} #{} https://x.example/{}", "text", name, name, name)
    posts.with_columns(text=text).write_csv(directory / "secret_posts.csv")
    accounts.with_columns(pl.col("group").replace(GROUPS, NAMES)).write_csv(
        directory / "secret.csv"
    )
    options = TrendOptions(
        harmonize=False,
        posts=directory / "secret_posts.csv",
        accounts=directory / "secret.csv",
        posts_per_example=SIZE,
        draws=2,
        workdir=directory / "run",
        data_dir=directory / "data",
    )
    return runner.run_study(study.plan_trend, options), options, posts, directory / "run"


def test_result_and_the_flags_are_written(finished_run):
    result, options, _, run = finished_run
    stored = json.loads((run / "report" / "result.json").read_bytes())
    assert (stored["format_version"], stored["model"]) == (1, "fusion")
    assert [(p["period"], p["accuracy"], p["interval"]) for p in stored["periods"]] == [
        ("2019", None, None),
        *((row.name, row.accuracy, list(row.interval)) for row in result.rows),
    ]
    assert flags.parse_flags(TrendOptions, [f"--flagfile={run / 'flags.cfg'}"], set()) == options
    assert (
        "2 random samples in every year, each with 20 accounts of each group"
        in describe_methods(result)
    )


def test_report_holds_nothing_private_and_keeps_names_as_text(finished_run):
    result, _, posts, run = finished_run
    assert result.periods[-1].terms
    assert result.periods[-1].withheld_term_count > 0
    assert "could identify an account" in result.report.read_text("utf-8")
    texts = {
        p.name: p.read_text("utf-8") for p in (run / "report").rglob("*.*") if p.suffix != ".pdf"
    }
    assert {"trend.svg", "partisanship.svg", "terms.csv", "ledger.tex"} <= texts.keys()
    published = "\n".join([summarize_trend(result), *texts.values()])
    secrets = ["account000", ".example", "secret", "private_directory", str(run.parents[1])]
    secrets += [" ".join(text.split()[:4]) for text in posts["text"]]
    assert [secret for secret in secrets if secret in published] == []
    assert "<script" not in texts["index.html"]
    assert "&lt;script&gt;alert(1)" in texts["index.html"]
    assert '"\'=1+1"' in texts["terms.csv"]
