"""The result of a sweep."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from polar_tf.results.base import Result
from polar_tf.results.measurement import Measurement
from polar_tf.statistics.comparison import Difference


class SweepCell(Measurement, frozen=True, kw_only=True):
    """The measurement of one combination of the grid.

    Attributes:
        settings: The model, and those flags of the grid that it reads.
        optimistic: Whether it is the best of several cells, and so selected on test accounts.
            No cell is if the grid varies the data or the design.
        above_lstm: For `lstm_vgg`, its paired gain over the `lstm` with the same settings.
    """

    settings: Mapping[str, Any]
    optimistic: bool
    above_lstm: Difference | None = None


class SkippedCell(Struct, frozen=True):
    """A combination of the grid for which the data is insufficient."""

    settings: Mapping[str, Any]
    reason: str


class Sweep(Result, frozen=True, kw_only=True):
    """Measurements over a grid. `grid` holds the values of each flag."""

    study: str = "sweep"
    grid: Mapping[str, tuple[Any, ...]]
    cells: tuple[SweepCell, ...]
    skipped: tuple[SkippedCell, ...]
    pretrained_vectors: bool

    @property
    def has_best_cell(self) -> bool:
        return any(cell.optimistic for cell in self.cells)


def format_cell_name(settings: Mapping[str, Any]) -> str:
    """Returns a name such as "lstm, pooling=mean"."""
    return ", ".join(v if flag == "model" else f"{flag}={v}" for flag, v in settings.items())
