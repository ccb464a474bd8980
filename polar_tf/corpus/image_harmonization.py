"""Gives every group's images the resolution, compression and color that one group is limited to."""

import itertools

import numpy as np
import polars as pl
from scipy import stats

from polar_tf.corpus.image_properties import estimate_jpeg_qualities
from polar_tf.corpus.images import SHORT_SIDE, Degradation

# Ten people against ten, completely separated, give 5.4e-6.
_MAX_P_VALUE = 1e-5
# The other group's share of images with the loss may be at most this fraction of the group's own.
_MAX_SHARE_RATIO = 0.2
_MIN_SHARE = 0.3
_MIN_GRAYSCALE_SHARE = 0.6  # people also choose black and white
_MIN_SIZE_RATIO, _MIN_STEP_RATIO = 1.1, 1.5
# Larger images and finer quantization steps look alike at VGG16's input size.
_MAX_VISIBLE_SIDE, _MIN_VISIBLE_STEP = 2 * SHORT_SIDE, 7.0
_THRESHOLD_QUANTILES = (0.3, 0.5, 0.7, 0.9, 1)


def plan_degradations(images: pl.DataFrame) -> tuple[dict[str, Degradation], dict[str, int]]:
    """Returns the degradation of each path that needs one, and the image counts by repair code.

    Args:
        images: `group`, `person` and the columns of `read_image_properties`, for each use of an
            image. They are all posted images or all profile images, in random order.
    """
    sides, steps = images["short_side"].to_numpy(), images["jpeg_step"].to_numpy()
    groups = _GroupedImages(images)

    is_gray = images["is_grayscale"].to_numpy()
    removes_color = bool(groups.find_lossy_pairs(1.0 + is_gray, 1, _MIN_GRAYSCALE_SHARE))

    # A thumbnail was compressed after it was scaled, so its compression is copied with its size.
    size_losses = 1 / np.minimum(sides, _MAX_VISIBLE_SIDE)
    size_references = groups.match_quantiles(size_losses, _MIN_SIZE_RATIO)
    is_scaled = size_references != np.arange(images.height)
    new_sides, new_steps = sides[size_references], steps[size_references]

    step_losses = np.maximum(new_steps, steps * (new_sides / sides) ** 2)
    visibility = np.minimum(SHORT_SIDE / new_sides, 1)
    step_references = groups.match_quantiles(
        np.maximum(step_losses * visibility, _MIN_VISIBLE_STEP), _MIN_STEP_RATIO
    )
    is_compressed = step_references != np.arange(images.height)
    new_sides = np.minimum(new_sides, new_sides[step_references])
    new_steps = np.where(is_compressed, step_losses[step_references], new_steps * is_scaled)

    degradations = {
        path: Degradation(removes_color and not gray, side, quality)
        for path, gray, side, quality in zip(
            images["path"],
            is_gray,
            np.where(new_sides < sides, new_sides, 0).tolist(),
            estimate_jpeg_qualities(new_steps).tolist(),
            strict=True,
        )
    }
    counts = {
        "image_resolution": int(is_scaled.sum()),
        "image_compression": int(is_compressed.sum()),
        "image_color": removes_color * int((~is_gray).sum()),
    }
    return {path: x for path, x in degradations.items() if any(x)}, counts


class _GroupedImages:
    """The rows of each group, weighted so that each person has a total weight of 1."""

    def __init__(self, images: pl.DataFrame) -> None:
        self._weights = images.select(1 / pl.len().over("group", "person")).to_series().to_numpy()
        self._rows = [
            (images["group"] == group).arg_true().to_numpy()
            for group in images["group"].unique().sort()
        ]

    def find_lossy_pairs(
        self, losses: np.ndarray, min_ratio: float, min_share: float = _MIN_SHARE
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Returns the rows of each group with a loss, paired with those of every other group.

        A group has a loss if some other group nearly never has it. A third group, which has it in
        part, must take it on too, or it would differ from both.

        Args:
            losses: Positive, shape [images]. Greater means less information.
            min_ratio: Losses within this factor of each other count as equal.
            min_share: The minimum share of the images of the group's average person with the loss.
        """

        def has_loss(rows: np.ndarray, other_rows: np.ndarray, threshold: float) -> bool:
            weights, other_weights = self._weights[rows], self._weights[other_rows]
            size, other_size = round(weights.sum()), round(other_weights.sum())
            count = weights @ (losses[rows] >= threshold)
            other_count = other_weights @ (losses[other_rows] >= threshold / min_ratio)
            share, other_share = count / size, other_count / other_size
            if share < min_share or other_share > _MAX_SHARE_RATIO * share:
                return False
            # Fisher's exact test on people. It is conservative for fractional counts.
            total = round(count) + round(other_count)
            return (
                stats.hypergeom.sf(round(count) - 1, size + other_size, total, size) < _MAX_P_VALUE
            )

        def is_lossy(rows: np.ndarray) -> bool:
            thresholds = np.quantile(
                losses[rows],
                1 - np.array(_THRESHOLD_QUANTILES),
                method="inverted_cdf",
                weights=self._weights[rows],
            )
            others = (x for x in self._rows if x is not rows)
            return any(has_loss(rows, *x) for x in itertools.product(others, thresholds))

        lossy = filter(is_lossy, self._rows)
        return [(rows, other) for rows in lossy for other in self._rows if other is not rows]

    def match_quantiles(self, losses: np.ndarray, min_ratio: float) -> np.ndarray:
        """Returns the row whose loss each image must take on, which by default is its own.

        That is the row at the same quantile of a lossy group, if its loss is greater. The groups
        then have the same distribution, also where only part of a group has the loss.
        """
        reference_rows = np.arange(len(losses))
        for pair in self.find_lossy_pairs(losses, min_ratio):
            lossy_rows, rows = (x[np.argsort(losses[x], kind="stable")] for x in pair)
            positions = np.searchsorted(self._compute_ranks(lossy_rows), self._compute_ranks(rows))
            matches = lossy_rows[positions.clip(max=len(lossy_rows) - 1)]
            is_greater = losses[matches] > losses[reference_rows[rows]]
            reference_rows[rows[is_greater]] = matches[is_greater]
        return reference_rows

    def _compute_ranks(self, sorted_rows: np.ndarray) -> np.ndarray:
        weights = self._weights[sorted_rows]
        return (np.cumsum(weights) - weights / 2) / weights.sum()
