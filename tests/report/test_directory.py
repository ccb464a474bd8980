import json
import shutil

import pytest

from polar_tf.report.directory import write_report_directory

OLD_REPORT = {"tables/old.csv": b"1", "tables/old.tex": b"1", "index.html": b"1"}
NEW_REPORT = {"tables/new.csv": b"2", "index.html": b"2"}
USER_FILES = {"notes.txt": b"notes", "tables/mine.csv": b"mine", "drafts/paper.tex": b"draft"}


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report"


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def read_files(directory):
    paths = filter(lambda path: path.is_file(), directory.rglob("[!.]*"))
    return {str(path.relative_to(directory)): path.read_bytes() for path in paths}


def test_rewrite_removes_stale_files_and_keeps_user_files(report, tmp_path):
    write_report_directory(report, OLD_REPORT)
    write_files(report, USER_FILES)
    write_report_directory(report, NEW_REPORT)
    assert read_files(report) == NEW_REPORT | USER_FILES
    assert list(tmp_path.iterdir()) == [report]


def test_rewrite_archives_edited_and_conflicting_files(report, tmp_path):
    write_report_directory(report, OLD_REPORT)
    edits = {"index.html": b"edited", "tables/old.tex": b"edited", "tables/new.csv": b"mine"}
    write_files(report, edits)
    write_report_directory(report, NEW_REPORT)
    assert read_files(report) == NEW_REPORT
    assert read_files(tmp_path / "earlier" / "1" / "report") == edits


def test_rewrite_archives_generated_files_of_report_without_manifest(report, tmp_path):
    write_files(report, OLD_REPORT | USER_FILES)
    write_report_directory(report, NEW_REPORT)
    assert read_files(report) == NEW_REPORT | USER_FILES
    assert read_files(tmp_path / "earlier" / "1" / "report") == OLD_REPORT


@pytest.mark.parametrize("command", ["train", "trend", "sweep", "cluster"])
def test_rewrite_leaves_no_file_of_released_report(command, report, real_data):
    shutil.copytree(real_data / "released-8405f0b" / command / "report", report)
    write_report_directory(report, NEW_REPORT)
    assert read_files(report) == NEW_REPORT


def test_rewrite_ignores_manifest_entries_outside_report(report, tmp_path):
    write_files(tmp_path, {"posts.csv": b"posts"})
    manifest = dict.fromkeys(["../posts.csv", str(tmp_path / "posts.csv")], "")
    write_files(report, {".manifest.json": json.dumps(manifest).encode()})
    write_report_directory(report, NEW_REPORT)
    assert (tmp_path / "posts.csv").exists()
