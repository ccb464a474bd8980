"""The resolution, compression, color and thumbnail of image files, from one reduced decode."""

import functools
import io
from collections.abc import Sequence

import numpy as np
import polars as pl
from PIL import Image

from polar_tf.corpus.images import UnreadableImageError, decode_upright_rgb, open_image
from polar_tf.progress import track_progress
from polar_tf.threads import map_in_threads

THUMBNAIL_SIDE = 32
_DRAFT_SIZE = (128, 128)
_MAX_GRAY_CHROMA = 3  # of 255; lossy formats shift the channels slightly
_SCHEMA = {
    "path": pl.String,
    "short_side": pl.Int64,
    "jpeg_step": pl.Float64,
    "is_grayscale": pl.Boolean,
    "thumbnail": pl.Binary,
}


def read_image_properties(paths: Sequence[str]) -> pl.DataFrame:
    """Returns one row for each readable file of `paths`.

    The columns are `path`, `short_side` (pixels), `jpeg_step` (the mean luminance quantization
    step, or 0 in other formats), `is_grayscale` and `thumbnail` (the bytes of 32 x 32 luminances,
    then of the mean RGB color).
    """
    rows = map_in_threads(_read_properties, paths)
    rows = track_progress(rows, "Inspecting", unit="images", total=len(paths))
    return pl.DataFrame(list(filter(None, rows)), _SCHEMA, orient="row")


def estimate_jpeg_qualities(jpeg_steps: np.ndarray) -> np.ndarray:
    """Returns the libjpeg quality whose step is nearest to each of `jpeg_steps`, or 0 for 0."""
    qualities = np.interp(jpeg_steps, _compute_standard_steps(), np.arange(100, 0, -1))
    return np.where(jpeg_steps > 0, qualities.round(), 0).astype(int)


def _read_properties(path: str) -> tuple[str, int, float, bool, bytes] | None:
    try:
        with open_image(path) as image:
            short_side, jpeg_step = min(image.size), _get_jpeg_step(image)
            image.draft(None, _DRAFT_SIZE)
            thumbnail = decode_upright_rgb(image).resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    except UnreadableImageError:
        return None  # counted in the data set's ledger
    red, green, blue = np.asarray(thumbnail, np.int16).transpose(2, 0, 1)
    is_grayscale = bool(max(abs(red - green).max(), abs(blue - green).max()) <= _MAX_GRAY_CHROMA)
    pixels = thumbnail.convert("L").tobytes() + thumbnail.reduce(THUMBNAIL_SIDE).tobytes()
    return path, short_side, jpeg_step, is_grayscale, pixels


def _get_jpeg_step(image: Image.Image) -> float:
    tables = getattr(image, "quantization", None)
    return sum(tables[min(tables)]) / 64 if tables else 0.0


@functools.cache
def _compute_standard_steps() -> list[float]:
    """Returns the step of each quality from 100 down to 1."""
    steps = []
    for quality in range(100, 0, -1):
        Image.new("L", (8, 8)).save(encoded := io.BytesIO(), "JPEG", quality=quality)
        steps.append(_get_jpeg_step(Image.open(encoded)))
    return steps
