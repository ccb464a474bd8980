import numpy as np
import pytest
from PIL import Image

from polar_tf.corpus import images
from polar_tf.corpus.images import UnreadableImageError, load_image

RED = Image.new("RGB", (60, 40), (255, 0, 0))
BLUE = Image.new("RGB", (60, 40), (0, 0, 255))


@pytest.mark.parametrize(
    ("image", "save_options", "expected_color"),
    [
        (RED.convert("CMYK"), {"format": "JPEG"}, (255, 0, 0)),
        (RED.resize((3000, 2500)), {"format": "JPEG"}, (255, 0, 0)),
        (RED, {"format": "WEBP", "lossless": True}, (255, 0, 0)),
        (RED, {"format": "GIF", "save_all": True, "append_images": [BLUE]}, (255, 0, 0)),
        (Image.new("L", (1, 900), 90), {"format": "PNG"}, (90, 90, 90)),
        (Image.new("I;16", (9, 9), 128 * 257), {"format": "PNG"}, (128, 128, 128)),
        (Image.new("RGBA", (9, 9), (0, 0, 0, 0)), {"format": "PNG"}, (255, 255, 255)),
        (Image.new("P", (9, 9), 0), {"format": "PNG", "transparency": 0}, (255, 255, 255)),
    ],
)
def test_load_image_converts_to_rgb_whatever_the_extension(
    tmp_path, image, save_options, expected_color
):
    image.save(tmp_path / "a.jpg", **save_options)
    pixels = np.asarray(load_image(tmp_path / "a.jpg"), int)
    assert pixels.shape == (224, 224, 3)
    assert np.abs(pixels - expected_color).max() <= 2


def test_load_image_scales_to_256_and_crops_the_center(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (512, 768, 3), np.uint8)
    image = Image.fromarray(noise)
    image.save(tmp_path / "a.bmp")
    expected = image.resize((384, 256), Image.Resampling.BILINEAR).crop((80, 16, 304, 240))
    assert np.abs(np.asarray(load_image(tmp_path / "a.bmp"), int) - expected).max() <= 1


def test_load_image_applies_exif_rotation(tmp_path):
    image = RED.copy()
    image.paste(BLUE, (30, 0))
    exif = Image.Exif()
    exif[0x0112] = 6
    image.save(tmp_path / "a.jpg", exif=exif)
    pixels = np.asarray(load_image(tmp_path / "a.jpg"))
    assert (pixels[5, 200].argmax(), pixels[-5, 20].argmax()) == (0, 2)


def test_load_image_rejects_unreadable_files(tmp_path, monkeypatch):
    (tmp_path / "page.jpg").write_text("<html>404</html>")
    RED.save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:-30])
    RED.resize((100, 100)).save(tmp_path / "huge.png")
    monkeypatch.setattr(images, "MAX_PIXELS", 9_999)
    for name in ("page.jpg", "cut.jpg", "huge.png", "missing.jpg"):
        with pytest.raises(UnreadableImageError, match=name):
            load_image(tmp_path / name)
