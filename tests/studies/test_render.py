import json
import shutil

import pytest

import polar_tf
from polar_tf import files
from polar_tf.report.figures import Figure
from polar_tf.results.serialization import encode_result
from tests.commands import run_command
from tests.measurements import make_corpus, measure_corpus


@pytest.fixture(autouse=True)
def skip_figures(monkeypatch):
    monkeypatch.setattr(Figure, "contents", {"svg": b"", "pdf": b""})


@pytest.fixture(scope="module")
def fields():
    result = measure_corpus(make_corpus(account_count=24, post_count=5), checks=False)
    return json.loads(encode_result(result))


@pytest.fixture
def result_file(fields, tmp_path):
    files.write_json(path := tmp_path / "report" / "result.json", fields | {"later_key": 1})
    return path


def test_render_accumulates_appearance_and_keeps_unknown_keys(fields, result_file, tmp_path):
    run_command("render", f"--workdir={tmp_path}", "--colors=left=navy")
    run_command("render", f"--workdir={result_file.parent}", "--labels=right=Tories")
    appearance = {"colors": {"left": "#000080"}, "labels": {"right": "Tories"}}
    expected = fields | {"later_key": 1, "appearance": appearance}
    assert json.loads(result_file.read_bytes()) == expected
    assert "#000080" in result_file.with_name("index.html").read_text()
    assert "Tories" in (result_file.parent / "tables" / "data.tex").read_text()
    assert not (tmp_path / "earlier").exists()


def test_interrupted_render_keeps_the_result(result_file, tmp_path, monkeypatch):
    run_command("render", f"--workdir={tmp_path}")
    expected = result_file.read_bytes()

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(files, "write_bytes", interrupt)
    with pytest.raises(SystemExit, match="130"):
        run_command("render", f"--workdir={tmp_path}", "--colors=left=navy")
    assert result_file.read_bytes() == expected


def test_underflowed_p_value_is_never_zero(fields, result_file, tmp_path):
    files.write_json(result_file, fields | {"p_value": 0.0})
    run_command("render", f"--workdir={tmp_path}")
    assert json.loads(result_file.read_bytes())["p_value"] == 1e-300
    assert ",1e-300," in (result_file.parent / "tables" / "estimates.csv").read_text()
    assert "p < 0.001" in str(polar_tf.load_result(tmp_path))


@pytest.mark.parametrize("command", ["train", "trend", "sweep", "cluster"])
def test_render_loses_nothing_of_released_report(real_data, tmp_path, command):
    released = real_data / "released-8405f0b" / command / "report"
    shutil.copytree(released, tmp_path / "report", copy_function=shutil.copyfile)
    for directory in tmp_path.rglob("*/"):
        directory.chmod(0o755)
    run_command("render", f"--workdir={tmp_path}")
    assert polar_tf.load_result(tmp_path) == polar_tf.load_result(released)
    for path in released.glob("*/*"):
        name = path.relative_to(released)
        assert (tmp_path / "report" / name).is_file()
        assert (tmp_path / "earlier/1/report" / name).read_bytes() == path.read_bytes()
    assert not any("?" in path.read_text() for path in tmp_path.glob("report/tables/*.tex"))
