"""Finds copies of an image, and the uses of it that are not independent observations."""

import math

import numpy as np
import polars as pl
from scipy import fft, sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from polar_tf.corpus.image_properties import THUMBNAIL_SIDE

# Differences between thumbnails, in levels of 255.
_MAX_RMS_DIFFERENCE, _MAX_PIXEL_DIFFERENCE, _MAX_COLOR_DIFFERENCE = 4, 20, 6
_MAX_DIFFERENCE_PER_CONTRAST = 0.1
_NEIGHBOR_COUNT = 8
_BATCH_SIZE = 1024

# An image is widely shared if this many times more people post it than the upper quartile image.
_MIN_SHARING_RATIO = 5
_MAX_MEME_USES_PER_PERSON = 1.2
_MAX_MEME_SHARE = 0.25
_MIN_PLAIN_BACKGROUND_SHARE = 0.7

_MAX_PAIRED_PEOPLE = 50  # bounds the pairs that one image contributes
_CLONE_FALSE_ALARM_RATE = 0.05


def assign_image_ids(thumbnails: pl.Series) -> np.ndarray:
    """Returns an id for each of `thumbnails`, equal for resized or re-encoded copies."""
    distinct = thumbnails.unique().sort()
    pixels = np.frombuffer(b"".join(distinct), np.uint8).reshape(len(distinct), -1)
    batches = np.split(np.arange(len(pixels)), range(_BATCH_SIZE, len(pixels), _BATCH_SIZE))
    # The transform is orthonormal, so a distance between a few coefficients is a lower bound.
    coefficients = np.vstack([_compute_low_frequencies(pixels[rows]) for rows in batches])
    tree = KDTree(coefficients)
    edges = []
    for rows in batches:
        _, neighbors = tree.query(
            coefficients[rows],
            _NEIGHBOR_COUNT,
            eps=1,
            distance_upper_bound=_MAX_RMS_DIFFERENCE * THUMBNAIL_SIDE,
        )
        pairs = np.column_stack([rows.repeat(_NEIGHBOR_COUNT), np.ravel(neighbors)])
        pairs = pairs[(pairs[:, 1] < len(pixels)) & (pairs[:, 0] != pairs[:, 1])]
        edges.append(pairs[_are_copies(pixels[pairs[:, 0]], pixels[pairs[:, 1]])])
    components = _label_components(np.vstack(edges), len(pixels))
    return components[(thumbnails.rank("dense") - 1).to_numpy()]


def find_redundant_profile_uses(images: pl.DataFrame) -> np.ndarray:
    """Returns the mask of the rows whose `image` is kept for another `person`."""
    return ~_select_one_person(images, images["image"])


def find_redundant_posted_uses(images: pl.DataFrame) -> np.ndarray:
    """Returns the mask of the rows that repeat a placeholder, or the images of a cloned account.

    Args:
        images: `person`, `image` (both are indices) and `thumbnail`, for each use of an image.
    """
    is_placeholder = images["image"].is_in(_find_placeholders(images).implode()).to_numpy()
    is_redundant = is_placeholder & images["image"].is_first_distinct().not_().to_numpy()
    remaining = images.filter(~is_placeholder)
    if remaining.height:
        clone_sets = _label_clones(remaining)[remaining["person"].to_numpy()]
        is_redundant[~is_placeholder] = ~_select_one_person(
            remaining, pl.Series(clone_sets), "image"
        )
    return is_redundant


def _select_one_person(images: pl.DataFrame, *keys: pl.Series | str) -> np.ndarray:
    """Returns the mask of the rows of the first person in each partition by `keys`."""
    partition = [pl.lit(key) if isinstance(key, pl.Series) else pl.col(key) for key in keys]
    person = pl.col("person")
    return images.select(person == person.first().over(partition)).to_series().to_numpy()


