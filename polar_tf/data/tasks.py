"""Execution of file-writing tasks, in this process or on Apache Beam."""

from collections.abc import Callable, Sequence
from typing import Any

from polar_tf.errors import InputError
from polar_tf.progress import logger, track_progress
from polar_tf.threads import map_in_threads


def run_tasks(
    tasks: Sequence[Callable[[], Any]],
    label: str,
    beam_pipeline_options: Sequence[str],
    threads: bool = False,
) -> None:
    """Runs `tasks`, which must be picklable and idempotent.

    Args:
        label: The progress bar's description.
        beam_pipeline_options: NAME=VALUE options. If there are any, the tasks run on Beam.
        threads: Whether a run without Beam uses a thread pool.
    """
    if not tasks:
        return
    if beam_pipeline_options:
        logger.info(f"{label}: {len(tasks)} tasks on Apache Beam.")
        _run_on_beam(tasks, beam_pipeline_options)
        return
    results = (map_in_threads if threads else map)(_run_task, tasks)
    for _ in track_progress(results, label, unit="shards", total=len(tasks)):
        pass


def _run_on_beam(tasks: Sequence[Callable[[], Any]], pipeline_options: Sequence[str]) -> None:
    try:
        import apache_beam as beam
        from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions
    except ImportError as error:
        raise InputError(
            "--beam_pipeline_options needs Apache Beam. Install polar_tf with the extra [beam]."
        ) from error
    # Beam's own default runner downloads a program. A later --runner overrides this one.
    arguments = ["--runner=FnApiRunner", *(f"--{o.removeprefix('--')}" for o in pipeline_options)]
    options = PipelineOptions(arguments)
    # Beam hard-codes the address of its local servers. The default mode, in_memory, starts none.
    if (mode := options.view_as(DirectOptions).direct_running_mode) != "in_memory":
        logger.warning(
            f"With direct_running_mode={mode}, Beam listens on all network interfaces without "
            "authentication. Remove that option to open no port."
        )
    with beam.Pipeline(options=options) as pipeline:
        _ = pipeline | beam.Create(tasks) | beam.Map(_run_task)


def _run_task(task: Callable[[], Any]) -> None:
    task()
