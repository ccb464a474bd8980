"""Tests the difference between two runs of train, and lists the options that differ.

Usage: python -m polar_tf.compare FIRST_WORKDIR SECOND_WORKDIR
"""

from polar_tf.cli.command import run_command
from polar_tf.study_options.stored import CompareOptions


def main(options: CompareOptions) -> None:
    from polar_tf.studies.compare import compare_results

    print(compare_results(*options.runs))


if __name__ == "__main__":
    run_command(CompareOptions, main, __doc__)
