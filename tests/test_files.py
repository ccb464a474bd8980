import contextlib
import os
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import polar_tf
from polar_tf import files
from polar_tf.config.data import DataOptions
from polar_tf.config.inputs import IngestOptions
from polar_tf.encoders import image_features, vgg_weights
from polar_tf.report.directory import write_report_directory
from polar_tf.studies import ingest
from polar_tf.studies.cluster import cluster
from polar_tf.studies.prepare import prepare_dataset, read_corpus
from polar_tf.studies.workdir import open_run_directory

TEAM_GID = 61000


@pytest.fixture
def set_umask():
    original = os.umask(0o022)
    yield os.umask
    os.umask(original)


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def list_exposed_paths(directory):
    return {path for path in directory.rglob("*") if get_mode(path) & 0o077}


def test_commands_write_only_report_with_umask_permissions(
    study, tmp_path, fake_vgg, set_umask, monkeypatch
):
    output = tmp_path / "output"
    options = study(image_signal=0.8) | {"workdir": output / "run", "data_dir": output / "data"}
    head = {"head.fc.weight": np.zeros((1000, 4096), np.int8), "head.fc.bias": np.zeros(1000)}
    save_file(head, tmp_path / "head.safetensors")
    weights = vgg_weights.VggWeights(tmp_path / "head.safetensors")
    monkeypatch.setattr(image_features, "find_vgg_weights", lambda _: weights)
    set_umask(0)
    options["workdir"].mkdir(parents=True)

    polar_tf.measure(**options, model="lstm", epochs=1, hidden_units=2, timesteps=8, checks=False)
    cluster(**options, clusters=2)  # archives the first run
    inputs = {name: options[name] for name in ("posts", "accounts")}
    ingest.ingest_and_print(IngestOptions(**inputs, out=output / "tables" / "posts.csv"))

    report = options["workdir"] / "report"
    assert list_exposed_paths(output) == {options["workdir"], report, *report.rglob("*")}
    assert [get_mode(path) for path in (output, options["workdir"], report)] == [0o777] * 3
    assert get_mode(report / "index.html") == 0o666
    for pattern in ("*.tfrecord-*", "*.keras", "*.npz", "events.*", "names.csv", "1/report"):
        assert list(output.rglob(pattern))


def test_rerun_keeps_user_files(study):
    options = study() | {"model": "tfidf_svm", "checks": False}
    polar_tf.measure(**options)
    directories = [path for path in Path(options["workdir"]).rglob("*") if path.is_dir()]
    assert {"report", "figures", "tensorboard"} <= {path.name for path in directories}
    for directory in directories:
        (directory / "notes.txt").write_text("notes")
    (Path(options["workdir"]) / "report" / "result.json").unlink()
    polar_tf.measure(**options)
    assert [path for path in directories if not (path / "notes.txt").exists()] == []


def test_staging_path_is_private_during_write(tmp_path, set_umask):
    with files.write_atomically(tmp_path / "posts.csv") as staging:
        staging.write_text("posts")
        assert [get_mode(path) for path in tmp_path.iterdir()] == [0o700]
    assert [get_mode(path) for path in tmp_path.iterdir()] == [0o600]


def test_rerun_makes_world_readable_outputs_private(study, tmp_path, set_umask):
    options = DataOptions(**study())
    workdir = Path(options.workdir)

    def run_study():
        prepare_dataset(read_corpus(options), options)
        with open_run_directory(workdir, options, "fingerprint"):
            (workdir / "models").mkdir(exist_ok=True)

    run_study()
    (workdir / "notes").mkdir()
    for path in tmp_path.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
    run_study()
    assert {path for path in workdir.iterdir() if get_mode(path) & 0o077} == {workdir / "notes"}
    assert get_mode(options.data_directory / "super_tweets") == 0o700
    assert get_mode(options.data_directory) == get_mode(workdir) == 0o755


@pytest.mark.parametrize(
    ("directory_mode", "has_marker", "expected"),
    [(0o2770, True, 0o660), (0o2770, False, 0o600), (0o1777, True, 0o600)],
)
def test_sharing_requires_setgid_and_marker(directory_mode, has_marker, expected, tmp_path):
    tmp_path.chmod(directory_mode)
    if has_marker:
        (tmp_path / files.SHARED_MARKER).touch()
    files.write_text(tmp_path / "data" / "posts.csv", "posts")
    assert get_mode(tmp_path / "data" / "posts.csv") == expected


@contextlib.contextmanager
def switch_user(uid, supplementary_groups):
    original_groups, original_gid = os.getgroups(), os.getegid()
    os.setgroups(supplementary_groups)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(original_gid)
        os.setgroups(original_groups)


@pytest.mark.skipif(os.geteuid() != 0, reason="switching users requires root")
def test_group_member_reuses_shared_directory_and_outsider_cannot_read(set_umask):
    # Not tmp_path, whose parent only its owner can enter.
    with tempfile.TemporaryDirectory() as name:
        workdir = Path(name)
        os.chown(workdir, -1, TEAM_GID)
        workdir.chmod(0o2775)
        (workdir / files.SHARED_MARKER).touch()
        checkpoint = workdir / "checkpoints" / "fold0.npz"
        for step, fingerprint in enumerate(["first", "first", "second"]):
            with (
                switch_user(61001 + step, [TEAM_GID]),
                open_run_directory(workdir, DataOptions(), fingerprint),
            ):
                assert files.read_arrays(checkpoint) == ({"step": step - 1} if step else None)
                files.write_arrays(checkpoint, {"step": step})
                write_report_directory(workdir / "report", {"tables/step.csv": b"%d" % step})
        assert (workdir / "earlier/1/report/tables/step.csv").read_text() == "1"
        with switch_user(61009, []):
            assert (workdir / "report/tables/step.csv").read_text() == "2"
            with pytest.raises(PermissionError):
                files.read_arrays(checkpoint)
