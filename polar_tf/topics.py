"""Measures polarization within each topic, on equal amounts of data, and between topics."""

from polar_tf.cli.command import run_command
from polar_tf.study_options.topics import TopicsOptions


def main(options: TopicsOptions) -> None:
    from polar_tf.studies import runner, topics

    runner.run_and_print(topics.plan_topics, options)


if __name__ == "__main__":
    run_command(TopicsOptions, main, __doc__)
