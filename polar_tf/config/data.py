"""Options for building the data set, and for the data and work directories."""

import os
from dataclasses import dataclass
from pathlib import Path

from polar_tf.config.beam import BeamOptions
from polar_tf.config.inputs import InputOptions
from polar_tf.config.options import option

POSTS_PER_EXAMPLE_CANDIDATES = (20, 10, 5, 2, 1)
TOKENS_PER_POST_CANDIDATES = (5, 2, 1)
DEFAULT_FOLDS = 5


def resolve_data_directory(data_dir: str | os.PathLike | None) -> Path:
    """Returns an absolute path. The default is TFDS's, so `tfds.load` needs no `data_dir`."""
    directory = data_dir or os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"
    return Path(directory).expanduser().absolute()


@dataclass(frozen=True, kw_only=True)
class DataOptions(BeamOptions, InputOptions):
    posts_per_example: int | None = option(
        None,
        "Consecutive posts in a super-tweet. Default: the largest of 20, 10, 5, 2 and 1 that most "
        "accounts of each group have.",
        minimum=1,
        maximum=100_000,
    )
    min_tokens: int | None = option(
        None,
        "Shorter super-tweets are dropped. Default: the largest of 5, 2 and 1 per post, or else 1, "
        "that leaves most accounts of each group a super-tweet.",
        minimum=1,
        maximum=10**7,
    )
    folds: int | None = option(
        None,
        f"Folds of accounts, unless the accounts have a fold column. Default: {DEFAULT_FOLDS}.",
        minimum=2,
        maximum=1000,
    )
    keywords: tuple[str, ...] = option(
        (), "Keep posts with one of these words or phrases, as asyl*,flücht*. * is any letters."
    )
    ignore_terms: str | None = option(
        None, "A file of words and phrases, one on each line, to remove from the posts.", path=True
    )
    merge_duplicates: bool = option(
        True, "Counts accounts that share most of their posts, or near-copies of them, as one."
    )
    harmonize: bool = option(
        True, "Remove from all groups what the collection of one group has lost, such as links."
    )
    deduplicate_images: bool = option(
        True, "Count once a shared profile image, a placeholder, or a cloned account's pictures."
    )
    match_on: tuple[str, ...] = option(
        (), "Samples the groups to be alike on these columns of the accounts table, or on period."
    )
    match_period: str = option(
        "month", "The span that --match_on=period equalises.", choices=("year", "quarter", "month")
    )
    data_dir: str | None = option(
        None,
        "Where data sets and picture features are kept. "
        "Default: $TFDS_DATA_DIR, or ~/tensorflow_datasets.",
        path=True,
    )
    workdir: str | None = option(
        None,
        "Where a run is written. Default: a directory under runs/, named by the groups and a hash.",
        path=True,
    )

    def list_chosen_options(self) -> tuple[str, ...]:
        """Returns the names of the size options that are unset, and so chosen from the data."""
        return tuple(x for x in ("posts_per_example", "min_tokens") if getattr(self, x) is None)

    @property
    def fold_count(self) -> int:
        return self.folds or DEFAULT_FOLDS

    @property
    def data_directory(self) -> Path:
        return resolve_data_directory(self.data_dir)
