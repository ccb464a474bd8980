import re
import shutil

import huggingface_hub
import numpy as np
import pytest
from PIL import Image

import polar_tf
from polar_tf.encoders import image_features, vgg_weights
from tests import fake_vgg as fake_network


@pytest.fixture
def image_paths(tmp_path):
    paths = [tmp_path / f"{color}.png" for color in ("red", "green", "blue")]
    for path in paths:
        Image.new("RGB", (40, 30), path.stem).save(path)
    return paths


def test_each_distinct_image_is_computed_once(image_paths, tmp_path, fake_vgg, monkeypatch):
    batches = []

    def run_batch(batch):
        batches.append(len(np.unique(batch, axis=0)))
        return fake_network.compute_features(batch)

    fake_network.install_network(run_batch, monkeypatch.setattr)
    red, green, blue = image_paths
    first = polar_tf.picture_features([red, green, shutil.copy(red, tmp_path / "copy.png")])
    second = polar_tf.picture_features([blue, green, red])
    assert batches == [2, 1]
    np.testing.assert_array_equal(first[[2, 1, 0]], second[[2, 1, 2]])

    for path in tmp_path.glob("default_data/picture_features/*/*.npz"):
        path.write_bytes(path.read_bytes()[:2000] + b"damage" + path.read_bytes()[2006:])
    np.testing.assert_array_equal(polar_tf.picture_features([blue, green, red]), second)
    assert batches == [2, 1, 3]


def test_released_features_are_used_only_if_they_cover_every_image(
    image_paths, fake_vgg, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setitem(image_features._FORMAT_VERSIONS, "int8", 1)
        fake_network.install_network(lambda batch: np.full((len(batch), 4096), -1), patch.setattr)
        polar_tf.picture_features(image_paths[:2])
    assert (polar_tf.picture_features(image_paths) >= 0).all()
    assert (polar_tf.picture_features(image_paths[:2]) == -1).all()


def test_invalid_arguments_raise_input_error(image_paths, tmp_path):
    with pytest.raises(polar_tf.InputError, match="fc2 or logits"):
        polar_tf.picture_features(image_paths, layer="fc3")
    with pytest.raises(polar_tf.InputError, match=r"missing\.jpg"):
        polar_tf.picture_features([tmp_path / "missing.jpg"])
    with pytest.raises(polar_tf.InputError, match="--vgg_weights takes a directory"):
        polar_tf.picture_features(image_paths, vgg_weights=tmp_path)


def test_real_weights_classify_imagenet_photos(real_data):
    photos = sorted((real_data / "photos").iterdir())[::32]
    predictions = polar_tf.picture_features(photos, layer="logits").argmax(axis=1)
    assert np.mean(predictions == np.arange(0, 1000, 32)) > 0.7
    quantized = polar_tf.picture_features(photos[:8])
    exact = polar_tf.picture_features(photos[:8], picture_precision="float32")
    cosine = (quantized * exact).sum(axis=1) / np.prod(
        np.linalg.norm([quantized, exact], axis=2), axis=0
    )
    assert cosine.min() > 0.999


def test_download_is_pinned_and_skipped_when_revision_is_cached(tmp_path, monkeypatch):
    revisions = []

    def download(repository, name, revision):
        revisions.append(revision)
        path = tmp_path / f"models--{repository.replace('/', '--')}/snapshots/{revision}/{name}"
        path.parent.mkdir(parents=True)
        path.touch()
        return str(path)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert vgg_weights._download_weights() == vgg_weights._download_weights()
    [revision] = revisions
    assert re.fullmatch("[0-9a-f]{40}", revision)
