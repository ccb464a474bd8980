"""Contact sheets of the clusters, like the paper's Figures 4 and 6. They are never published."""

import functools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from polar_tf import files
from polar_tf.corpus.images import ImageSource, get_crop_box, load_uncropped_image
from polar_tf.report import figures
from polar_tf.report.styles import GroupStyles
from polar_tf.results.base import Appearance
from polar_tf.results.clusters import Cluster, Clusters
from polar_tf.threads import map_in_threads

_TILE_SIZE, _GAP, _TITLE_HEIGHT = 180, 4, 30  # pixels
_SHEET_COLUMNS, _TILES_PER_BLOCK = 8, 16
_PANEL_COLUMNS, _PANEL_TILES, _BORDER = 3, 3, 8
_MARGIN_OPACITY = 150  # of 255


class PostedImage(NamedTuple):
    source: ImageSource
    person_index: int  # of one person who posted it


def write_contact_sheets(
    directory: Path,
    suggested_names: Mapping[str, str],
    cluster_images: Sequence[Sequence[PostedImage]],
    result: Clusters,
) -> None:
    """Writes a sheet for each k-means cluster, and an overview of the merged ones.

    `cluster_images` holds each cluster's images, nearest to its center first. The sheets omit the
    groups, so that clusters are merged blind to the result.
    """
    for (cluster_id, name), images in zip(suggested_names.items(), cluster_images, strict=True):
        if not (output_path := directory / f"{cluster_id}.jpg").exists():
            _save_image(_build_sheet(f"{cluster_id}: {name}", images), output_path)
    panels = [_build_panel(cluster, cluster_images, result.groups) for cluster in result.clusters]
    _save_image(_build_grid(panels, _PANEL_COLUMNS, 3 * _GAP), directory / "overview.jpg")


def _interleave_people(images: Sequence[PostedImage]) -> list[PostedImage]:
    """Orders every person's first image before any second one, and so on, stably."""
    counts: Counter[int] = Counter()
    ranks = []
    for image in images:
        counts[image.person_index] += 1
        ranks.append(counts[image.person_index])
    return [images[index] for index in np.argsort(ranks, kind="stable")]


def _build_sheet(title: str, images: Sequence[PostedImage]) -> Image.Image:
    typical = _interleave_people(images)[:_TILES_PER_BLOCK]
    heading = f"{title}. Of {len(images):,} pictures, the most typical of different accounts:"
    blocks = [_build_titled_grid(heading, typical, _SHEET_COLUMNS)]
    if remaining := [image for image in images if image not in typical]:
        count = min(_TILES_PER_BLOCK, len(remaining))
        sample = [remaining[i] for i in np.linspace(0, len(remaining) - 1, count, dtype=int)]
        heading = "Others, down to the least typical. VGG16 does not see the faded margins."
        blocks.append(_build_titled_grid(heading, sample, _SHEET_COLUMNS))
    return _build_grid(blocks, 1, _GAP)


def _build_panel(
    cluster: Cluster, cluster_images: Sequence[Sequence[PostedImage]], groups: Sequence[str]
) -> Image.Image:
    parts = [_interleave_people(cluster_images[number - 1]) for number in cluster.parts]
    interleaved = [part[rank] for rank in range(_PANEL_TILES) for part in parts if rank < len(part)]
    caption, color = "No clear difference", figures.GRID_COLOR
    if (group := cluster.posted_more_by) is not None:
        caption = f"Posted more by {figures.format_label(group)}"
        color = GroupStyles(groups, Appearance()).get_color(group)
    grid = _build_titled_grid(
        figures.format_label(cluster.name), interleaved[:_PANEL_TILES], _PANEL_TILES
    )
    panel = Image.new(
        "RGB", (grid.width + 2 * _BORDER, grid.height + _TITLE_HEIGHT + _BORDER), color
    )
    panel.paste(grid, (_BORDER, _BORDER))
    text_color = "white" if group == groups[0] else figures.TEXT_COLOR
    ImageDraw.Draw(panel).text(
        (_BORDER + _GAP, grid.height + _BORDER + 5), caption, text_color, _load_font()
    )
    return panel


def _build_tile(posted: PostedImage) -> Image.Image:
    """Returns the whole image in a square, faded outside the crop that VGG16 reads."""
    image = load_uncropped_image(posted.source)
    scale = _TILE_SIZE / max(image.size)
    image = image.resize((math.ceil(image.width * scale), math.ceil(image.height * scale)))
    mask = Image.new("L", image.size, _MARGIN_OPACITY)
    ImageDraw.Draw(mask).rectangle(get_crop_box(image), 255)
    tile = Image.new("RGB", (_TILE_SIZE, _TILE_SIZE), "white")
    tile.paste(image, ((_TILE_SIZE - image.width) // 2, (_TILE_SIZE - image.height) // 2), mask)
    return tile


def _build_titled_grid(title: str, images: Sequence[PostedImage], column_count: int) -> Image.Image:
    grid = _build_grid(list(map_in_threads(_build_tile, images)), column_count, _GAP)
    block = Image.new("RGB", (grid.width, grid.height + _TITLE_HEIGHT), "white")
    block.paste(grid, (0, _TITLE_HEIGHT))
    ImageDraw.Draw(block).text((_GAP, 8), title, figures.TEXT_COLOR, _load_font())
    return block


def _build_grid(images: Sequence[Image.Image], column_count: int, gap: int) -> Image.Image:
    """Arranges the images in cells the size of the first image."""
    width, height = (side + gap for side in images[0].size)
    row_count = -(-len(images) // column_count)
    grid = Image.new("RGB", (column_count * width + gap, row_count * height + gap), "white")
    for index, image in enumerate(images):
        row, column = divmod(index, column_count)
        grid.paste(image, (gap + column * width, gap + row * height))
    return grid


@functools.cache
def _load_font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(str(font_manager.findfont("DejaVu Sans")), 16)


def _save_image(image: Image.Image, output_path: Path) -> None:
    with files.write_atomically(output_path) as staging:
        image.save(staging, "JPEG", quality=88)
