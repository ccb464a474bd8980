"""Runs a command in the test's own process, which has already imported TensorFlow."""

import runpy
import sys
from unittest import mock


def run_command(name, *arguments):
    """Runs `python -m polar_tf.NAME ARGUMENTS`. A failure raises SystemExit."""
    with (
        mock.patch("sys.argv", [name, *map(str, arguments)]),
        mock.patch("os._exit", sys.exit),
        mock.patch("gc.freeze"),
    ):
        runpy.run_module(f"polar_tf.{name}", run_name="__main__")
