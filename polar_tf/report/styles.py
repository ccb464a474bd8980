"""The label, color, marker and line style of each group, for all figures and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from polar_tf.config.appearance import AppearanceOptions, assign_to_groups, parse_color
from polar_tf.errors import InputError
from polar_tf.progress import logger
from polar_tf.results.base import Appearance, Result

# The first two are not red and blue, which a reader would take for parties. Most others are from
# Paul Tol's color-blind-safe "muted" scheme.
_COLORS = (
    *("#46307e", "#d98a1f", "#1b7f79", "#88ccee", "#cc6677"),
    *("#999933", "#882255", "#8c8c8c", "#ddcc77"),
)
# The lengths are coprime with that of _COLORS, so 72 groups differ in color or marker.
_MARKERS = "os^DvPX*"
_LINE_STYLES = ("-", "--", ":", "-.")


@dataclass(frozen=True)
class GroupStyles:
    """How the groups of a result appear. Templates receive it as `styles`."""

    groups: Sequence[str]
    appearance: Appearance

    @classmethod
    def from_result(cls, result: Result) -> Self:
        return cls(result.groups, result.appearance)

    @property
    def labels(self) -> list[str]:
        """The label of each group, in order."""
        return list(map(self.get_label, self.groups))

    def get_label(self, group: str) -> str:
        """Returns the user's label of `group`, or else `group`. It need not be a group."""
        return self.appearance.labels.get(group, group)

    def get_color(self, group: str) -> str:
        """Returns a color of the form #rrggbb."""
        if color := self.appearance.colors.get(group):
            return color
        unused = [color for color in _COLORS if color not in self.appearance.colors.values()]
        return self._select(unused or _COLORS, group)

    def get_marker(self, group: str) -> str:
        return self._select(_MARKERS, group)

    def get_line_style(self, group: str) -> str:
        return self._select(_LINE_STYLES, group)

    def get_series_style(self, group: str) -> dict[str, Any]:
        """Returns the keywords of `Axes.plot` for a line with markers."""
        return {
            "color": self.get_color(group),
            "marker": self.get_marker(group),
            "linestyle": self.get_line_style(group),
        }

    def _select(self, choices: Sequence[str], group: str) -> str:
        return choices[self.groups.index(group) % len(choices)]


def resolve_appearance(
    options: AppearanceOptions,
    groups: Sequence[str],
    *,
    is_selection: bool,
    previous: Appearance | None = None,
) -> Appearance:
    """Applies --colors and --labels to `previous`, or raises InputError.

    Args:
        is_selection: Whether --groups selected `groups`. The flags may then name the other groups
            too, so that one flagfile serves every selection.
    """
    previous = previous or Appearance()
    values = {}
    for flag in ("colors", "labels"):
        values[flag], unmatched_items = assign_to_groups(getattr(options, flag), groups)
        if unmatched_items:
            message = (
                f"--{flag} has {unmatched_items[0]!r}, which names none of the groups "
                f"{', '.join(map(repr, groups))}."
            )
            if not is_selection:
                raise InputError(f"{message} Correct or remove it.")
            logger.info(f"{message} It is ignored.")
    colors = {group: parse_color(color) for group, color in values["colors"].items()}
    appearance = Appearance({**previous.colors, **colors}, {**previous.labels, **values["labels"]})
    labels = GroupStyles(groups, appearance).labels
    for label in labels:
        if labels.count(label) > 1:
            raise InputError(f"--labels gives two groups the label {label!r}. Change one of them.")
    return appearance
