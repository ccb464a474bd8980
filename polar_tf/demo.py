"""Runs the main job on a synthetic corpus whose best possible accuracy is known.

With --tutorial it writes the synthetic parties of docs/tutorial.md instead.
"""

from polar_tf.cli.command import run_command
from polar_tf.study_options.demo import DemoOptions


def main(options: DemoOptions) -> None:
    from polar_tf.studies import demo

    demo.run_demo(options)


if __name__ == "__main__":
    run_command(DemoOptions, main, __doc__)
