"""Builds the TFDS data set and prints the name that tfds.load takes."""

from polar_tf.cli.command import run_command
from polar_tf.config.data import DataOptions


def main(options: DataOptions) -> None:
    from polar_tf.studies import prepare

    prepare.prepare_and_print(options)


if __name__ == "__main__":
    run_command(DataOptions, main, __doc__)
