"""Options for fitting a model, and for the main job."""

from dataclasses import dataclass, make_dataclass
from typing import TYPE_CHECKING

from polar_tf.config.images import ImageOptions
from polar_tf.config.models import FineTuningConfig, LstmConfig
from polar_tf.config.options import Options, option
from polar_tf.models.registry import DEFAULT_MODEL, MODELS, get_model_spec
from polar_tf.models.spec import ModelSpec
from polar_tf.study_options.base import StudyOptions

if TYPE_CHECKING:

    @dataclass(frozen=True, kw_only=True)
    class _ModelConfigs(LstmConfig, FineTuningConfig): ...

else:
    # The union of the registered models' configs. Subclasses must precede their bases.
    _bases = sorted(dict.fromkeys(x.config_class for x in MODELS), key=lambda x: -len(x.__mro__))
    _ModelConfigs = make_dataclass("_ModelConfigs", [], bases=tuple(_bases), frozen=True)


@dataclass(frozen=True, kw_only=True)
class ModelOptions(_ModelConfigs, ImageOptions, StudyOptions):
    model: str = option(
        DEFAULT_MODEL.name, "The classifier.", choices=lambda: [spec.name for spec in MODELS]
    )
    strategy: str = option(
        "auto",
        "How training is distributed. auto uses this machine's GPUs; only multi_worker connects "
        "to the workers of TF_CONFIG or a Slurm step, and it opens a port.",
        choices=("auto", "one_device", "mirrored", "multi_worker"),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model_spec.config_class is LstmConfig:
            self.validate_size()

    @property
    def model_spec(self) -> ModelSpec:
        return get_model_spec(self.model)

    @property
    def model_config(self) -> Options:
        """The options that the model reads."""
        return self.model_spec.config_class.select_from(self)


@dataclass(frozen=True, kw_only=True)
class MeasureOptions(ModelOptions):
    split: str = option(
        "folds",
        "Tests every fold in turn, or only the first, like the paper's single split.",
        choices=("folds", "single"),
    )
    checks: bool = option(True, "Runs the companion analyses.")
    placebo: int = option(
        0,
        "Refits the model this many times with the groups permuted among people, for a "
        "permutation test.",
        minimum=0,
        maximum=100_000,
    )
    by: tuple[str, ...] = option(
        (), "Breaks the result down by these columns of the accounts table."
    )
    reference: tuple[str, ...] = option(
        (),
        "LABEL=FILE: posts shown under that label in the post-length table only. May repeat.",
        path=True,
        labeled=True,
        repeat=True,
    )
