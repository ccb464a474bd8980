"""A fake VGG16, so that tests of the code that uses its features download nothing."""

import functools
from pathlib import Path

import numpy as np

from polar_tf.encoders import image_features, vgg_runners
from polar_tf.encoders.vgg_weights import VggWeights


def compute_features(images):
    """Returns a rectified random projection of the mean color and the mean absolute gradients."""
    small = images[:, ::4, ::4]
    edges = [np.abs(np.diff(small, axis=axis)).mean(axis=(1, 2)) for axis in (1, 2)]
    statistics = np.hstack([*edges, small.mean(axis=(1, 2)) / 20])
    return np.maximum(statistics @ np.random.default_rng(0).normal(size=(9, 4096)), 0)


def install_network(predict, set_attribute):
    """Replaces VGG16 with `predict`, a function from a batch of images to their features."""
    runner = functools.partial(vgg_runners.run_in_batches, predict, 8)
    set_attribute(vgg_runners, "get_runner", lambda *_: runner)


def install(set_attribute=setattr):
    set_attribute(image_features, "find_vgg_weights", lambda _: VggWeights(Path(__file__)))
    install_network(compute_features, set_attribute)