def _find_placeholders(images: pl.DataFrame) -> pl.Series:
    """Returns the widely shared images, except memes.

    A meme is posted about once by each person, among other images, and is not a plain graphic. Each
    person chose it, so it is evidence in the way that a talking point is.
    """
    uses = images.with_columns(share=pl.len().over("person", "image") / pl.len().over("person"))
    people = pl.col("person_count")
    widely_shared = (
        uses.group_by("image")
        .agg(pl.len(), pl.mean("share"), pl.first("thumbnail"), person_count=pl.n_unique("person"))
        .filter(people >= _MIN_SHARING_RATIO * people.quantile(0.75, "lower"))
    )
    is_plain = pl.Series(map(_is_plain, widely_shared["thumbnail"]), dtype=pl.Boolean)
    return widely_shared.filter(
        (pl.col("len") > _MAX_MEME_USES_PER_PERSON * people)
        | (pl.col("share") > _MAX_MEME_SHARE)
        | pl.lit(is_plain)
    )["image"]


def _is_plain(thumbnail: bytes) -> bool:
    luminances = np.frombuffer(thumbnail, np.uint8, THUMBNAIL_SIDE**2)
    is_background = abs(luminances - np.median(luminances)) <= _MAX_RMS_DIFFERENCE
    return bool(is_background.mean() >= _MIN_PLAIN_BACKGROUND_SHARE)


def _label_clones(images: pl.DataFrame) -> np.ndarray:
    """Returns a label by person, equal for people who share most of their images beyond chance."""
    person_count = images["person"].n_unique()
    uses = (
        images.select("person", "image")
        .unique()
        .with_columns(size=pl.len().over("person"), holders=pl.len().over("image"))
        .filter(pl.col("holders").is_between(2, _MAX_PAIRED_PEOPLE))
    )
    overlaps = (
        uses.join(uses, on="image")
        .filter(pl.col("person") < pl.col("person_right"))
        .group_by("person", "person_right")
        .agg(
            pl.len(),
            size=pl.max_horizontal("size", "size_right").first(),
            log_chance=((pl.col("holders") - 1) / person_count).log().sum(),
        )
        .filter(2 * pl.col("len") > pl.col("size"))
    )
    # The chance that any pair shares so many of its images, if people drew them independently.
    log_bound = math.log(_CLONE_FALSE_ALARM_RATE / max(math.comb(person_count, 2), 1))
    edges = [
        (first, second)
        for first, second, count, size, log_chance in overlaps.iter_rows()
        if log_chance + math.log(math.comb(size, count)) < log_bound
    ]
    return _label_components(
        np.array(edges, int).reshape(-1, 2), images["person"].to_numpy().max() + 1
    )


def _compute_low_frequencies(pixels: np.ndarray) -> np.ndarray:
    luminances = pixels[:, :-3].reshape(-1, THUMBNAIL_SIDE, THUMBNAIL_SIDE).astype(np.float32)
    return fft.dctn(luminances, axes=(1, 2), norm="ortho")[:, :4, :4].reshape(len(pixels), -1)


def _are_copies(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    differences = abs(first.astype(np.float32) - second)
    luminance_differences, color_differences = differences[:, :-3], differences[:, -3:]
    # Relative to the contrast, or all faint images would be copies of each other.
    tolerance = _MAX_DIFFERENCE_PER_CONTRAST * first[:, :-3].std(axis=1, dtype=np.float32)
    rms = np.sqrt(np.mean(luminance_differences**2, axis=1))
    return (
        (rms < np.minimum(tolerance, _MAX_RMS_DIFFERENCE))
        & (luminance_differences.max(axis=1) <= _MAX_PIXEL_DIFFERENCE)
        & (color_differences.max(axis=1) <= _MAX_COLOR_DIFFERENCE)
    )


def _label_components(edges: np.ndarray, node_count: int) -> np.ndarray:
    graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), (node_count, node_count))
    return connected_components(graph, directed=False)[1]
