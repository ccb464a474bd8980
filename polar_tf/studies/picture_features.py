"""VGG16 features of arbitrary image files."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from polar_tf.config.data import resolve_data_directory
from polar_tf.config.images import ImageOptions
from polar_tf.data.prepared import compute_image_digest
from polar_tf.encoders.image_features import ImageFeatureCache
from polar_tf.errors import InputError
from polar_tf.studies.signatures import expose_options
from polar_tf.threads import map_in_threads


@expose_options(ImageOptions)
def picture_features(
    paths: Iterable[str | os.PathLike],
    layer: str = "fc2",
    *,
    data_dir: str | os.PathLike | None = None,
    **options: Any,
) -> np.ndarray:
    """Returns one float32 row per image: 4,096 values of "fc2", or 1,000 ImageNet "logits".

    Features are cached under `data_dir`. A file that is not an image raises InputError.
    """
    if layer not in ("fc2", "logits"):
        raise InputError(f"layer must be fc2 or logits, but is {layer!r}.")
    if isinstance(paths, str | os.PathLike):
        raise InputError(f"paths must be a list of files, but is the single path {paths!r}.")
    image_paths = [os.fspath(path) for path in paths]
    digests = list(map_in_threads(compute_image_digest, image_paths))
    if "" in digests:
        raise InputError(f"Cannot read the image {image_paths[digests.index('')]}.")
    image_options = ImageOptions.from_keywords(**options)
    cache = ImageFeatureCache.from_options(image_options, resolve_data_directory(data_dir), digests)
    fc2 = cache.get_fc2(digests, dict(zip(digests, image_paths, strict=True)))
    return cache.compute_logits(fc2) if layer == "logits" else fc2.astype(np.float32)
