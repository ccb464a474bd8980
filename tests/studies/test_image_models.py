"""The models that read only images, on synthetic images whose color reveals the group."""

import keras
import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from PIL import Image

import polar_tf
from polar_tf.corpus.synthetic import SyntheticCorpus

ACCOUNT_COUNT = 24
CONVOLUTION_INDICES = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
IDENTITY_KERNEL = np.pad(np.eye(3, dtype=np.float32)[..., None, None], [(0, 0)] * 2 + [(1, 1)] * 2)


@pytest.fixture
def measure_images(tmp_path):
    """Returns a function that measures a corpus in which only `informative_role` differs by group.

    Each account has one "posted" and one "profile" image.
    """

    def measure(informative_role, **options):
        rng = np.random.default_rng(0)
        posts, accounts = SyntheticCorpus(ACCOUNT_COUNT, 20, 0.5, None).generate_tables()
        for index, account in enumerate(accounts["account_id"]):
            for role in ("posted", "profile"):
                color = rng.integers(90, 110, size=3)
                color[index % 2] += 140 * (role == informative_role)
                (tmp_path / role / account).mkdir(parents=True, exist_ok=True)
                image = Image.new("RGB", (8, 8), tuple(color.tolist()))
                image.save(tmp_path / role / account / "0.png")
        profile_paths = f"{tmp_path}/profile/" + pl.col("account_id") + "/0.png"
        defaults = {"posts": posts, "images": tmp_path / "posted", "checks": False}
        return polar_tf.measure(
            accounts=accounts.with_columns(profile_image=profile_paths),
            workdir=tmp_path / "run",
            folds=2,
            **defaults | options,
        )

    return measure


@pytest.fixture
def tiny_vgg_weights(tmp_path, monkeypatch):
    """Narrows VGG16 to 3 channels, and returns weights that pass the mean color through."""
    convolution, dense = keras.layers.Conv2D, keras.layers.Dense
    monkeypatch.setattr(keras.layers, "Conv2D", lambda _, *args, **kw: convolution(3, *args, **kw))
    monkeypatch.setattr(keras.layers, "Dense", lambda units, **kw: dense(min(units, 3), **kw))
    identity = IDENTITY_KERNEL[:, :, 1:2, 1:2]
    kernels = {f"features.{index}": IDENTITY_KERNEL for index in CONVOLUTION_INDICES}
    kernels["pre_logits.fc1"] = np.tile(identity / 49, (7, 7))
    kernels["pre_logits.fc2"] = kernels["head.fc"] = identity
    tensors = {f"{name}.weight": kernel.copy() for name, kernel in kernels.items()}
    tensors |= {f"{name}.bias": np.zeros(3, np.float32) for name in kernels}
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


@pytest.mark.parametrize(
    ("model", "unit", "role", "other_role"),
    [
        ("picture_svm", "picture", "posted", "profile"),
        ("profile_svm", "profile image", "profile", "posted"),
    ],
)
def test_svm_reads_only_its_own_images(
    measure_images, fake_classifier, model, unit, role, other_role
):
    result = measure_images(role, model=model)
    assert (result.accuracy, result.unit, result.examples) == (1, unit, ACCOUNT_COUNT)
    assert measure_images(other_role, model=model).accuracy < 0.75


def test_only_image_models_run_without_posts(measure_images, fake_classifier):
    result = measure_images("profile", posts=(), images=None, model="profile_svm", checks=True)
    assert (result.accuracy, result.examples) == (1, ACCOUNT_COUNT)
    assert "Not checked: there are no posts" in repr(result)
    with pytest.raises(polar_tf.InputError, match="--posts is missing"):
        measure_images("profile", posts=(), images=None)


def test_vgg_finetune_trains_every_layer(measure_images, tiny_vgg_weights, tmp_path, monkeypatch):
    options = {"epochs": 2, "early_stopping": False, "batch_size": 4}
    result = measure_images("posted", model="vgg_finetune", vgg_weights=tiny_vgg_weights, **options)
    assert (result.accuracy, result.unit, result.examples) == (1, "picture", ACCOUNT_COUNT)

    monkeypatch.undo()
    model = keras.models.load_model(tmp_path / "run/models/fold0.keras")
    kernel = model.get_layer("vgg16").get_layer("block1_conv1").get_weights()[0]
    assert 0 < np.abs(kernel - IDENTITY_KERNEL.transpose(2, 3, 1, 0)).max() < 0.1
