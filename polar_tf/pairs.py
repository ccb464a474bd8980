"""Measures the distance between every pair of groups, on equal amounts of data."""

from polar_tf.cli.command import run_command
from polar_tf.study_options.pairs import PairsOptions


def main(options: PairsOptions) -> None:
    from polar_tf.studies import pairs, runner

    runner.run_and_print(pairs.plan_pairs, options)


if __name__ == "__main__":
    run_command(PairsOptions, main, __doc__)
