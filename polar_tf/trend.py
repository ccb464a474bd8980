"""Measures polarization in each period, on equal amounts of data, and tests for change."""

from polar_tf.cli.command import run_command
from polar_tf.study_options.trend import TrendOptions


def main(options: TrendOptions) -> None:
    from polar_tf.studies import runner, trend

    runner.run_and_print(trend.plan_trend, options)


if __name__ == "__main__":
    run_command(TrendOptions, main, __doc__)
