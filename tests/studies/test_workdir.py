import pytest

from polar_tf.config.data import DataOptions
from polar_tf.errors import InputError
from polar_tf.report.directory import write_report_directory
from polar_tf.studies.workdir import get_run_directory, open_run_directory, validate_run_directory


def write_run(directory, fingerprint):
    with open_run_directory(directory, DataOptions(), fingerprint):
        write_report_directory(directory / "report", {"index.html": fingerprint.encode()})


def test_open_run_directory_archives_different_run_with_user_files(tmp_path, capsys):
    write_run(tmp_path, "first")
    (tmp_path / "report" / "notes.txt").write_text("notes")
    write_run(tmp_path, "first")
    assert not (tmp_path / "earlier").exists()
    write_run(tmp_path, "second")
    archived_report = tmp_path / "earlier" / "1" / "report"
    assert (archived_report / "index.html").read_text() == "first"
    assert (archived_report / "notes.txt").read_text() == "notes"
    assert "held a different run" in capsys.readouterr().err


def test_validate_run_directory_rejects_report_without_marker(tmp_path):
    (tmp_path / "report").mkdir()
    with pytest.raises(InputError, match="contains report"):
        validate_run_directory(DataOptions(workdir=tmp_path))


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (("Democrat", "CDU+CSU"), "ngram-Democrat-CDU_CSU-0123abcd"),
        (("../$(x) *", "民主党", "🗳"), "ngram-x-民主党-0123abcd"),
        (("🗳", "."), "ngram-0123abcd"),
        (("党" * 99,) * 9, f"ngram-{'党' * 24}-{'党' * 9}-0123abcd"),
    ],
)
def test_default_run_directory_names_the_groups(groups, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    actual = get_run_directory(DataOptions(), "ngram", "0123abcd4567", groups)
    assert actual == tmp_path / "runs" / expected


def test_existing_default_run_directory_is_reused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (released := tmp_path / "runs" / "cluster-0123abcd").mkdir(parents=True)
    assert get_run_directory(DataOptions(), "cluster", "0123abcd4567", ("a", "b")) == released
