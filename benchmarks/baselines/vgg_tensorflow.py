"""fc2 of JPEG files: by polar_tf with an empty cache, and by stock Keras."""

import json
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np
from throughput import measure_throughput

import polar_tf
from polar_tf.corpus.images import load_image

photos = sorted(Path(sys.argv[1]).iterdir())
stock = keras.applications.VGG16(weights=None)
fc2 = keras.Model(stock.input, stock.get_layer("fc2").output)


def run_polar_tf() -> None:
    with tempfile.TemporaryDirectory() as directory:
        polar_tf.picture_features(photos[:128], data_dir=directory)


def run_keras() -> None:
    fc2.predict(np.array([load_image(path) for path in photos[:32]], np.float32), verbose=0)


print(json.dumps(measure_throughput({"polar_tf": (run_polar_tf, 128), "Keras": (run_keras, 32)})))
