"""A synthetic study that release 0.1.0 stored still opens, and its flags.cfg files still run."""

import json
import shutil
from pathlib import Path

import keras
import msgspec
import numpy as np
import polars as pl
import pytest
import tensorflow_datasets as tfds

import polar_tf
from tests.commands import run_command

DATASET = "super_tweets/3b5da84b52556df5"
FEATURES = {"text", "label", "account_id", "images", "token_ids", "row"}
FEATURES |= {"ngram_ids", "ngram_counts", "ngram_parts"}


@pytest.fixture(autouse=True)
def stored_study(real_data, tmp_path, monkeypatch):
    """Makes a writable copy of the stored study the current directory."""
    directory = tmp_path / "released"
    shutil.copytree(real_data / "released-8405f0b", directory, copy_function=shutil.copyfile)
    for path in [directory, *directory.rglob("*/")]:
        path.chmod(0o755)
    monkeypatch.chdir(directory)


def read_result(command):
    return json.loads(Path(command, "report/result.json").read_bytes())


def list_file_versions(directory):
    """Returns each file's inode and modification time, which any rewrite changes."""
    paths = [path for path in Path(directory).rglob("[!.]*") if path.is_file()]
    assert paths
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def rerun_command(command, *arguments):
    """Runs the command's flags.cfg, and returns the stored and the new result.json."""
    stored = read_result(command)
    Path(command, "report/result.json").unlink()
    run_command(command, f"--flagfile={command}/flags.cfg", *arguments)
    actual = read_result(command)
    assert actual.keys() >= stored.keys()
    return stored, actual


def assert_contains(actual, expected, path="result"):
    """Asserts that every key and value of `expected` is in `actual`, at any depth."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{path}.{key} is missing"
            assert_contains(actual[key], value, f"{path}.{key}")
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            assert_contains(*pair, f"{path}[{index}]")
    else:
        assert actual == expected, path


def load_examples():
    folds = tfds.load(DATASET, data_dir="data")
    return [list(tfds.as_numpy(folds[f"fold{index}"])) for index in range(len(folds))]


def test_tfds_loads_every_example():
    examples = [example for fold in load_examples() for example in fold]
    groups = dict(pl.read_csv("accounts.csv").rows())
    assert sorted(example["row"] for example in examples) == list(range(80))
    for example in examples:
        assert example.keys() == FEATURES
        assert ["north", "south"][example["label"]] == groups[example["account_id"].decode()]
        assert len(example["text"].splitlines()) == 20


def test_saved_models_reproduce_the_stored_accuracy():
    folds = load_examples()
    for directory in ("train/models", "sweep/models/ngram/models"):
        is_correct = []
        for index, examples in enumerate(folds):
            model = keras.models.load_model(f"{directory}/fold{index}.keras")
            inputs = {
                name: keras.utils.pad_sequences(
                    [example[name] for example in examples], x.shape[1], padding="post"
                )
                for name, x in model.input.items()
            }
            predictions = np.argmax(model(inputs), axis=1)
            is_correct.extend(predictions == [example["label"] for example in examples])
        # The accounts have equally many examples, and the groups equally many accounts.
        assert np.mean(is_correct) == pytest.approx(read_result("train")["accuracy"])


@pytest.mark.parametrize("command", ["train", "trend", "sweep", "cluster"])
def test_load_result_keeps_every_stored_value(command):
    result = polar_tf.load_result(f"{command}/report/result.json")
    expected = read_result(command)
    actual = msgspec.json.encode({key: getattr(result, key) for key in expected})
    assert_contains(json.loads(actual), expected)


def test_train_reuses_the_dataset_but_not_the_checkpoints():
    checkpoints = list(Path("train/checkpoints").rglob("*.npz"))
    assert len(checkpoints) == 30
    for path in checkpoints:
        with np.load(path) as stored:
            arrays = dict(stored)
        # 0.1.0 could store scores in the wrong order. Reusing these would fail the run.
        floats = {name: x * np.nan for name, x in arrays.items() if x.dtype.kind == "f"}
        assert floats
        np.savez(path, **arrays | floats)
    versions = list_file_versions(f"data/{DATASET}")

    stored, actual = rerun_command("train")
    assert list_file_versions(f"data/{DATASET}") == versions
    for key in ("dataset", "accounts", "examples", "ledger"):
        assert actual[key] == stored[key]
    assert actual["provenance"]["fingerprints"] == stored["provenance"]["fingerprints"]
    assert actual["accuracy"] > stored["interval"][0]


def test_trend_flags_run():
    stored, actual = rerun_command("trend")
    for expected, period in zip(stored["periods"], actual["periods"], strict=True):
        assert period["period"] == expected["period"]
        assert period["accuracy"] > expected["interval"][0]


def test_sweep_flags_run():
    stored, actual = rerun_command("sweep")
    for expected, cell in zip(stored["cells"], actual["cells"], strict=True):
        assert cell["settings"] == expected["settings"]
        assert cell["accuracy"] > expected["interval"][0]


def test_cluster_reuses_the_picture_features_and_reads_the_edited_names():
    [names_path] = Path("cluster/clusters").glob("*/names.csv")
    edited = names_path.read_bytes().replace(b"cradle / drilling platform / drum", b"Objects")
    names_path.write_bytes(edited)
    versions = list_file_versions("data/picture_features")

    # The stored features are 8-bit, which "auto" selects only without a GPU.
    stored, actual = rerun_command("cluster", "--picture_precision=int8")
    assert list_file_versions("data/picture_features") == versions
    assert names_path.read_bytes() == edited
    expected = [(cluster["name"], cluster["size"]) for cluster in stored["clusters"]]
    expected[0] = ("Objects", expected[0][1])
    assert [(cluster["name"], cluster["size"]) for cluster in actual["clusters"]] == expected


def test_picture_features_returns_the_stored_features():
    [path] = Path("data/picture_features").rglob("*.npz")
    with np.load(path) as stored:
        expected = sorted(stored["fc2"].astype(np.float32).tolist())
    versions = list_file_versions("data/picture_features")
    images = Path("images").rglob("*.jpg")
    actual = polar_tf.picture_features(images, data_dir="data", picture_precision="int8")
    assert list_file_versions("data/picture_features") == versions
    assert sorted(actual.tolist()) == expected
