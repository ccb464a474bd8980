"""VGG16 inference on image files, at each numeric precision."""

import functools
import itertools
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from polar_tf import runtime
from polar_tf.corpus.images import ImageSource, load_image
from polar_tf.encoders.vgg_weights import VggWeights
from polar_tf.threads import get_cpu_count, map_in_threads

if TYPE_CHECKING:
    from polar_tf.encoders.vgg_int8 import Int8Vgg

# Is called with the number of images that were finished since its last call.
type ProgressCallback = Callable[[int], object]
# Maps images to fc2, [images, 4096].
type Runner = Callable[[Sequence[ImageSource], ProgressCallback], np.ndarray]


def choose_precision(requested: str) -> str:
    if requested != "auto":
        return requested
    if not shutil.which("nvidia-smi"):  # avoids importing TensorFlow on a machine with no GPU
        return "int8"
    runtime.import_tensorflow()
    import tensorflow as tf

    return "float16" if tf.config.list_physical_devices("GPU") else "int8"


@functools.lru_cache(maxsize=1)
def get_runner(weights: VggWeights, precision: str) -> Runner:
    if precision == "int8":
        from polar_tf.encoders.vgg_int8 import Int8Vgg

        return functools.partial(_run_int8, Int8Vgg(weights))
    runtime.import_tensorflow()
    from polar_tf.encoders import vgg_network

    dtype, batch_size = ("mixed_float16", 64) if precision == "float16" else ("float32", 8)
    network = vgg_network.load_imagenet_weights(vgg_network.build_vgg16(dtype), weights)
    return functools.partial(run_in_batches, network.predict_on_batch, batch_size)


def run_in_batches(
    predict: Callable[[np.ndarray], np.ndarray],
    batch_size: int,
    sources: Sequence[ImageSource],
    report_progress: ProgressCallback,
) -> np.ndarray:
    """Calls `predict` on float32 [batch_size, 224, 224, 3], padding the last batch."""
    outputs = []
    for images in itertools.batched(map_in_threads(load_image, sources), batch_size, strict=False):
        batch = np.array(images, np.float32)
        outputs.append(predict(np.resize(batch, (batch_size, *batch.shape[1:])))[: len(images)])
        report_progress(len(images))
    return np.concatenate(outputs)


def _run_int8(
    network: Int8Vgg, sources: Sequence[ImageSource], report_progress: ProgressCallback
) -> np.ndarray:
    """Decodes and convolves one image on each core, then applies the dense layers to them all."""
    rows = []
    with ThreadPoolExecutor(get_cpu_count()) as pool:
        for row in pool.map(
            lambda source: network.apply_convolutions(np.asarray(load_image(source))), sources
        ):
            rows.append(row)
            report_progress(1)
    return network.apply_dense_layers(np.stack(rows))
