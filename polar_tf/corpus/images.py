"""Loads an image file as an input of VGG16."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps, UnidentifiedImageError

from polar_tf.errors import InputError

SHORT_SIDE = 256
_CROP_SIZE = 224
_MAX_JPEG_SIDE = 65_500
# Below the size at which Pillow warns, and above any camera's usual output.
MAX_PIXELS = 80_000_000
# Pillow supports many more, some of which run other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")


class UnreadableImageError(InputError):
    """The file is missing, corrupt, too large, or not an image."""


class Degradation(NamedTuple):
    """Lossy steps that are applied to an image as it is loaded, in this order.

    Attributes:
        is_grayscale: Whether to remove the color.
        short_side: The size in pixels to scale down to, or 0.
        jpeg_quality: The quality to compress with, or 0.
    """

    is_grayscale: bool = False
    short_side: int = 0
    jpeg_quality: int = 0


class DegradedImage(NamedTuple):
    path: str
    degradation: Degradation


type ImageSource = Path | str | DegradedImage


def load_image(source: ImageSource) -> Image.Image:
    """Returns the upright RGB image, scaled to a short side of 256 and center-cropped to 224."""
    return _crop_center(load_uncropped_image(source))


def load_uncropped_image(source: ImageSource) -> Image.Image:
    """Returns the upright RGB image. A large JPEG is decoded at a reduced size."""
    path, degradation = source if isinstance(source, DegradedImage) else (source, Degradation())
    with open_image(path) as image:
        # Twice the size needed, so that the JPEG decoder's coarse scaling does not show. A
        # compression at the file's own size needs all its pixels.
        if degradation.short_side or not degradation.jpeg_quality:
            image.draft(None, (2 * max(SHORT_SIDE, degradation.short_side),) * 2)
        return _degrade_image(decode_upright_rgb(image), degradation)


@contextlib.contextmanager
def open_image(path: Path | str) -> Iterator[Image.Image]:
    """Yields the undecoded image. A failure to open or decode it raises UnreadableImageError."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"it has more than {MAX_PIXELS:,} pixels")
            yield image
    except UnidentifiedImageError:
        raise UnreadableImageError(
            f"{path} is not an image. It may be a saved error page."
        ) from None
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise UnreadableImageError(f"{path} cannot be read as an image: {error}") from None


def decode_upright_rgb(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):
        # Pillow clips 16-bit gray to white instead of scaling it.
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image.convert("RGB")


def _degrade_image(image: Image.Image, degradation: Degradation) -> Image.Image:
    if degradation.is_grayscale:
        image = image.convert("L").convert("RGB")
    if 0 < (scale := degradation.short_side / min(image.size)) < 1:
        size = round(image.width * scale), round(image.height * scale)
        image = image.resize(size, Image.Resampling.BICUBIC)
    if degradation.jpeg_quality and max(image.size) <= _MAX_JPEG_SIDE:
        image.info.clear()
        image.save(encoded := io.BytesIO(), "JPEG", quality=degradation.jpeg_quality)
        image = Image.open(encoded)
    return image


def get_crop_box(image: Image.Image) -> tuple[float, float, float, float]:
    """Returns the left, top, right and bottom of the central square that VGG16 reads."""
    side = min(image.size) * _CROP_SIZE / SHORT_SIDE
    left, top = (image.width - side) / 2, (image.height - side) / 2
    return left, top, left + side, top + side


def _crop_center(image: Image.Image) -> Image.Image:
    # Scaling only the crop keeps a long thin image from growing huge.
    cropped = image.resize((_CROP_SIZE,) * 2, Image.Resampling.BILINEAR, box=get_crop_box(image))
    cropped.info.clear()  # or a later save would carry the source's color profile and comments
    return cropped
