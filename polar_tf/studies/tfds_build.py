"""The super-tweets builder for `tfds build`, which passes a directory instead of options."""

from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from polar_tf import files
from polar_tf.config.data import DataOptions
from polar_tf.data.builders import SuperTweetsBuilder
from polar_tf.data.prepared import PreparedDataset, prepare_tables
from polar_tf.data.validation import validate_group_sizes
from polar_tf.errors import InputError
from polar_tf.studies.prepare import read_corpus

_TFRECORD = tfds.core.FileFormat.TFRECORD
# Fields of `DownloadConfig` that only TFDS's own record writer reads, and their flags.
_UNSUPPORTED_FIELDS = {
    "max_examples_per_split": "--max_examples_per_split",
    "num_shards": "--num_shards",
    "min_shard_size": "min_shard_size",
    "max_shard_size": "--max_shard_size_mb",
    "beam_options": "--beam_pipeline_options",
    "beam_runner": "beam_runner",
}

with tfds.core.registered.skip_registration():

    class ManualDirectoryBuilder(SuperTweetsBuilder):
        MANUAL_DOWNLOAD_INSTRUCTIONS = """
        Put the posts in `manual_dir`, in files or a directory whose names start with `posts`.
        Add `accounts.csv` unless the posts have a group column, and any images in `images/`.
        """

        def __init__(self, *, file_format: Any = None, **kwargs: Any) -> None:
            _validate_file_format(file_format)
            super().__init__(**kwargs)

        def download_and_prepare(self, *, download_config: Any = None, **kwargs: Any) -> None:
            config = download_config or tfds.download.DownloadConfig()
            _validate_file_format(kwargs.pop("file_format", None))
            _validate_download_config(config)
            # TFDS would reuse an existing data set even if the inputs have changed.
            if config.manual_dir and self.is_prepared():
                self.prepared = self._read_inputs(Path(config.manual_dir))
                stored = self.info.metadata.get("fingerprint"), self.info.file_format
                if stored != (self.prepared.fingerprint, _TFRECORD):
                    files.remove_path(Path(self.data_dir))
                    # A new builder, because this one has loaded the old splits and labels.
                    builder = type(self)(data_dir=self.data_dir_root, prepared=self.prepared)
                    builder.download_and_prepare(download_config=config, **kwargs)
            super().download_and_prepare(download_config=config, **kwargs)

        def _download_and_prepare(self, dl_manager: Any, download_config: Any = None) -> None:
            self.prepared = self.prepared or self._read_inputs(Path(dl_manager.manual_dir))
            with files.lock_directory(self.prepared.directory):
                super()._download_and_prepare(dl_manager)

        def _read_inputs(self, directory: Path) -> PreparedDataset:
            posts, accounts = sorted(directory.glob("posts*")), sorted(directory.glob("accounts.*"))
            if not posts or len(accounts) > 1:
                raise InputError(
                    f"--manual_dir={directory} must contain posts* and at most one accounts.*, "
                    f"but has {len(posts)} and {len(accounts)}."
                )
            images = directory / "images"
            options = DataOptions.from_keywords(
                posts=posts,
                accounts=accounts[0] if accounts else None,
                images=images if images.is_dir() else None,
                data_dir=self.data_dir_root,
            )
            corpus = read_corpus(options)
            return prepare_tables(
                corpus, options, lambda tables: validate_group_sizes(tables, self.UNIT)
            )


def _validate_file_format(file_format: Any) -> None:
    if file_format and (requested := tfds.core.FileFormat.from_value(file_format)) != _TFRECORD:
        raise InputError(f"--file_format must be tfrecord, but is {requested.value}.")


def _validate_download_config(config: tfds.download.DownloadConfig) -> None:
    defaults = tfds.download.DownloadConfig()
    for name, flag in _UNSUPPORTED_FIELDS.items():
        if getattr(config, name) != getattr(defaults, name):
            raise InputError(
                f"The super_tweets builder does not support {flag}. Remove it, or use "
                "`python -m polar_tf.prepare`, which has --max_posts and --beam_pipeline_options."
            )
