"""VGG16's ImageNet weights: finding the file, and reading it in Keras's layout."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import huggingface_hub
import numpy as np
import safetensors

from polar_tf import files
from polar_tf.errors import InputError, RunError
from polar_tf.progress import logger

REPOSITORY = "timm/vgg16.tv_in1k"
_REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
_WEIGHTS_FILE = "model.safetensors"
CONVOLUTIONS = [f"features.{i}" for i in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)]
DENSE_LAYERS = ["pre_logits.fc1", "pre_logits.fc2"]
BACKBONE = [*CONVOLUTIONS, *DENSE_LAYERS]
CLASSIFIER = "head.fc"
# The filters and the number of convolutions before each pooling layer.
BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
# These weights take RGB standardized on ImageNet, not what vgg16.preprocess_input gives.
PIXEL_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
PIXEL_STD = 255 * np.array([0.229, 0.224, 0.225], np.float32)
_BLOCK_ROW_COUNT = 32


@dataclass(frozen=True)
class VggWeights:
    path: Path

    @property
    def fingerprint(self) -> str:
        file_stat = self.path.stat()
        return _compute_cached_digest(self.path.resolve(), file_stat.st_size, file_stat.st_ctime_ns)

    def read_layer(self, name: str) -> list[np.ndarray]:
        """Returns the kernel and the bias of the layer `name`."""
        with safetensors.safe_open(self.path, "numpy") as tensors:
            kernel, bias = (tensors.get_tensor(f"{name}.{part}") for part in ("weight", "bias"))
        if name in CONVOLUTIONS:
            return [kernel.transpose(2, 3, 1, 0), bias]
        # The file holds the dense layers as convolutions over their whole input.
        return [np.moveaxis(kernel, (0, 1), (-1, -2)).reshape(-1, len(bias)), bias]

    def stream_dense_layer(self, name: str) -> tuple[Iterator[np.ndarray], np.ndarray]:
        """Returns float32 blocks of rows of the kernel, [units, inputs], and the bias.

        The inputs are in the file's order, with the channels first.
        """
        tensors = safetensors.safe_open(self.path, "numpy")
        kernel, bias = tensors.get_slice(f"{name}.weight"), tensors.get_tensor(f"{name}.bias")
        starts = range(0, len(bias), _BLOCK_ROW_COUNT)
        blocks = (kernel[start : min(start + _BLOCK_ROW_COUNT, len(bias))] for start in starts)
        return (x.reshape(len(x), -1).astype(np.float32, copy=False) for x in blocks), bias


def find_vgg_weights(directory: str | None) -> VggWeights:
    """Returns the weights in `directory`, or else in Hugging Face's cache, downloading once."""
    path = _download_weights() if directory is None else Path(directory)
    if path.is_dir():
        path /= _WEIGHTS_FILE
    try:
        with safetensors.safe_open(path, "numpy") as tensors:
            names = set(tensors.keys())
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(
            f"Cannot read VGG16's weights from {path}: {error}. --vgg_weights takes a directory "
            f"that contains {_WEIGHTS_FILE} of {REPOSITORY}."
        ) from error
    if not names >= {f"{name}.weight" for name in (*BACKBONE, CLASSIFIER)}:
        raise InputError(f"{path} contains another network. --vgg_weights takes {REPOSITORY}.")
    return VggWeights(path)


@cache
def _compute_cached_digest(path: Path, size: int, ctime_ns: int) -> str:
    """Hashes the file once per process. `size` and `ctime_ns` only invalidate the cache."""
    return files.compute_file_digest(path)[:16]


def _download_weights() -> Path:
    cached = huggingface_hub.try_to_load_from_cache(REPOSITORY, _WEIGHTS_FILE, revision=_REVISION)
    if isinstance(cached, str):
        return Path(cached)
    logger.info(f"Downloading VGG16's weights ({REPOSITORY}, 553 MB), once.")
    try:
        return Path(huggingface_hub.hf_hub_download(REPOSITORY, _WEIGHTS_FILE, revision=_REVISION))
    except Exception as error:  # the client propagates its HTTP library's exceptions
        raise RunError(
            f"Cannot download {_WEIGHTS_FILE} of {REPOSITORY} from Hugging Face ({error}). "
            "Fetch it elsewhere, and name its directory with --vgg_weights."
        ) from error
