"""A grid of the main job's options."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from polar_tf.config.options import OptionSpec, option
from polar_tf.errors import InputError
from polar_tf.models.registry import MODELS, get_model_spec
from polar_tf.study_options.measure import MeasureOptions

TABLE_4 = (
    "model=text_svm,lstm,profile_svm,picture_svm,vgg_finetune,lstm_vgg",
    "pooling=last,mean",
    "hidden_units=100,200",
    "embedding_dim=25,50",
)
_FIXED_FLAGS = ("strategy", "split", "checks", "placebo", "sample_size")
_BOOLEANS = {"true": True, "false": False}


@dataclass(frozen=True, kw_only=True)
class SweepOptions(MeasureOptions):
    grid: tuple[str, ...] = option(
        (),
        "FLAG=A,B,...: values to try in place of that flag. Repeat it for more flags; of two for "
        "the same flag, the later counts. Default: Table 4 of the paper.",
        repeat=True,
    )
    word_vector_files: tuple[str, ...] = option(
        (),
        "A GloVe or word2vec file. Repeat it for each embedding_dim in the grid.",
        path=True,
        repeat=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.placebo:
            raise InputError(
                f"--placebo={self.placebo} does not apply to a sweep. Remove it, or run "
                "`python -m polar_tf.train` with it for one cell."
            )
        for settings in self.get_cells():
            self.get_cell_options(settings)

    @property
    def axes(self) -> dict[str, tuple[Any, ...]]:
        """The values of each flag in the grid. The first flag is always the model."""
        return {"model": (self.model,)} | dict(map(_parse_axis, self.grid or TABLE_4))

    @property
    def varies_only_models(self) -> bool:
        """False if the grid varies the data or the design, which makes it a robustness check."""
        return all(
            flag == "model" or len(values) == 1 or _list_config_classes(flag)
            for flag, values in self.axes.items()
        )

    def get_cells(self) -> list[dict[str, Any]]:
        """Returns the distinct combinations, each without the flags that its model ignores."""
        axes = self.axes
        rows = (dict(zip(axes, row, strict=True)) for row in itertools.product(*axes.values()))
        cells = (
            tuple((flag, value) for flag, value in row.items() if _uses_flag(row["model"], flag))
            for row in rows
        )
        return [dict(items) for items in dict.fromkeys(cells)]

    def get_cell_options(self, settings: Mapping[str, Any]) -> MeasureOptions:
        """Returns the main job's options for one cell, with the diagnostics disabled."""
        return MeasureOptions.select_from(self, **settings, checks=False, by=(), reference=())


def _list_config_classes(flag: str) -> list[type]:
    return [spec.config_class for spec in MODELS if hasattr(spec.config_class, flag)]


def _uses_flag(model: str, flag: str) -> bool:
    """Returns False for a flag that only other models' configs have."""
    config_classes = _list_config_classes(flag)
    return not config_classes or get_model_spec(model).config_class in config_classes


def _parse_axis(text: str) -> tuple[str, tuple[Any, ...]]:
    flag, _, value_list = (part.strip() for part in text.partition("="))
    specs = {
        spec.name: spec
        for spec in MeasureOptions.get_specs()
        if not (spec.path or spec.is_tuple or spec.name in _FIXED_FLAGS)
    }
    if flag not in specs:
        raise InputError(f"--grid can vary {', '.join(sorted(specs))}, but not {flag!r}.")
    items = [item.strip() for item in value_list.split(",") if item.strip()]
    if not items:
        raise InputError(f"--grid must have the form {flag}=A,B, but is {text!r}.")
    try:
        return flag, tuple(dict.fromkeys(_parse_value(specs[flag], item) for item in items))
    except InputError as error:
        raise InputError(f"In --grid={text}: {error}") from None


def _parse_value(spec: OptionSpec, text: str) -> Any:
    try:
        value = _BOOLEANS[text.lower()] if spec.item_type is bool else spec.item_type(text)
    except KeyError, ValueError:
        value = text  # `validate_value` raises the standard type error
    return spec.validate_value(value)
