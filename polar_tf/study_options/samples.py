"""Options shared by the studies that compare equal samples."""

from dataclasses import dataclass

from polar_tf.config.options import option
from polar_tf.errors import InputError
from polar_tf.models.registry import DEFAULT_MODEL, LINEAR_MODEL, MODELS
from polar_tf.study_options.measure import ModelOptions


@dataclass(frozen=True, kw_only=True)
class SampleOptions(ModelOptions):
    accounts_per_group: int | None = option(
        None,
        "Accounts of each group in every sample. Default: chosen from the post counts.",
        minimum=10,
        maximum=10**7,
    )
    examples_per_account: int | None = option(
        None,
        "Super-tweets of each account in every sample. Default: chosen from the post counts.",
        minimum=1,
        maximum=10**6,
    )
    draws: int = option(10, "Random samples behind each estimate.", minimum=1, maximum=1000)
    model: str = option(
        DEFAULT_MODEL.name,
        "The classifier, which is fitted for every draw. The LSTMs are slow.",
        choices=lambda: [x.name for x in (*MODELS, LINEAR_MODEL) if x.unit == "super-tweet"],
    )
    checks: bool = option(True, "Adds partisanship, distinctive terms and checks for confounds.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strategy == "multi_worker":
            raise InputError("This study runs in one process. Remove --strategy=multi_worker.")
