"""Writing a result, loading it, and drawing its report again."""

import csv
import json
import pickle
import subprocess
import sys

import polars as pl
import pytest
from matplotlib.figure import Figure
from msgspec import structs
from polars.testing import assert_frame_equal

import polar_tf
from polar_tf.report.publishing import summarize_result, write_report
from polar_tf.results.base import Appearance
from tests.measurements import add_partisan_word, make_corpus, measure_corpus


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    corpus = make_corpus(add_partisan_word, post_count=10, chamber=["a"] * 30 + [None] * 30)
    return write_report(
        measure_corpus(corpus, by="chamber"), tmp_path_factory.mktemp("run") / "report"
    )


def read_files(directory):
    return {path.relative_to(directory): path.read_bytes() for path in directory.rglob("*.*")}


def assert_contains(actual, expected):
    """Asserts that `actual` is `expected` with, at most, further keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value)
    elif isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_contains(*pair)
    else:
        assert actual == expected


def test_load_result_accepts_each_kind_of_path(result):
    directory = result.report.parent
    for path in (directory, str(directory.parent), directory / "result.json"):
        loaded = polar_tf.load_result(path)
        assert (loaded, loaded.report) == (result, directory / "index.html")
    assert type(loaded.interval) is tuple
    assert str(loaded) == summarize_result(result)
    assert all(hasattr(loaded, key) for key in json.loads(path.read_bytes()))
    unpickled = pickle.loads(pickle.dumps(result))
    assert (unpickled, unpickled.report) == (result, result.report)


def test_result_file_alone_reproduces_the_report(result, tmp_path):
    loaded = polar_tf.load_result(result.report.with_name("result.json").copy(tmp_path / "a.json"))
    assert loaded.report is None
    write_report(loaded, tmp_path / "report")
    assert read_files(tmp_path / "report") == read_files(result.report.parent)


def test_loading_and_printing_import_no_heavy_library(result):
    program = "import sys, polar_tf; print(polar_tf.load_result(sys.argv[1]), *sys.modules)"
    output = subprocess.check_output(
        [sys.executable, "-c", program, result.report.parent], text=True
    )
    assert "Accuracy" in output
    assert not {"matplotlib", "sklearn", "scipy.optimize", "tensorflow"} & set(output.split())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "has no result.json"),
        (b"<html>", "cannot be read"),
        (b"\xff\x00\x01", "cannot be read"),
        (b"[1]", "cannot be read"),
        (b'{"accuracy": 0.5}', "format_version"),
        (b'{"format_version": 2, "accuracy": 0.5}', "format_version is 2.*Upgrade"),
        (b'{"format_version": 1, "study": "future"}', "'future'.*upgrade"),
        (b'{"format_version": 1, "accuracy": "high"}', "Expected `float`.*accuracy"),
    ],
)
def test_load_result_rejects_other_content(tmp_path, content, message):
    if content:
        (tmp_path / "result.json").write_bytes(content)
    with pytest.raises(polar_tf.InputError, match=message):
        polar_tf.load_result(tmp_path)


def test_load_result_rejects_missing_path(tmp_path):
    with pytest.raises(polar_tf.InputError, match="absent does not exist"):
        polar_tf.load_result(tmp_path / "absent")


@pytest.mark.parametrize("command", ["train", "trend", "sweep", "cluster"])
def test_released_result_loads_and_keeps_every_key_and_file(real_data, tmp_path, command):
    released = real_data / "released-8405f0b" / command / "report"
    loaded = polar_tf.load_result(released.parent)
    assert loaded.study == command.replace("train", "measure")
    assert "north" in str(loaded)
    assert write_report(loaded, tmp_path) == loaded
    actual, expected = (json.loads((d / "result.json").read_bytes()) for d in (tmp_path, released))
    assert_contains(actual, expected)
    assert all(hasattr(loaded, key) for key in expected)
    assert read_files(tmp_path).keys() >= read_files(released).keys()


def test_tables_are_the_csv_files_as_data_frames(result):
    directory = result.report.parent / "tables"
    assert result.tables.keys() == {path.stem for path in directory.glob("*.csv")}
    for name, frame in result.tables.items():
        assert_frame_equal(frame, pl.read_csv(directory / f"{name}.csv"), check_dtypes=False)
    assert result.tables["accuracy"]["Accuracy"].to_list() == [result.accuracy]


def test_estimates_are_tidy(result):
    with (result.report.parent / "tables" / "estimates.csv").open(encoding="utf-8") as file:
        header = next(csv.reader(file))
    assert ",".join(header) == "analysis,term,estimate,conf_low,conf_high,p_value,account_count"
    estimates = result.tables["estimates"]
    expected = ("accuracy", "fusion", result.accuracy, *result.interval, result.p_value, 60)
    assert estimates.row(0) == expected
    assert estimates.filter(analysis="partisanship")["estimate"][0] == result.checks.partisanship
    assert not estimates.select("analysis", "term").is_duplicated().any()


def test_plot_draws_on_given_axes_with_the_users_colors_and_labels(result):
    result = structs.replace(result, appearance=Appearance({"left": "#123456"}, {"left": "$L"}))
    first, second = Figure().subplots(2)
    assert result.plot("post_lengths", first) is first
    assert first.lines[0].get_color() == "#123456"
    assert [text.get_text() for text in first.get_legend().texts] == ["$L", "right"]
    assert not second.has_data()
    assert result.tables["data"]["Group"].to_list() == ["$L", "right"]
    with pytest.raises(polar_tf.InputError, match=r"accuracy.*but is 'absent'"):
        result.plot("absent")
