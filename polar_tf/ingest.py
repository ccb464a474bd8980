"""Converts any supported export to the posts table, and prints the ledger as JSON.

With --followers and no --posts, writes a sample of each list as an accounts table.
"""

from polar_tf.cli.command import run_command
from polar_tf.config.inputs import IngestOptions


def main(options: IngestOptions) -> None:
    from polar_tf.studies import ingest

    ingest.ingest_and_print(options)


if __name__ == "__main__":
    run_command(IngestOptions, main, __doc__)
