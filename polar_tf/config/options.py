"""Declaration, validation and serialization of options."""

import csv
import dataclasses
import difflib
import io
import math
import numbers
import os
import typing
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from polar_tf.errors import InputError

# For each declared type: the accepted type, and its description in error messages.
_ACCEPTED_TYPES: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "an integer"),
    float: (numbers.Real, "a number"),
    str: (str, "a string"),
}


@dataclass(frozen=True)
class OptionSpec:
    """The declaration of one option, from which its flag, validation and documentation derive."""

    name: str
    default: Any
    item_type: type  # of the value, or of each item of a tuple
    is_tuple: bool
    help: str
    choices: Sequence[str] = ()
    minimum: float = -math.inf
    maximum: float = math.inf
    path: bool = False  # a local path, which is never published
    private: bool = False  # not a path, but never published
    labeled: bool = False  # a path of the form LABEL=FILE
    positional: bool = False  # a tuple that also takes the arguments that are not flags
    repeat: bool = False  # a tuple given by repeating the flag instead of with commas

    @property
    def is_numeric(self) -> bool:
        return self.item_type in (int, float)

    def validate_value(self, value: Any) -> Any:
        """Returns `value` converted to the declared type, or raises InputError."""
        if not self.is_tuple:
            return None if value is None and self.default is None else self._validate_item(value)
        if value is None:
            return ()
        if isinstance(value, str) and not self.repeat:
            value = [item.strip() for item in value.split(",") if item.strip()]
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(self._validate_item(item) for item in items)

    def _validate_item(self, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if self.path and isinstance(value, str):
            value = os.path.expanduser(value)  # noqa: PTH111 (Path would rewrite globs and URLs)
        if self.item_type is Any:
            return value
        accepted_type, description = _ACCEPTED_TYPES[self.item_type]
        is_bool = isinstance(value, bool)
        if not isinstance(value, accepted_type) or is_bool != (self.item_type is bool):
            raise self._make_error(description, value)
        if self.choices and value not in self.choices:
            raise self._make_error(f"one of {', '.join(self.choices)}", value)
        if self.is_numeric and not self.minimum <= value <= self.maximum:  # also rejects NaN
            raise self._make_error(self._format_bounds(), value)
        return self.item_type(value)

    def _make_error(self, expected: str, value: Any) -> InputError:
        return InputError(f"--{self.name} must be {expected}, but is {value!r}.")

    def _format_bounds(self) -> str:
        return f"between {self.minimum:,} and {self.maximum:,}"

    def format_help(self) -> str:
        """Returns `help`, followed by the default and the allowed values."""
        choices = f" One of: {', '.join(self.choices)}." if self.choices else ""
        bounds = f" {self._format_bounds().capitalize()}." if self.is_numeric else ""
        default = self.default
        if isinstance(default, bool):
            default = "on" if default else "off"
        elif self.is_tuple:
            default = ",".join(map(str, default)) or None
        return self.help + ("" if default is None else f" Default: {default}.") + choices + bounds

    def format_flags(self, value: Any) -> list[str]:
        """Returns the flagfile lines that set `value`, with absolute paths."""
        if self.item_type is bool:
            return [f"--{'' if value else 'no'}{self.name}"]
        if value is None or (self.is_tuple and not value):
            return []
        if self.is_tuple and not self.repeat:
            line = io.StringIO()
            csv.writer(line, lineterminator="").writerow(value)
            return [f"--{self.name}={line.getvalue()}"]
        return [self._format_flag(item) for item in (value if self.is_tuple else [value])]

    def _format_flag(self, value: Any) -> str:
        if not isinstance(value, str | numbers.Number):
            return f"# --{self.name} was a data frame. Save it, and name the file here."
        if self.path:
            text = str(value)
            label, separator, path = text.partition("=") if self.labeled else ("", "", text)
            value = f"{label}{separator}{Path(path).expanduser().absolute()}"
        return f"--{self.name}={value}"


def option(default: Any, help: str, **attributes: Any) -> Any:
    """Declares a field. `attributes` are `OptionSpec` fields, or functions that return them."""
    return dataclasses.field(default=default, metadata={"help": help, **attributes})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Base class of option sets, which validate their fields on construction.

    A field's type is bool, int, float or str, an optional one, or a tuple of one. `Any` means a
    path or a data frame. A numeric field declares a minimum and a maximum.
    """

    def __post_init__(self) -> None:
        for spec in self.get_specs():
            object.__setattr__(self, spec.name, spec.validate_value(getattr(self, spec.name)))

    @classmethod
    def get_specs(cls) -> Iterator[OptionSpec]:
        for field in dataclasses.fields(cls):
            item_type: Any = (typing.get_args(field.type) or (field.type,))[0]
            is_tuple = typing.get_origin(field.type) is tuple
            attributes = {k: v() if callable(v) else v for k, v in field.metadata.items()}
            yield OptionSpec(field.name, field.default, item_type, is_tuple, **attributes)

    @classmethod
    def from_keywords(cls, **keywords: Any) -> Self:
        """Constructs the options, and raises InputError for an unknown keyword."""
        names = [spec.name for spec in cls.get_specs()]
        for name in sorted(keywords.keys() - set(names)):
            matches = difflib.get_close_matches(name, names, n=1)
            hint = f" Did you mean {matches[0]}?" if matches else ""
            raise InputError(f"There is no option {name}.{hint}")
        return cls(**keywords)

    @classmethod
    def select_from(cls, source: Options, **overrides: Any) -> Self:
        """Constructs these options from the fields of `source` that have the same names."""
        names = {spec.name for spec in cls.get_specs()} & {s.name for s in source.get_specs()}
        return cls(**{name: getattr(source, name) for name in names} | overrides)

    def to_cache_key(self) -> dict[str, Any]:
        """Returns the values by name, with the digest of its content in place of each path."""
        from polar_tf.files import compute_file_digest  # imports Polars, which --help avoids

        paths = {spec.name: getattr(self, spec.name) for spec in self.get_specs() if spec.path}
        digests = {name: compute_file_digest(path) for name, path in paths.items() if path}
        return self.to_public_dict() | digests

    def to_public_dict(self) -> dict[str, Any]:
        """Returns the values by name, without local paths, data frames and private options."""
        specs = (spec for spec in self.get_specs() if not (spec.path or spec.private))
        return {spec.name: getattr(self, spec.name) for spec in specs}

    def to_flagfile(self) -> str:
        flags = (spec.format_flags(getattr(self, spec.name)) for spec in self.get_specs())
        return "".join(f"{line}\n" for lines in flags for line in lines)
