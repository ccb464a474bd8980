"""Draws a run's report again from its result.json, without the inputs."""

from polar_tf.cli.command import run_command
from polar_tf.study_options.stored import RenderOptions


def main(options: RenderOptions) -> None:
    from polar_tf.studies import render

    print(f"Report: {render.render_report(options)}")


if __name__ == "__main__":
    run_command(RenderOptions, main, __doc__)
