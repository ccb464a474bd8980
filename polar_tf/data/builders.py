"""The TFDS builders: super-tweets with their images, and single images."""

import abc
import contextlib
import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from absl import logging

from polar_tf import files
from polar_tf.data import shards, storage
from polar_tf.data.prepared import PreparedDataset
from polar_tf.data.tasks import run_tasks

_IMAGE_SHAPE = (224, 224, 3)
# Bound a shard's memory while it is written, and the work that an interruption loses.
_POSTS_PER_SHARD = 50_000
_IMAGES_PER_SHARD = 2_000


class FoldsBuilder(tfds.core.dataset_builder.FileReaderBuilder):
    """One split for each fold of accounts. Only stock features, so reading needs no polar_tf."""

    VERSION = tfds.core.Version(storage.FORMAT_VERSION)
    UNIT: ClassVar[str]
    INPUT_FEATURE: ClassVar[str]
    GENERATE_EXAMPLES: ClassVar[Callable[..., Iterable[shards.Example]]]

    def __init__(
        self,
        *,
        prepared: PreparedDataset | None = None,
        beam_pipeline_options: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        self.prepared = prepared
        self._beam_pipeline_options = beam_pipeline_options
        super().__init__(**kwargs)

    @abc.abstractmethod
    def _get_content_features(self) -> dict[str, Any]: ...

    @abc.abstractmethod
    def _get_example_contents(self, prepared: PreparedDataset) -> tuple[int, list[list[str]]]:
        """Returns the post count per example, and each example's image digests."""

    def _info(self) -> tfds.core.DatasetInfo:
        # Without `prepared`, TFDS restores the labels from a stored data set.
        group_count = len(self.prepared.tables.groups) if self.prepared else None
        features = {
            "row": np.int64,
            "account_id": tfds.features.Text(),
            "label": tfds.features.ClassLabel(num_classes=group_count),
            **self._get_content_features(),
        }
        metadata = self.get_metadata()
        return tfds.core.DatasetInfo(
            builder=self,
            description=metadata.description or self.__doc__,
            citation=metadata.citation,
            features=tfds.features.FeaturesDict(features),
            supervised_keys=(self.INPUT_FEATURE, "label"),
            metadata=tfds.core.MetadataDict(),
        )

    def download_and_prepare(self, **kwargs: Any) -> None:
        # TFDS creates its directories and files with the umask's permissions.
        files.make_private_directory(Path(self.data_dir).parent)
        files.set_permissions(Path(self.data_dir_root, self.name))
        download_directory = kwargs.get("download_dir") or Path(self.data_dir_root, "downloads")
        files.make_private_directory(Path(download_directory, "extracted"))
        super().download_and_prepare(**kwargs)
        files.set_permissions(Path(self.data_dir), recursive=True)

    def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
        prepared = self.prepared
        assert prepared is not None
        files.set_permissions(Path(self.data_dir))
        # TFDS's temporary directory has a random name. Shards are staged here to survive a kill.
        staging = prepared.get_records_directory(self.name).with_name("unfinished")
        shards_by_split = {
            f"fold{fold}": [
                self._make_shard(prepared, rows, digests, staging / f"{fold}-{index}")
                for index, (rows, digests) in enumerate(parts)
            ]
            for fold, parts in self._partition_rows(prepared).items()
        }
        pending_writes = [
            shard.write
            for split in shards_by_split.values()
            for shard in split
            if not files.has_valid_checksums(shard.directory)
        ]
        try:
            run_tasks(
                pending_writes, f"Writing {self.name}", self._beam_pipeline_options, threads=True
            )
        finally:
            shards.load_cached_tables.cache_clear()
        splits = [self._move_shards(name, split) for name, split in shards_by_split.items()]
        self.info.set_splits(tfds.core.SplitDict(splits))
        self.info.features["label"].names = prepared.tables.groups
        self.info.metadata["fingerprint"] = prepared.fingerprint
        files.remove_path(staging)

    def _partition_rows(
        self, prepared: PreparedDataset
    ) -> dict[int, list[tuple[np.ndarray, set[str]]]]:
        """Returns the row indices and image digests of each shard, by fold."""
        folds = prepared.tables.get_units(self.UNIT)["fold"].to_numpy()
        post_count, image_digests = self._get_example_contents(prepared)
        partitions = {}
        for fold in np.unique(folds):
            # Shuffled, so that a reader's small buffer does not see one account at a time.
            rows = np.random.default_rng(0).permutation(np.flatnonzero(folds == fold))
            shard_count = len(rows) * post_count / _POSTS_PER_SHARD
            shard_count += sum(len(image_digests[row]) for row in rows) / _IMAGES_PER_SHARD
            partitions[int(fold)] = [
                (part, {digest for row in part for digest in image_digests[row]})
                for part in np.array_split(rows, min(math.ceil(shard_count), len(rows)))
            ]
        return partitions

    def _make_shard(
        self, prepared: PreparedDataset, rows: np.ndarray, digests: set[str], directory: Path
    ) -> shards.Shard:
        paths = {digest: prepared.image_sources[digest] for digest in digests}
        return shards.Shard(
            type(self).GENERATE_EXAMPLES, prepared.tables_directory, rows, paths, directory
        )

    def _move_shards(self, name: str, split: list[shards.Shard]) -> tfds.core.SplitInfo:
        template = self._get_filename_template(split_name=name)
        targets = template.sharded_filepaths(len(split))
        byte_count = sum((shard.directory / "records").stat().st_size for shard in split)
        for shard, target in zip(split, targets, strict=True):
            (shard.directory / "records").rename(target)
        return tfds.core.SplitInfo(
            name=name,
            shard_lengths=[len(shard.rows) for shard in split],
            num_bytes=byte_count,
            filename_template=template,
        )


# Unregistered, so that the subclass that `tfds build` imports can register the name.
with tfds.core.registered.skip_registration():

    class SuperTweetsBuilder(FoldsBuilder):
        """Runs of consecutive posts by one account, with their pictures, labelled by group."""

        name = "super_tweets"
        UNIT = "super-tweet"
        INPUT_FEATURE = "text"
        GENERATE_EXAMPLES = shards.generate_super_tweet_examples

        def _get_content_features(self) -> dict[str, Any]:
            def make_vector_feature(dtype: type) -> tfds.features.Tensor:
                return tfds.features.Tensor(shape=(None,), dtype=dtype, encoding="bytes")

            image = tfds.features.Image(shape=_IMAGE_SHAPE, encoding_format="jpeg")
            has_links = self.prepared and self.prepared.tables.links
            return {
                **({"link_ids": make_vector_feature(np.int32)} if has_links else {}),
                "text": tfds.features.Text(),
                "token_ids": make_vector_feature(np.int32),
                "ngram_ids": make_vector_feature(np.int32),
                "ngram_counts": make_vector_feature(np.uint8),
                "ngram_parts": make_vector_feature(np.uint8),
                "images": tfds.features.Sequence(image),
            }

        def _get_example_contents(self, prepared: PreparedDataset) -> tuple[int, list[list[str]]]:
            tables = prepared.tables
            return tables.posts_per_example, tables.examples["pictures"].to_list()

    class PostedImagesBuilder(FoldsBuilder):
        """Every picture that an account posted, labelled by group."""

        name = "posted_pictures"
        UNIT = "picture"
        INPUT_FEATURE = "image"
        GENERATE_EXAMPLES = shards.generate_image_examples

        def _get_content_features(self) -> dict[str, Any]:
            return {"image": tfds.features.Image(shape=_IMAGE_SHAPE, encoding_format="jpeg")}

        def _get_example_contents(self, prepared: PreparedDataset) -> tuple[int, list[list[str]]]:
            return 0, [[digest] for digest in prepared.tables.images["digest"]]


def build_dataset(
    dataset: str, prepared: PreparedDataset, beam_pipeline_options: Sequence[str]
) -> None:
    """Rebuilds the data set named `dataset`. The caller must hold its directory's lock."""
    directory = prepared.get_records_directory(dataset)
    for path in [directory, *directory.parent.glob("incomplete.*")]:
        files.remove_path(path)
    builder_classes = {cls.name: cls for cls in (SuperTweetsBuilder, PostedImagesBuilder)}
    with _suppress_tfds_output(), _translate_write_errors(directory):
        builder_classes[dataset](
            prepared=prepared,
            beam_pipeline_options=beam_pipeline_options,
            data_dir=prepared.data_directory,
            config=tfds.core.BuilderConfig(name=prepared.fingerprint),
        ).download_and_prepare()
    files.write_checksums(directory)


@contextlib.contextmanager
def _suppress_tfds_output() -> Iterator[None]:
    """Hides TFDS's warning about a custom config, and its download message."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.set_verbosity(verbosity)


@contextlib.contextmanager
def _translate_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        raise OSError(f"Cannot write {directory}: {error.message.splitlines()[0]}") from error
