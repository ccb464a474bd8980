"""Options for how groups appear in figures and tables. They affect no estimate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polar_tf.config.options import Options, option
from polar_tf.errors import InputError


@dataclass(frozen=True, kw_only=True)
class AppearanceOptions(Options):
    # Private, so that they are in no cache key.
    colors: tuple[str, ...] = option(
        (),
        "GROUP=COLOR pairs for the figures, such as Democrat=#1f77b4,Republican=firebrick.",
        private=True,
    )
    labels: tuple[str, ...] = option(
        (),
        "GROUP=LABEL pairs that name the groups in figures and tables, such as D=Democrats.",
        private=True,
    )

    def __post_init__(self) -> None:
        for flag in ("colors", "labels"):
            if isinstance(value := getattr(self, flag), Mapping):
                object.__setattr__(self, flag, [f"{key}={item}" for key, item in value.items()])
        super().__post_init__()
        for flag, form in (("colors", "GROUP=COLOR"), ("labels", "GROUP=LABEL")):
            for item in getattr(self, flag):
                name, _, value = item.rpartition("=")
                if not name.strip() or not value.strip():
                    raise InputError(
                        f"--{flag} must have the form {form}, but has {item!r}. Put double quotes "
                        "around a pair that contains a comma."
                    )
        for item in self.colors:
            parse_color(item.rpartition("=")[2].strip())


def parse_color(text: str) -> str:
    """Returns a Matplotlib color, such as "navy" or "#08f", in the form #rrggbb."""
    from matplotlib.colors import is_color_like, to_hex  # slow to import

    if text.lower() == "none" or not is_color_like(text):
        raise InputError(
            f"--colors has {text!r}, which is not a color. Write a name such as navy, or #1f77b4."
        )
    return to_hex(text)


def assign_to_groups(
    items: Sequence[str], groups: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """Parses GROUP=VALUE items, in which either part may contain "=".

    Returns:
        The values by group, and the items that name none of `groups`.
    """
    groups_by_name = {group.casefold(): group for group in groups} | {g: g for g in groups}
    values, unmatched_items = {}, []
    for item in items:
        # The longest name wins.
        for index in (i for i in reversed(range(len(item))) if item[i] == "="):
            name = item[:index].strip()
            if group := groups_by_name.get(name) or groups_by_name.get(name.casefold()):
                values[group] = item[index + 1 :].strip()
                break
        else:
            unmatched_items.append(item)
    return values, unmatched_items
