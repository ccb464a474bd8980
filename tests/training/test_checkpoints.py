import shutil

import polar_tf
from polar_tf import files
from polar_tf.training.checkpoints import Checkpoint


def test_version_1_checkpoints_open_but_are_never_reused(real_data, tmp_path, monkeypatch):
    release = real_data / "released-8405f0b"
    workdir = shutil.copytree(release / "train", tmp_path / "train", copy_function=shutil.copyfile)
    for directory, _, _ in workdir.walk():
        directory.chmod(0o700)  # the source may be read-only
    old_paths = set(workdir.glob("checkpoints/*/*.npz"))
    checkpoints = [Checkpoint.from_arrays(files.read_arrays(path)) for path in old_paths]
    assert len(checkpoints) == 30
    assert all(checkpoint.is_finished and checkpoint.best_weights for checkpoint in checkpoints)

    read_paths, read_arrays = set(), files.read_arrays

    def record_read(path):
        read_paths.add(path)
        return read_arrays(path)

    monkeypatch.setattr(files, "read_arrays", record_read)
    posts, accounts = release / "posts.parquet", release / "accounts.csv"
    polar_tf.measure(posts, accounts, workdir=workdir, checks=False)
    assert any(path.is_relative_to(workdir / "checkpoints") for path in read_paths)
    assert not read_paths & old_paths
