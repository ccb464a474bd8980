"""Saved training state, from which an interrupted run resumes exactly."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from polar_tf import files

FORMAT_VERSION = 1
# Increases when the same config would train a different model, so that no checkpoint is reused.
TRAINING_VERSION = 5


@dataclass(frozen=True)
class CheckpointStore:
    """Named sets of arrays under `directory/key`. With no directory, it stores nothing.

    Attributes:
        key: A fingerprint of everything that determines the stored values.
        is_writable: False on workers other than the chief.
    """

    directory: Path | None = None
    is_writable: bool = True
    key: str = str(TRAINING_VERSION)

    def with_key(self, *parts: object) -> Self:
        """Returns the store for values that also depend on the JSON-serializable `parts`."""
        return replace(self, key=files.compute_fingerprint(self.key, *parts))

    def load(self, name: str) -> dict[str, np.ndarray] | None:
        """Returns the arrays, or None if they are missing or corrupt."""
        if self.directory is None:
            return None
        return files.read_arrays(self.directory / self.key / f"{name}.npz")

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        if self.directory and self.is_writable:
            path = self.directory / self.key / f"{name}.npz"
            files.write_arrays(path, {"format_version": FORMAT_VERSION, **arrays})

    def load_or_compute(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if (arrays := self.load(name)) is None:
            self.save(name, arrays := {"scores": compute()})
        return arrays["scores"]


@dataclass
class Checkpoint:
    """The state of one network's fit after an interval: the steps between two validations.

    Attributes:
        history: Training loss, validation loss and validation accuracy, shape [intervals, 3].
        best_weights: The trainable weights of the best interval so far.
        last_improved_interval: The last interval that improved the metric by `min_delta`.
        best_metric: The monitored metric of `best_weights`.
        best_scores: The validation scores of `best_weights`.
        variable_values: The trainable weights and optimizer state; empty once training is finished.
    """

    history: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))
    best_weights: list[np.ndarray] = field(default_factory=list)
    last_improved_interval: int = 0
    best_metric: float = -np.inf
    best_scores: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    variable_values: list[np.ndarray] = field(default_factory=list)

    @property
    def interval_count(self) -> int:
        return len(self.history)

    @property
    def is_finished(self) -> bool:
        return self.interval_count > 0 and not self.variable_values

    def to_arrays(self) -> dict[str, Any]:
        return {
            "history": self.history,
            "last_gain": self.last_improved_interval,
            "best_merit": self.best_metric,
            "best_scores": self.best_scores,
            **{f"best/{index}": array for index, array in enumerate(self.best_weights)},
            **{f"current/{index}": array for index, array in enumerate(self.variable_values)},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            history=arrays["history"],
            best_weights=[array for key, array in arrays.items() if key.startswith("best/")],
            last_improved_interval=int(arrays["last_gain"]),
            best_metric=float(arrays["best_merit"]),
            best_scores=arrays["best_scores"],
            variable_values=[array for key, array in arrays.items() if key.startswith("current/")],
        )
