"""Measures how well two groups of accounts can be told apart, and writes a report."""

from polar_tf.cli.command import run_command
from polar_tf.study_options.measure import MeasureOptions


def main(options: MeasureOptions) -> None:
    from polar_tf.studies import measure, runner

    runner.run_and_print(measure.plan_measurement, options)


if __name__ == "__main__":
    run_command(MeasureOptions, main, __doc__)
