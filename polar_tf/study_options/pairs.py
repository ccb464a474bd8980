"""Options for measuring every pair of groups."""

from dataclasses import dataclass

from polar_tf.config.options import option
from polar_tf.study_options.samples import SampleOptions


@dataclass(frozen=True, kw_only=True)
class PairsOptions(SampleOptions):
    posts_per_example: int | None = option(
        None,
        "Consecutive posts in a super-tweet. Default: at most 5, and fewer for long posts, because "
        "an accuracy near 100% no longer shows which pairs are further apart.",
        minimum=1,
        maximum=100_000,
    )
    draws: int = option(2, "Random samples behind each estimate.", minimum=1, maximum=1000)
