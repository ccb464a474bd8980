"""The flags and Python calls that the docs of release 0.1.0 show still work."""

import json
import re
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import polars as pl
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import polar_tf
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.studies.cluster import cluster
from polar_tf.studies.sweep import sweep
from polar_tf.studies.trend import trend
from tests.commands import run_command

INPUT_FLAGS = """flagfile posts accounts followers sample_size groups images seed encoding columns
    date_order since until languages reposts replies min_posts max_posts exclude_accounts"""
DATA_FLAGS = f"""{INPUT_FLAGS} beam_pipeline_options posts_per_example min_tokens folds match_on
    match_period data_dir workdir"""
MODEL_FLAGS = f"""{DATA_FLAGS} vgg_weights picture_precision model word_vectors embedding_dim
    tune_learned_vectors hidden_units pooling timesteps epochs early_stopping batch_size
    learning_rate strategy mixed_precision checks"""
FLAGS = {
    "ingest": f"{INPUT_FLAGS} out",
    "prepare": DATA_FLAGS,
    "cluster": f"{DATA_FLAGS} vgg_weights picture_precision clusters min_clusters max_clusters",
    "train": f"{MODEL_FLAGS} split by reference",
    "demo": f"{MODEL_FLAGS} split by reference",
    "sweep": f"{MODEL_FLAGS} split by reference grid word_vector_files",
    "trend": f"{MODEL_FLAGS} period accounts_per_group examples_per_account draws panel",
}
RESULT_KEYS = """format_version accuracy interval p_value accounts group_accuracy predicted_share
    model unit posts_per_example examples precision dataset ledger picture_ledger followers
    description checks breakdowns warnings provenance"""


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    """Writes posts/ and accounts.csv, whose groups differ clearly, in the current directory."""
    monkeypatch.chdir(tmp_path)
    SyntheticCorpus(40, 40, 0.85, None).write(tmp_path / "posts")
    shutil.move("posts/accounts.csv", ".")


@pytest.mark.parametrize("command", FLAGS)
def test_command_has_every_released_flag(command, capsys):
    run_command(command, "--help")
    actual = re.findall(r"^\s+--(?:\[no\])?(\w+)", capsys.readouterr().out, re.MULTILINE)
    assert set(FLAGS[command].split()) - set(actual) == set()


def test_measure_saves_a_model_that_scores_its_dataset():
    options = {"workdir": "runs/study", "data_dir": "data", "folds": 2}
    result = polar_tf.measure(posts="posts/", accounts="accounts.csv", **options)
    assert 0.5 < result.interval[0] < result.accuracy <= result.interval[1]
    assert result.p_value < 0.001
    saved = json.loads(Path("runs/study/report/result.json").read_bytes())
    assert saved.keys() >= set(RESULT_KEYS.split())
    assert saved["accuracy"] == result.accuracy

    model = keras.models.load_model("runs/study/models/fold0.keras")
    unseen = list(tfds.as_numpy(tfds.load(result.dataset, split="fold0", data_dir="data")))
    inputs = {
        name: keras.utils.pad_sequences(
            [example[name] for example in unseen], x.shape[1], padding="post", truncating="post"
        )
        for name, x in model.input.items()
    }
    probabilities = model.predict(inputs)
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert np.mean(probabilities.argmax(axis=1) == [example["label"] for example in unseen]) > 0.9


def test_measure_takes_data_frames_and_needs_no_workdir():
    posts, accounts = pl.read_parquet("posts/posts.parquet"), pd.read_csv("accounts.csv")
    assert polar_tf.measure(posts, accounts, model="tfidf_svm", checks=False).accuracy > 0.9


def test_measure_raises_input_error():
    with pytest.raises(polar_tf.InputError, match=r"missing\.csv"):
        polar_tf.measure(posts="posts/", accounts="missing.csv")


def test_trend_measures_each_year():
    result = trend("posts/", "accounts.csv", period="year", posts_per_example=5)
    assert [period.accuracy > 0.8 for period in result.periods] == [True, True]


def test_sweep_measures_each_cell():
    options = {"folds": 2, "epochs": 1, "hidden_units": 4, "embedding_dim": 8, "checks": False}
    sweep("posts/", "accounts.csv", grid=["model=lstm,text_svm"], workdir="run", **options)
    cells = json.loads(Path("run/report/result.json").read_bytes())["cells"]
    assert [cell["settings"]["model"] for cell in cells] == ["lstm", "text_svm"]
    assert [cell["examples"] for cell in cells] == [80, 80]


def test_cluster_separates_the_pictures_of_the_groups(fake_classifier):
    rng = np.random.default_rng(0)
    for account, group in pl.read_csv("accounts.csv").rows():
        color = rng.integers(20, size=3) + ([200, 0, 0] if group == "Coast" else [0, 0, 200])
        Path("pictures", account).mkdir(parents=True)
        Image.new("RGB", (8, 8), tuple(color.tolist())).save(f"pictures/{account}/0.png")
    cluster("posts/", "accounts.csv", images="pictures/", clusters=2, workdir="run")
    clusters = json.loads(Path("run/report/result.json").read_bytes())["clusters"]
    actual = sorted((item["posted_more_by"], item["size"]) for item in clusters)
    assert actual == [("Coast", 20), ("Inland", 20)]


def test_picture_features_returns_a_row_for_each_file(fake_classifier):
    Image.new("RGB", (8, 8), "red").save("a.jpg")
    Image.new("RGB", (8, 8), "blue").save("b.png")
    fc2 = polar_tf.picture_features(["a.jpg", "b.png"])
    assert fc2.shape == (2, 4096)
    assert not np.allclose(*fc2)
    assert np.array_equal(polar_tf.picture_features(["b.png"]), fc2[1:])
    assert polar_tf.picture_features(["a.jpg"], layer="logits").shape == (1, 1000)
