"""Options for the demo."""

from dataclasses import dataclass

from polar_tf.config.options import option
from polar_tf.study_options.measure import MeasureOptions


@dataclass(frozen=True, kw_only=True)
class DemoOptions(MeasureOptions):
    tutorial: bool = option(
        False,
        "Measures nothing, and writes the synthetic parties of docs/tutorial.md to --workdir, by "
        "default runs/tutorial.",
    )
