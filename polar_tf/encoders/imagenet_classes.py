"""Names for a set of images, from the ImageNet classes that VGG16 predicts."""

import functools
import tomllib
from importlib import resources

import numpy as np
from scipy import special

# Thresholds on the mean probability over the images.
_MIN_NAME_PROBABILITY = 0.3
_MIN_MIXTURE_PROBABILITY = 0.1
# Their classes mislead as names: a garment for a person, or "envelope" for a quotation.
_CATEGORIES_WITHOUT_CLASS_NAMES = ("people", "text and graphics")


def suggest_name(logits: np.ndarray) -> str:
    """Names the probable categories of `logits`, [images, 1000], or else those of the mixture."""
    probabilities = special.softmax(logits, axis=1).mean(axis=0)
    totals = {name: probabilities[indices].sum() for name, indices in load_categories().items()}
    leading = sorted(totals, key=lambda category: -totals[category])[:2]
    if categories := [x for x in leading if totals[x] >= _MIN_NAME_PROBABILITY]:
        return " / ".join(_describe_category(category, probabilities) for category in categories)
    categories = [x for x in leading if totals[x] >= _MIN_MIXTURE_PROBABILITY]
    return f"mixed: {', '.join(categories)}" if categories else "mixed"


def _describe_category(category: str, probabilities: np.ndarray) -> str:
    """Appends the category's most probable class, if that is itself probable."""
    index = max(load_categories()[category], key=lambda i: probabilities[i])
    if category in _CATEGORIES_WITHOUT_CLASS_NAMES or probabilities[index] < _MIN_NAME_PROBABILITY:
        return category
    return f"{category}: {_load_class_names()[index]}"


@functools.cache
def load_categories() -> dict[str, list[int]]:
    """Returns the class indices of each category."""
    return {
        category: [index for item in items for index in range(np.min(item), np.max(item) + 1)]
        for category, items in tomllib.loads(_read_resource("imagenet_categories.toml")).items()
    }


@functools.cache
def _load_class_names() -> list[str]:
    lines = _read_resource("imagenet_classes.txt").splitlines()
    return [line for line in lines if not line.startswith("#")]


def _read_resource(name: str) -> str:
    return (resources.files("polar_tf.encoders") / name).read_text("utf-8")
