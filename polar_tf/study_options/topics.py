"""Options for measuring polarization by topic."""

from dataclasses import dataclass
from typing import Any

from polar_tf.config.inputs import POSTS_TABLE
from polar_tf.config.options import option
from polar_tf.errors import InputError
from polar_tf.study_options.samples import SampleOptions

MAX_DEFAULT_TOPIC_COUNT = 10


@dataclass(frozen=True, kw_only=True)
class TopicsOptions(SampleOptions):
    dictionary: Any = option(  # noqa: RUF009
        None, "A YAML file or a table that lists the words and phrases of each topic.", path=True
    )
    topic_column: str | None = option(None, "The column of the posts that holds their topics.")
    topic_count: int | None = option(
        None,
        "How many topics to find in the text, without --dictionary or --topic_column. "
        f"Default: as many as the text supports, up to {MAX_DEFAULT_TOPIC_COUNT}.",
        minimum=2,
        maximum=100,
    )
    posts_per_example: int = option(
        1, "Posts of one account and topic in a super-tweet.", minimum=1, maximum=100_000
    )
    draws: int = option(5, "Random samples behind each estimate.", minimum=1, maximum=1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        names = ("dictionary", "topic_column", "topic_count")
        flags = [f"--{name}" for name in names if getattr(self, name) is not None]
        if len(flags) > 1:
            raise InputError(f"{flags[0]} and {flags[1]} both give the topics. Use one of them.")
        if self.topic_column in ("", *POSTS_TABLE):
            raise InputError(
                f"--topic_column must name a column of your own, but is {self.topic_column!r}."
            )
