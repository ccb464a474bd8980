import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import polar_tf
from polar_tf.cli import flags
from polar_tf.cli.commands import COMMANDS, get_all_option_names
from polar_tf.config.data import DataOptions
from polar_tf.study_options.measure import MeasureOptions


def run_train(options, *extra_flags):
    arguments = [f"--{name}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "polar_tf.train", *arguments, *extra_flags]
    return subprocess.run(command, capture_output=True, text=True)


def test_command_and_python_api_give_equal_results(study, tmp_path):
    options = study(text_signal=0.75)
    process = run_train(options, "--nochecks")
    assert process.returncode == 0, process.stderr
    assert "WARNING" not in process.stderr
    saved = json.loads((tmp_path / "run" / "report" / "result.json").read_text())
    assert f"{saved['accuracy']:.1%}" in process.stdout

    frames = {
        "posts": pl.read_parquet(options["posts"]),
        "accounts": pl.read_csv(options["accounts"]),
    }
    directories = {"workdir": tmp_path / "python", "data_dir": tmp_path / "other"}
    result = polar_tf.measure(**options | frames | directories, checks=False)
    assert (result.accuracy, result.dataset) == (saved["accuracy"], saved["dataset"])
    assert result.interval[0] > 0.7

    reparsed = flags.parse_flags(MeasureOptions, [f"--flagfile={tmp_path}/run/flags.cfg"], set())
    assert reparsed == MeasureOptions(**options, checks=False)


@pytest.mark.parametrize(
    ("transform", "flag", "message"),
    [
        (lambda accounts: accounts, "--posts=nowhere.csv", "nowhere.csv"),
        (lambda accounts: accounts.drop("group"), "--checks", "group"),
        (lambda accounts: accounts.filter(group="Coast"), "--checks", "Coast"),
        (lambda accounts: accounts.head(19), "--checks", "'Inland' has 9 accounts"),
        (lambda accounts: accounts, "--model=lstm_vgg", "needs pictures"),
        (lambda accounts: accounts, "--model=bert", "one of fusion, ngram"),
        (lambda accounts: accounts, "--epoch=3", "Did you mean: epochs"),
        (lambda accounts: accounts, "--learning_rate=nan", "between 1e-09 and 100, but is nan"),
    ],
)
def test_input_error_exits_with_status_2_and_writes_nothing(
    transform, flag, message, study, tmp_path
):
    options = study()
    transform(pl.read_csv(options["accounts"])).write_csv(options["accounts"])
    process = run_train(options, flag)
    assert process.returncode == 2
    assert message in process.stderr.splitlines()[-1]
    assert "Traceback" not in process.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_does_not_import_numpy(name):
    command = [sys.executable, "-X", "importtime", "-m", f"polar_tf.{name}", "--help"]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--posts" in process.stdout
    assert "numpy" not in process.stderr


def test_parse_flags_reads_windows_flagfile_and_overrides_its_posts(tmp_path):
    text = '# note\r\n--posts=old.csv\r\n--workdir="my run"\r\n'
    (path := tmp_path / "study.cfg").write_text(text, encoding="utf-8-sig")
    options = flags.parse_flags(DataOptions, [f"--flagfile={path}", "--posts=new.csv"], set())
    assert (options.posts, options.workdir) == (("new.csv",), "my run")


def test_parse_flags_ignores_other_commands_flags_only_in_flagfile(tmp_path):
    (path := tmp_path / "study.cfg").write_text("--model=lstm\n--nochecks\n--folds=3\n")
    assert flags.parse_flags(DataOptions, [f"--flagfile={path}"], get_all_option_names()).folds == 3
    with pytest.raises(polar_tf.InputError, match="model"):
        flags.parse_flags(DataOptions, ["--model=lstm"], get_all_option_names())


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("trainers/*.cfg")), ids=str)
def test_trainer_flagfile_parses(path):
    assert (
        flags.parse_flags(MeasureOptions, [f"--flagfile={path}"], get_all_option_names())
        != MeasureOptions()
    )
