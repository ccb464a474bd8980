"""A synthetic corpus whose best possible accuracy is known."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw
from scipy import special, stats

from polar_tf import files

GROUPS = ("Coast", "Inland")
_MARKERS = (
    ("harbour", "tide", "#ferry", "gulls", "⛵", "dunes"),
    ("meadow", "harvest", "#tractor", "barns", "🌾", "orchard"),
)
FILLERS = np.array(["".join(p) for p in itertools.product("bdfgklmnprstvz", "aeiou", "lmnrs")])
_FILLERS_PER_POST = 6
_FAVORITE_COUNT = 8  # fillers that each account favors, independently of the group
_POSTS_PER_IMAGE = 10
_IMAGES_PER_CLASS = 32


@dataclass(frozen=True)
class SyntheticCorpus:
    """A corpus with two independent signals of the group.

    Attributes:
        text_signal: The probability that a post's single marker word is one of its group's.
        image_signal: The probability that an image, which every tenth post has, is of its group's
            class. None means no images.
    """

    accounts: int = 200
    posts_per_account: int = 200
    text_signal: float = 0.6
    image_signal: float | None = 0.75
    seed: int = 0

    def compute_bayes_accuracy(self, posts: int = 20) -> float:
        """Returns the Bayes classifier's accuracy on `posts` posts and their images."""
        margins, probabilities = np.zeros(1), np.ones(1)
        signals = (self.text_signal, posts), (self.image_signal or 0.5, posts // _POSTS_PER_IMAGE)
        for own_probability, trials in signals:
            own_counts = np.arange(trials + 1)
            log_odds = special.logit(np.clip(own_probability, 1e-9, 1 - 1e-9))
            margins = np.add.outer(margins, (2 * own_counts - trials) * log_odds).ravel()
            pmf = stats.binom.pmf(own_counts, trials, own_probability)
            probabilities = np.outer(probabilities, pmf).ravel()
        return float(probabilities @ (1 + np.sign(margins.round(9))) / 2)

    def generate_tables(
        self, image_classes: Sequence[Sequence[str]] = ()
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns posts and accounts. `image_classes` holds each group's preferred files."""
        rng = np.random.default_rng(self.seed)
        account_indices = np.repeat(np.arange(self.accounts), self.posts_per_account)
        post_indices = np.tile(np.arange(self.posts_per_account), self.accounts)

        def sample_by_group(choices: Sequence[Sequence[str]], own_probability: float) -> np.ndarray:
            labels = (account_indices + (rng.random(len(account_indices)) >= own_probability)) % 2
            return np.where(labels, *(rng.choice(choices[i], len(account_indices)) for i in (1, 0)))

        shape = len(account_indices), _FILLERS_PER_POST
        favorites = rng.choice(FILLERS, (self.accounts, _FAVORITE_COUNT))
        favorites = favorites[account_indices[:, None], rng.integers(_FAVORITE_COUNT, size=shape)]
        fillers = np.where(rng.random(shape) < 0.1, favorites, rng.choice(FILLERS, shape))
        markers = sample_by_group(_MARKERS, self.text_signal)
        words = rng.permuted(np.column_stack([fillers, markers]), axis=1)
        days = (post_indices + rng.random(len(account_indices))) * 730 / self.posts_per_account
        account_ids = pl.Series([f"account{index:05}" for index in range(self.accounts)])
        posts = pl.DataFrame(
            {
                "post_id": pl.Series(np.arange(len(account_indices)) + 10**9).cast(pl.String),
                "account_id": account_ids.gather(account_indices),
                "created_at": pl.Series(days * 86_400e6).cast(pl.Int64).cast(pl.Duration("us")),
                "text": [" ".join(row) for row in words.tolist()],
                "lang": "en",
            }
        ).with_columns(pl.col("created_at") + datetime(2024, 1, 1, tzinfo=UTC))
        if image_classes and self.image_signal is not None:
            has_image = pl.Series(post_indices % _POSTS_PER_IMAGE == 0)
            image_paths = pl.Series(sample_by_group(image_classes, self.image_signal))
            posts = posts.with_columns(images=pl.when(has_image).then(image_paths))
        groups = np.resize(GROUPS, self.accounts)
        return posts, pl.DataFrame({"account_id": account_ids, "group": groups})

    def write(self, directory: Path) -> None:
        """Writes posts.parquet, accounts.csv and the images that the posts refer to."""
        image_classes = [] if self.image_signal is None else _write_images(directory)
        posts, accounts = self.generate_tables(image_classes)
        files.write_parquet(directory / "posts.parquet", posts)
        files.write_text(directory / "accounts.csv", accounts.write_csv())


def _write_images(directory: Path) -> list[list[str]]:
    """Writes discs for one group and bars for the other in random colors. Returns the paths."""
    rng = np.random.default_rng(0)
    image_classes: list[list[str]] = [[], []]
    for label, index in itertools.product((0, 1), range(_IMAGES_PER_CLASS)):
        image = Image.new("RGB", (256, 256), tuple(rng.integers(170, 256, 3).tolist()))
        canvas = ImageDraw.Draw(image)
        for x, y, *color in rng.integers(20, 200, (7, 5)).tolist():
            if label:
                canvas.rectangle((x, 0, x + 10, 256), fill=tuple(color))
            else:
                canvas.ellipse((x, y, x + 50, y + 50), fill=tuple(color))
        image_classes[label].append(f"pictures/{'bars' if label else 'discs'}-{index}.png")
        with files.write_atomically(directory / image_classes[label][-1]) as staging:
            image.save(staging, "PNG")
    return image_classes
