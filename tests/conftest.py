import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

# Tests and their subprocesses run on CPUs, whatever the machine has.
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """Runs the slowest files first, so that no worker is left alone with one at the end."""
    items.sort(key=lambda item: item.path.name not in {"test_strategies.py", "test_tutorial.py"})


@pytest.fixture(scope="session")
def real_data():
    """The directory of public data that is not part of the project."""
    if not os.environ.get("POLAR_TF_TEST_DATA"):
        pytest.skip("POLAR_TF_TEST_DATA is not set")
    return Path(os.environ["POLAR_TF_TEST_DATA"]).resolve()


@pytest.fixture(autouse=True)
def own_data_folder(tmp_path, monkeypatch):
    """Keeps every test out of the user's data sets."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "default_data"))


@pytest.fixture
def fake_vgg(monkeypatch):
    from tests import fake_vgg

    fake_vgg.install(monkeypatch.setattr)


@pytest.fixture
def fake_classifier(fake_vgg, monkeypatch):
    """Adds to the fake VGG16 a last layer, whose logits are the first 1,000 features."""
    layer = [np.eye(4096, 1000, dtype=np.float32), np.zeros(1000, np.float32)]
    monkeypatch.setattr("polar_tf.encoders.vgg_weights.VggWeights.read_layer", lambda *_: layer)


@pytest.fixture
def study(tmp_path):
    """Writes a synthetic corpus, and returns the options of a quick run on it."""
    from polar_tf.corpus.synthetic import SyntheticCorpus

    def write(**design):
        directory = tmp_path / "corpus"
        SyntheticCorpus(
            **{"accounts": 24, "posts_per_account": 60, "image_signal": None} | design
        ).write(directory)
        return {
            "posts": str(directory / "posts.parquet"),
            "accounts": str(directory / "accounts.csv"),
            "data_dir": str(tmp_path / "data"),
            "workdir": str(tmp_path / "run"),
            "folds": 2,
        }

    return write
