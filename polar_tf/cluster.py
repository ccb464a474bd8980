"""Sorts the posted pictures into clusters, and tests how the two groups differ on them."""

from polar_tf.cli.command import run_command
from polar_tf.study_options.cluster import ClusterOptions


def main(options: ClusterOptions) -> None:
    from polar_tf.studies import cluster, runner

    runner.run_and_print(cluster.plan_clustering, options)


if __name__ == "__main__":
    run_command(ClusterOptions, main, __doc__)
