"""The work directory: records which run it holds, and archives a different run's outputs."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import regex

from polar_tf import files
from polar_tf.config.data import DataOptions
from polar_tf.config.options import Options
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.report.directory import make_report_private, read_manifest
from polar_tf.results.serialization import RESULT_FILE

_FORMAT_VERSION = 1
_MAX_GROUP_NAME_LENGTH, _MAX_GROUPS_BYTES = 24, 100
_MARKER_FILE = "run.json"
_PRIVATE_OUTPUTS = ("models", "tensorboard", "private", "flags.cfg")
_OUTPUTS = ("report", *_PRIVATE_OUTPUTS)
_RESULT_OUTPUTS = ("report", "models", "tensorboard", "private")
_COMPLETION_FILE = "private/complete.json"
# Never archived. Checkpoints and clusters are named by fingerprint, so any run can reuse them.
_PERSISTENT_PATHS = ("checkpoints", "clusters", files.ARCHIVE_DIRECTORY, _MARKER_FILE)


def get_run_directory(
    options: DataOptions, command: str, fingerprint: str, groups: Sequence[str] = ()
) -> Path:
    """Returns --workdir, or else runs/COMMAND-GROUP-GROUP-FINGERPRINT."""
    if options.workdir:
        return Path(options.workdir).absolute()
    parent, suffix = Path("runs").absolute(), fingerprint[:8]
    # Release 0.1.0 omitted the groups, and the same clusters may have been named for other ones.
    existing = sorted(parent.glob(f"{command}-*{suffix}/"))
    name = "-".join(filter(None, [command, _format_groups(groups), suffix]))
    return existing[0] if existing else parent / name


def _format_groups(groups: Sequence[str]) -> str:
    """Returns the groups as a part of a file name that needs no quoting in a shell."""
    names = (regex.sub(r"[^\p{L}\p{M}\p{N}]+", "_", group).strip("_") for group in groups)
    text = "-".join(name[:_MAX_GROUP_NAME_LENGTH] for name in names if name)
    return text.encode()[:_MAX_GROUPS_BYTES].decode(errors="ignore")


def validate_run_directory(options: DataOptions) -> None:
    """Raises InputError if writing to `options.workdir` would overwrite the user's files."""
    if options.workdir is None:
        return
    directory = Path(options.workdir)
    if directory.exists() and not directory.is_dir():
        raise InputError(f"--workdir={directory} is a file. Specify a directory.")
    conflicts = [name for name in _OUTPUTS if (directory / name).exists()]
    if conflicts and not (directory / _MARKER_FILE).exists():
        raise InputError(
            f"--workdir={directory} contains {conflicts[0]}, which polar_tf did not write. "
            "Specify another directory."
        )


@contextlib.contextmanager
def open_run_directory(
    directory: Path, options: Options, fingerprint: str, parse_errors: Sequence[str] = ()
) -> Iterator[None]:
    """Locks `directory` for the run with `fingerprint`, and archives another run's outputs.

    Args:
        parse_errors: Written to `private/broken_records.txt`.
    """
    marker = {"format_version": _FORMAT_VERSION, "fingerprint": fingerprint}
    with files.lock_directory(directory):
        previous_marker = _read_json(directory / _MARKER_FILE)
        if previous_marker:  # release 0.1.0 left these readable by every user
            for name in (*_PRIVATE_OUTPUTS, *_PERSISTENT_PATHS):
                files.set_permissions(directory / name)
        if previous_marker != marker:
            _archive_outputs(directory)
            files.write_json(directory / _MARKER_FILE, marker)
        for staging_path in list(directory.glob("checkpoints/**/.partial*")):
            files.remove_path(staging_path)
        files.write_text(directory / "flags.cfg", options.to_flagfile())
        if parse_errors:
            text = "\n".join(parse_errors) + "\n"
            files.write_text(directory / "private" / "broken_records.txt", text)
        yield


@contextlib.contextmanager
def open_report_directory(report_directory: Path) -> Iterator[None]:
    """Locks the report's run, if it is in one, and keeps the run complete after a redraw."""
    directory = report_directory.parent
    if report_directory.name != "report" or not (directory / _MARKER_FILE).exists():
        yield
        return
    with files.lock_directory(directory):
        record = _read_json(directory / _COMPLETION_FILE) or {}
        digests, result_name = record.get("digests", {}), f"report/{RESULT_FILE}"
        is_unchanged = digests.get(result_name) == files.compute_file_digest(
            directory / result_name
        )
        yield
        if is_unchanged:
            digests = {name: x for name, x in digests.items() if not name.startswith("report/")}
            digests |= {f"report/{name}": x for name, x in read_manifest(report_directory).items()}
            files.write_json(directory / _COMPLETION_FILE, record | {"digests": digests})


def mark_complete(directory: Path, key: str) -> None:
    """Records that the outputs in `directory` are those of the finished run `key`."""
    paths = (path for name in _RESULT_OUTPUTS for path in (directory / name).rglob("*"))
    names = [str(path.relative_to(directory)) for path in paths if path.is_file()]
    digests = {
        name: files.compute_file_digest(directory / name)
        for name in names
        if name != _COMPLETION_FILE
    }
    files.write_json(directory / _COMPLETION_FILE, {"key": key, "digests": digests})


def is_complete(directory: Path, key: str) -> bool:
    """Returns whether the run `key` finished here, and none of its outputs has changed since."""
    record = _read_json(directory / _COMPLETION_FILE) or {}
    return record.get("key") == key and all(
        (directory / name).is_file() and files.compute_file_digest(directory / name) == digest
        for name, digest in record["digests"].items()
    )


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return None


def _archive_outputs(directory: Path) -> None:
    if outputs := [directory / name for name in _OUTPUTS if (directory / name).exists()]:
        archive = files.archive_paths(directory, outputs)
        if not (archive / "report").is_symlink():
            make_report_private(archive / "report")
        logger.info(f"{directory} held a different run. Its outputs are now in {archive}.")
