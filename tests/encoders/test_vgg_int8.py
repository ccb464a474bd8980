"""The 8-bit VGG16, against float64 arithmetic, on a narrow network with random weights."""

import os
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from polar_tf.encoders import vgg_runners
from polar_tf.encoders.int8_layers import FeatureMap, Int8Convolution, Int8Dense
from polar_tf.encoders.vgg_int8 import Int8Vgg
from polar_tf.encoders.vgg_weights import (
    CONVOLUTIONS,
    DENSE_LAYERS,
    PIXEL_MEAN,
    PIXEL_STD,
    VggWeights,
)

CHANNEL_COUNT = 16


def write_weights(path, map_size, gains=(1,)):
    """Writes random weights for a last feature map of `map_size`. Layers cycle through `gains`."""
    rng = np.random.default_rng(0)
    shapes = [(3, 3, 3), *[(CHANNEL_COUNT, 3, 3)] * 12]
    shapes += [(CHANNEL_COUNT, map_size, map_size), (CHANNEL_COUNT, 1, 1)]
    tensors, activation_scale = {}, 1
    for name, shape, gain in zip(
        CONVOLUTIONS + DENSE_LAYERS, shapes, np.resize(gains, 15), strict=True
    ):
        activation_scale *= gain
        deviation = gain * np.sqrt(2 / np.prod(shape))
        tensors[f"{name}.weight"] = rng.normal(0, deviation, (CHANNEL_COUNT, *shape))
        tensors[f"{name}.bias"] = rng.normal(0, 0.05 * activation_scale, CHANNEL_COUNT)
    safetensors.numpy.save_file({k: x.astype(np.float32) for k, x in tensors.items()}, path)
    return VggWeights(path)


def convolve(x, kernel, bias):
    windows = sliding_window_view(np.pad(x, [(1, 1), (1, 1), (0, 0)]), (3, 3), axis=(0, 1))
    return np.maximum(np.tensordot(windows, kernel, [(3, 4, 2), (0, 1, 2)]) + bias, 0)


def compute_expected_fc2(weights, image):
    x = (image.astype(float) - PIXEL_MEAN) / PIXEL_STD
    for number, name in enumerate(CONVOLUTIONS, 1):
        x = convolve(x, *weights.read_layer(name))
        if number in (2, 4, 7, 10, 13):
            x = x.reshape(len(x) // 2, 2, len(x) // 2, 2, -1).max(axis=(1, 3))
    for kernel, bias in map(weights.read_layer, DENSE_LAYERS):
        x = np.maximum(x.ravel() @ kernel + bias, 0)
    return x


@pytest.mark.parametrize("gains", [(1,), (100, 0.01), (0.01, 1, 30)])
def test_ranges_fit_any_image_and_weights(tmp_path, gains):
    weights = write_weights(tmp_path / "model.safetensors", 2, gains)
    network = Int8Vgg(weights)
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3))
    for pixels in (noise, 255 * (noise > 127), 110 + noise // 32, 0 * noise, 0 * noise + 255):
        image = pixels.astype(np.uint8)
        [actual] = network.apply_dense_layers(network.apply_convolutions(image)[None])
        expected = compute_expected_fc2(weights, image)
        assert np.linalg.norm(actual - expected) < 0.1 * np.linalg.norm(expected)


def test_extreme_products_do_not_saturate():
    kernel, bias = np.resize(np.float32([1, -1]), (3, 3, 16, 16)), np.zeros(16, np.float32)
    bias[1::2] = 2 * 9 * 16 * 255
    values = np.full((1, 4, 4, 16), 255, np.uint8)
    actual = Int8Convolution(kernel, bias)(FeatureMap(values, 0), expected_gain=1)
    expected = convolve(values[0], kernel, bias)
    np.testing.assert_allclose(actual.values[0] * actual.scale, expected, atol=actual.scale)

    dense = Int8Dense([np.ones((4, 25088), np.float32)], np.zeros(4, np.float32))
    np.testing.assert_allclose(dense(np.ones((2, 25088), np.float32)), 25088, rtol=1e-5)


def test_features_do_not_depend_on_the_batch_and_progress_is_by_image(tmp_path):
    runner = vgg_runners.get_runner(write_weights(tmp_path / "model.safetensors", 7), "int8")
    paths = [tmp_path / f"{index}.png" for index in range(3)]
    for path, maximum in zip(paths, (256, 130, 2), strict=True):
        pixels = np.random.default_rng(0).integers(maximum, size=(64, 64, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(path)
    updates = []
    together = runner(paths, updates.append)
    assert updates == [1, 1, 1]
    np.testing.assert_array_equal(together, [runner([x], updates.append)[0] for x in paths])


def test_import_starts_neither_telemetry_nor_tensorflow():
    # The hook stops the process before ONNX Runtime initializes with telemetry on.
    script = """
import os, sys

def check_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.addaudithook(check_import)
import polar_tf.encoders.vgg_int8, polar_tf.studies.picture_features
assert "onnxruntime" in sys.modules and "tensorflow" not in sys.modules
"""
    environment = os.environ | {
        "ORT_DISABLE_TELEMETRY": "",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
