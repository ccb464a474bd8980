"""VGG16 features, computed once for each distinct image and cached in the data directory."""

import functools
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from polar_tf import files
from polar_tf.config.images import ImageOptions
from polar_tf.corpus.images import ImageSource
from polar_tf.data.tasks import run_tasks
from polar_tf.encoders import vgg_runners
from polar_tf.encoders.vgg_weights import CLASSIFIER, VggWeights, find_vgg_weights
from polar_tf.errors import RunError
from polar_tf.progress import logger, track_progress

FEATURE_COUNT = 4096
# Release 0.1.0 wrote version 1 at every precision. Its 8-bit arithmetic no longer exists.
_FORMAT_VERSIONS = {"float32": 1, "float16": 1, "int8": 2}
_IMAGES_PER_FILE = 256


@dataclass(frozen=True)
class ImageFeatureCache:
    """The features that one set of weights gives in one arithmetic.

    A study reads a single cache. Caches differ systematically, if slightly, and a model could learn
    that difference where one group's images come from another cache.
    """

    weights: VggWeights
    precision: str
    format_version: int
    data_directory: Path
    beam_pipeline_options: Sequence[str] = ()

    @classmethod
    def from_options(
        cls, options: ImageOptions, data_directory: Path, digests: Collection[str]
    ) -> Self:
        """Returns release 0.1.0's cache if it has all of `digests`, and else the current one."""
        weights = find_vgg_weights(options.vgg_weights)
        precision = vgg_runners.choose_precision(options.picture_precision)
        version = _FORMAT_VERSIONS[precision]
        cache = cls(weights, precision, version, data_directory, options.beam_pipeline_options)
        released = cache.with_released_format()
        return cache if released == cache or released._find_missing(digests) else released

    def with_released_format(self) -> Self:
        """Returns the cache that release 0.1.0 wrote at this precision."""
        return replace(self, format_version=1)

    @property
    def fingerprint(self) -> str:
        return files.compute_fingerprint(
            self.format_version, self.weights.fingerprint, self.precision
        )

    @property
    def directory(self) -> Path:
        return self.data_directory / "picture_features" / self.fingerprint

    @property
    def dtype(self) -> type:
        return np.float32 if self.precision == "float32" else np.float16

    def get_fc2(
        self, digests: Sequence[str], image_sources: Mapping[str, ImageSource]
    ) -> np.ndarray:
        """Returns the features, [digests, 4096], in `dtype`, and computes those not cached."""
        pending_rows: dict[str, list[int]] = {}
        for row, digest in enumerate(digests):
            pending_rows.setdefault(digest, []).append(row)
        features: np.ndarray = np.empty((len(digests), FEATURE_COUNT), self.dtype)
        files.set_permissions(self.directory.parent)  # 0.1.0 left it world-readable
        self._read_cached(pending_rows, features)
        if pending_rows:
            with files.lock_directory(self.directory):
                self._read_cached(pending_rows, features)  # another run may have held the lock
                self._compute_missing(
                    {digest: image_sources[digest] for digest in sorted(pending_rows)}
                )
                self._read_cached(pending_rows, features)
        if pending_rows:
            raise OSError(f"The picture features were not written to {self.directory}")
        return features

    def compute_logits(self, fc2: np.ndarray) -> np.ndarray:
        """Returns the logits of the 1,000 ImageNet classes."""
        kernel, bias = self.weights.read_layer(CLASSIFIER)
        return fc2.astype(np.float32) @ kernel + bias

    def _read_cached(self, pending_rows: dict[str, list[int]], features: np.ndarray) -> None:
        """Fills the rows of the digests that are cached, and removes them from `pending_rows`."""
        for digests, fc2 in self._read_files(pending_rows.keys()):
            for digest, vector in zip(digests, fc2, strict=True):
                features[pending_rows.pop(digest, [])] = vector

    def _read_files(self, digests: Set[str]) -> Iterator[tuple[list[str], np.ndarray]]:
        """Yields the contents of each file with any of `digests`, and deletes corrupt files."""
        for path in sorted(self.directory.glob("[!.]*.npz")):
            index = files.read_arrays(path, "digests")
            if index and digests.isdisjoint(index["digests"].tolist()):
                continue
            if stored := index and files.read_arrays(path):
                yield stored["digests"].tolist(), stored["fc2"]
            else:
                path.unlink(missing_ok=True)

    def _find_missing(self, digests: Collection[str]) -> set[str]:
        """Returns those of `digests` that no intact file holds."""
        missing = set(digests)
        for stored_digests, _ in self._read_files(missing):
            missing.difference_update(stored_digests)
        return missing

    def _compute_missing(self, image_sources: dict[str, ImageSource]) -> None:
        if self.format_version != _FORMAT_VERSIONS[self.precision]:
            raise RunError(f"{self.directory} changed during the run. Run the command again.")
        if count := len(image_sources) - len(
            self.with_released_format()._find_missing(image_sources)
        ):
            logger.info(
                f"{count:,} of the {len(image_sources):,} pictures have features from release "
                "0.1.0. They are computed again, so that all features have the same arithmetic."
            )
        shards = list(
            map(dict, itertools.batched(image_sources.items(), _IMAGES_PER_FILE, strict=False))
        )
        if self.beam_pipeline_options:
            tasks = [functools.partial(self._compute_file, shard) for shard in shards]
            run_tasks(
                tasks, f"VGG16 on {len(image_sources):,} pictures", self.beam_pipeline_options
            )
            return
        with track_progress(None, "VGG16", unit="pictures", total=len(image_sources)) as progress:
            for shard in shards:
                self._compute_file(shard, progress.update)

    def _compute_file(
        self,
        image_sources: dict[str, ImageSource],
        report_progress: vgg_runners.ProgressCallback = lambda _: None,
    ) -> None:
        runner = vgg_runners.get_runner(self.weights, self.precision)
        fc2: np.ndarray = runner(list(image_sources.values()), report_progress).astype(self.dtype)
        target = self.directory / f"{files.compute_fingerprint(*image_sources)}.npz"
        files.write_arrays(target, {"digests": list(image_sources), "fc2": fc2})
