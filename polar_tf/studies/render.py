"""Draws a stored result's report again."""

from pathlib import Path

import msgspec
from msgspec import structs

from polar_tf import files
from polar_tf.errors import InputError
from polar_tf.report.directory import write_report_directory
from polar_tf.report.page import PAGE_FILE
from polar_tf.report.publishing import load_result
from polar_tf.report.styles import resolve_appearance
from polar_tf.results.serialization import RESULT_FILE, find_result_file, read_fields
from polar_tf.studies import workdir
from polar_tf.study_options.stored import RenderOptions


def render_report(options: RenderOptions) -> Path:
    """Rewrites the report with the stored and the given appearance. Returns the page's path."""
    if options.workdir is None:
        raise InputError("--workdir is required. Give the work directory of a finished run.")
    result_file = find_result_file(Path(options.workdir)).absolute()
    if result_file.name != RESULT_FILE:
        raise InputError(
            f"--workdir={options.workdir} is a file. Give the directory that has {RESULT_FILE}."
        )
    directory = result_file.parent
    with workdir.open_report_directory(directory):
        result = load_result(result_file)
        appearance = resolve_appearance(
            options,
            result.groups,
            is_selection=bool(result.provenance.options.get("groups")),
            previous=result.appearance,
        )
        contents = structs.replace(result, appearance=appearance).build_page().render_files()
        # Not `encode_result`, which would drop the keys that a later release added.
        fields = read_fields(result_file) | {"appearance": msgspec.to_builtins(appearance)}
        contents[RESULT_FILE] = files.encode_json(fields)
        write_report_directory(directory, contents, source_name=RESULT_FILE)
    return directory / PAGE_FILE
