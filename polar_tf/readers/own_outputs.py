"""Recognizes what polar_tf wrote, so that a search of a directory does not take it for input."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

# Beside a run's `run.json`. Any other entry of a work directory is the user's.
_RUN_OUTPUTS = {
    *("run.json", "flags.cfg", "report", "models", "tensorboard", "private", "checkpoints"),
    *("earlier", "clusters", "synthetic_corpus"),
}
# Data sets and image features in --data_dir, and what is written before a run's `run.json`.
_GENERATED_DIRECTORY = re.compile(
    r"(?:super_tweets|\w+_pictures|picture_features)/[0-9a-f]{16}|clusters/[0-9a-f]{8}"
    r"|demo/synthetic_corpus"
)


def build_output_test() -> Callable[[Path], bool]:
    """Returns a predicate for files and directories that polar_tf wrote, for use in one search."""

    @functools.cache
    def is_run_directory(directory: Path) -> bool:
        marker = directory / "run.json"
        return marker.is_file() and b'"format_version"' in marker.read_bytes()

    @functools.cache
    def is_output(path: Path) -> bool:
        if path.name in _RUN_OUTPUTS and is_run_directory(path.parent):
            return True
        return bool(_GENERATED_DIRECTORY.fullmatch("/".join(path.absolute().parts[-2:])))

    return is_output
