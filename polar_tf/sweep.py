"""Measures with every combination of some flags: by default, Table 4 of the paper."""

from polar_tf.cli.command import run_command
from polar_tf.study_options.sweep import SweepOptions


def main(options: SweepOptions) -> None:
    from polar_tf.studies import runner, sweep

    runner.run_and_print(sweep.plan_sweep, options)


if __name__ == "__main__":
    run_command(SweepOptions, main, __doc__)
