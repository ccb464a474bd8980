"""The record that is needed to repeat a run. It holds no path or file name."""

import platform
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from polar_tf import files
from polar_tf.config.data import DataOptions
from polar_tf.results.base import Provenance

_PACKAGES = (
    "polar_tf",
    "tensorflow",
    "keras",
    "tensorflow-text",
    "tensorflow-datasets",
    "scikit-learn",
    "nltk",
    "numpy",
    "scipy",
    "polars",
)
_SOURCE_SUFFIXES = (".py", ".html", ".css")


def build_provenance(options: DataOptions, fingerprints: Mapping[str, str]) -> Provenance:
    """Collects the public options, the package versions and the inputs' `fingerprints`."""
    fingerprints = dict(fingerprints)
    vectors = getattr(options, "word_vectors", None)
    if vectors and Path(vectors).is_file():
        fingerprints["word_vectors"] = files.compute_file_digest(vectors)[:16]
    if options.ignore_terms:
        fingerprints["ignore_terms"] = files.compute_file_digest(options.ignore_terms)[:16]
    return Provenance(options.to_public_dict(), _get_versions(), fingerprints)


def compute_code_fingerprint() -> str:
    """Returns a hash of the libraries' versions and of this package's source files."""
    paths = sorted(Path(files.__file__).parent.rglob("*"))
    digests = [files.compute_file_digest(path) for path in paths if path.suffix in _SOURCE_SUFFIXES]
    return files.compute_fingerprint(_get_versions(), digests)


def _get_versions() -> dict[str, str]:
    return {name: _get_version(name) for name in _PACKAGES} | {"python": platform.python_version()}


def _get_version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "(version unknown)"
