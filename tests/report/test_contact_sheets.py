import numpy as np
from PIL import Image

from polar_tf.report import contact_sheets
from polar_tf.report.contact_sheets import PostedImage


def test_typical_images_come_from_different_people():
    images = [PostedImage(f"{index}.png", person) for index, person in enumerate([7, 7, 7, 2, 5])]
    assert contact_sheets._interleave_people(images) == [images[i] for i in (0, 3, 4, 1, 2)]


def test_tile_shows_the_margin_that_the_crop_removes(tmp_path):
    image = Image.new("RGB", (100, 300), "blue")
    image.paste("red", (0, 0, 100, 50))
    image.save(tmp_path / "tall.png")
    tile = np.asarray(contact_sheets._build_tile(PostedImage(tmp_path / "tall.png", 0)))
    middle = len(tile) // 2
    assert tile[middle, middle].tolist() == [0, 0, 255]
    red, green, _ = tile[0, middle]
    assert red == 255
    assert 0 < green < 255
