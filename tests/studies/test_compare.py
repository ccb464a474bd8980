import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from msgspec import structs

import polar_tf
from polar_tf import files
from polar_tf.results.serialization import encode_result
from polar_tf.statistics.accuracy import AccountValues, OutOfFoldPredictions
from polar_tf.statistics.comparison import compute_paired_difference
from polar_tf.statistics.runs import compute_run_difference
from polar_tf.studies.scores import write_scores
from tests.commands import run_command
from tests.measurements import make_corpus, measure_corpus

SKILLS = np.random.default_rng(0).normal(0.5, 1, 200)


def make_predictions(accounts, gain=0.0, example_count=20):
    """Returns scores in which an account's skill is the same in every run."""
    accounts = np.repeat(accounts, example_count)
    margins = SKILLS[accounts] + gain + np.random.default_rng(1).normal(size=len(accounts))
    labels = accounts % 2
    rows = np.arange(len(accounts))
    return OutOfFoldPredictions(accounts, labels, margins * (2 * labels - 1), accounts, rows)


def get_accuracy(predictions):
    return AccountValues.from_predictions(predictions).balanced_mean


@pytest.fixture(scope="module")
def template():
    return measure_corpus(make_corpus(account_count=24, post_count=5), checks=False)


@pytest.fixture
def write_run(template, tmp_path):
    def write(name, predictions, account_ids=range(200), **options):
        result = structs.replace(
            template,
            accuracy=get_accuracy(predictions),
            examples=len(predictions.scores),
            accounts=dict.fromkeys(template.groups, len(set(predictions.account_indices)) // 2),
            provenance=structs.replace(
                template.provenance, options=template.provenance.options | options
            ),
        )
        files.write_bytes(tmp_path / name / "report/result.json", encode_result(result))
        files.write_text(tmp_path / name / "report/index.html", "")
        ids = pl.Series([f"member{number}" for number in account_ids])
        write_scores(tmp_path / name / "private/scores.parquet", predictions, ids)
        return tmp_path / name

    return write


def test_accounts_are_paired_by_id_whatever_their_row_and_group_order(write_run, capsys):
    first, second = make_predictions(range(60), 0.6), make_predictions(range(60), example_count=7)
    expected = compute_paired_difference(first, second)
    rows = 59 - second.account_indices
    reordered = OutOfFoldPredictions(
        rows, 1 - second.labels, -second.scores, rows, second.example_indices
    )
    runs = write_run("a", first), write_run("b", reordered, range(59, -1, -1), seed=7)
    actual = polar_tf.compare_results(polar_tf.load_result(runs[0]), runs[1])
    assert actual.difference == pytest.approx(expected.value)
    assert actual.interval == pytest.approx(expected.interval)
    assert (actual.options, actual.regrouped_account_count) == ({"seed": (0, 7)}, 0)
    assert actual.tables["estimates"].row(-1)[2:] == (
        actual.difference,
        *actual.interval,
        actual.p_value,
        60,
    )
    run_command("compare", *runs)
    output = capsys.readouterr().out
    assert "first run is more accurate" in output
    assert "seed: 0 → 7" in output
    assert "member" not in output


def test_interval_widens_as_runs_share_fewer_accounts():
    first = make_predictions(range(100))
    seconds = [make_predictions(range(start, start + 100), 0.2) for start in (0, 50, 100)]
    same, partial, disjoint = results = [compute_run_difference(first, x) for x in seconds]
    widths = [np.ptp(result.overall.interval) for result in results]
    assert widths[0] < widths[1] / 2 < widths[2] / 2
    for result, second in zip(results, seconds, strict=True):
        assert result.overall.value == pytest.approx(get_accuracy(first) - get_accuracy(second))
    assert [result.shared_count for result in results] == [100, 50, 0]
    assert partial.shared == compute_paired_difference(first, seconds[1])
    assert same.shared is disjoint.shared is None


def test_regrouped_accounts_are_counted():
    first = make_predictions(range(100))
    second = replace(first, labels=first.labels ^ (first.account_indices < 7))
    actual = compute_run_difference(first, second)
    assert (actual.regrouped_count, actual.shared) == (7, None)
    assert actual.overall.value == pytest.approx(get_accuracy(first) - get_accuracy(second))


def test_accounts_are_one_person_if_either_run_says_so():
    first, second = make_predictions(range(100), 0.3), make_predictions(range(100))
    people = second.account_indices % 20
    expected = compute_paired_difference(replace(first, person_indices=people), second)
    actual = compute_run_difference(first, replace(second, person_indices=people)).overall
    assert actual.interval == pytest.approx(expected.interval)


def test_run_without_its_own_scores_is_rejected(write_run, tmp_path):
    first, second = (write_run(x, make_predictions(range(60), y)) for x, y in [("a", 0), ("b", 1)])
    shutil.copytree(first / "report", tmp_path / "copy")
    with pytest.raises(polar_tf.InputError, match=r"second run.*no readable private/scores"):
        polar_tf.compare_results(first, tmp_path / "copy")
    shutil.copy(second / "private/scores.parquet", first / "private")
    with pytest.raises(polar_tf.InputError, match=r"first run.*from another run"):
        polar_tf.compare_results(first, second)
    with pytest.raises(SystemExit, match="2"):
        run_command("compare", first)


@pytest.mark.parametrize(("name", "message"), [("train", "0.1.0"), ("trend", "not a result of")])
def test_released_run_is_rejected(real_data, name, message):
    run = real_data / "released-8405f0b" / name
    with pytest.raises(polar_tf.InputError, match=message):
        polar_tf.compare_results(run, run)
