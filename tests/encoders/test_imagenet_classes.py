import itertools

import numpy as np
import pytest

from polar_tf.encoders.imagenet_classes import load_categories, suggest_name

BRASSIERE, SARONG, SPORTS_CAR, ALTAR, WEB_SITE = 459, 775, 817, 406, 916


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ([BRASSIERE, SARONG], "people"),
        (range(151, 171), "dogs"),
        ([SPORTS_CAR, SPORTS_CAR, WEB_SITE], "vehicles: sports car / text and graphics"),
        ([SARONG, SARONG, ALTAR, *[398] * 5], "mixed: people, buildings"),
        ([398], "mixed"),
    ],
)
def test_suggest_name(classes, expected):
    assert suggest_name(50 * np.eye(1000)[list(classes)]) == expected


def test_no_class_is_in_two_categories():
    indices = list(itertools.chain(*load_categories().values()))
    assert len(set(indices) & set(range(1000))) == len(indices)
