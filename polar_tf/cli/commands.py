"""The commands, and the options class of each."""

import ast
import textwrap
from importlib import resources

from polar_tf.config.data import DataOptions
from polar_tf.config.inputs import IngestOptions
from polar_tf.config.options import Options
from polar_tf.study_options.cluster import ClusterOptions
from polar_tf.study_options.measure import MeasureOptions
from polar_tf.study_options.pairs import PairsOptions
from polar_tf.study_options.stored import CompareOptions, RenderOptions
from polar_tf.study_options.sweep import SweepOptions
from polar_tf.study_options.topics import TopicsOptions
from polar_tf.study_options.trend import TrendOptions

# The commands that read posts.
COMMANDS: dict[str, type[Options]] = {
    "train": MeasureOptions,
    "ingest": IngestOptions,
    "prepare": DataOptions,
    "sweep": SweepOptions,
    "cluster": ClusterOptions,
    "trend": TrendOptions,
    "pairs": PairsOptions,
    "topics": TopicsOptions,
}
RESULT_COMMANDS: dict[str, type[Options]] = {"compare": CompareOptions, "render": RenderOptions}


def format_command_list() -> str:
    """Returns each command with the first paragraph of its module's docstring."""
    lines = ["Usage: python -m polar_tf.COMMAND [FLAGS]. Each command has --help.", ""]
    for name in ("demo", *COMMANDS, *RESULT_COMMANDS):
        module = ast.parse(resources.read_text("polar_tf", f"{name}.py"))
        summary = str(ast.get_docstring(module)).partition("\n\n")[0]
        lines += textwrap.wrap(
            summary, 100, initial_indent=f"  {name:<9}", subsequent_indent=" " * 11
        )
    return "\n".join(lines)


def get_all_option_names() -> set[str]:
    return {spec.name for options_class in COMMANDS.values() for spec in options_class.get_specs()}
