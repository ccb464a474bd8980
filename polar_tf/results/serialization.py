"""Writing and reading result.json."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from polar_tf import files
from polar_tf.errors import InputError
from polar_tf.results.base import FORMAT_VERSION, MIN_P_VALUE, Result

RESULT_FILE = "result.json"
# Files of release 0.1.0 have no `study`, but each study has a top-level key of its own.
_STUDY_BY_KEY = {"accuracy": "measure", "periods": "trend", "cells": "sweep", "clusters": "cluster"}
_P_VALUE_KEY = re.compile(r"(\w+_)?[pq]_value|p_any")


def encode_result(result: Result) -> bytes:
    """Returns the contents of result.json. NumPy scalars become numbers, and NaN is an error."""
    fields = msgspec.to_builtins(result, enc_hook=lambda scalar: scalar.item())
    return files.encode_json(_decode_json(json.dumps(fields)))


def read_fields(path: Path) -> dict[str, Any]:
    """Returns the top-level keys and values of the result.json at `path`."""
    return msgspec.convert(_decode_json(path.read_bytes()), dict[str, Any])


def find_result_file(path: Path) -> Path:
    """Returns the result.json of a work directory or a report directory, or the file `path`."""
    for candidate in (path, path / "report" / RESULT_FILE, path / RESULT_FILE):
        if candidate.is_file():
            return candidate
    problem = f"has no {RESULT_FILE}" if path.is_dir() else "does not exist"
    raise InputError(
        f"{path} {problem}. Give the --workdir of a finished run, its report directory or its "
        f"{RESULT_FILE}."
    )


def read_result[T: Result](path: Path, types_by_study: Mapping[str, type[T]]) -> T:
    """Reads the result.json at `path` as the type of its study, or raises InputError."""
    try:
        fields = read_fields(path)
        header = msgspec.convert(fields, _Header)
        if header.format_version > FORMAT_VERSION:
            raise ValueError(
                f"its format_version is {header.format_version}, and this version reads up to "
                f"{FORMAT_VERSION}. Upgrade polar_tf"
            )
        study = header.study or next((s for key, s in _STUDY_BY_KEY.items() if key in fields), None)
        if study is None or study not in types_by_study:
            raise ValueError(
                f"its study is {study!r}, and this version knows {', '.join(types_by_study)}. If "
                "a newer version wrote it, upgrade polar_tf"
            )
        return msgspec.convert(fields, types_by_study[study], str_keys=True)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a result of polar_tf: {error}.") from error


def _decode_json(content: str | bytes) -> Any:
    """Parses JSON, and raises each p-value and q-value to at least `MIN_P_VALUE`."""

    def bound_p_values(fields: dict[str, Any]) -> dict[str, Any]:
        for key, value in fields.items():
            if isinstance(value, float) and value < MIN_P_VALUE and _P_VALUE_KEY.fullmatch(key):
                fields[key] = MIN_P_VALUE
        return fields

    # Not msgspec's parser: it rejects the lone surrogates that `files.encode_json` escapes.
    return json.loads(content, object_hook=bound_p_values)


class _Header(msgspec.Struct):
    format_version: int
    study: str | None = None
