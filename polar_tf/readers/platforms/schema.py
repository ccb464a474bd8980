"""The declaration of where an export keeps each field of a post."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import resources
from typing import Literal, NamedTuple

import msgspec


class Term(NamedTuple):
    """A column, or the part of it that `pattern` captures."""

    header: str
    pattern: str = ""


Expression = tuple[Term | str, ...]  # concatenated; null if any term is


@dataclass(frozen=True, eq=False)
class Schema:
    """One export format. `schemas.toml` explains the attributes."""

    name: str
    fields: dict[str, list[str]]
    signatures: tuple[str, ...] = ()
    markup: Literal["none", "xml", "html", "unknown"] = "none"
    items: tuple[str, ...] = ("",)
    reads_tables: bool = False

    @functools.cached_property
    def expressions(self) -> dict[str, list[Expression]]:
        return {field: list(map(_parse_expression, specs)) for field, specs in self.fields.items()}

    def get_paths(self, *, with_repost_text: bool = False) -> list[str]:
        fields = (y for x, y in self.expressions.items() if with_repost_text or x != "repost_text")
        return list({term.header: None for xs in fields for x in xs for term in get_terms(x)})

    def matches(self, has_path: Callable[[str], object]) -> bool:
        return any(all(map(has_path, signature.split())) for signature in self.signatures)


def get_terms(expression: Expression) -> Iterator[Term]:
    return (part for part in expression if isinstance(part, Term))


def _parse_expression(spec: str) -> Expression:
    parts = re.split(r"\{(.+?)\}", spec if "{" in spec else f"{{{spec}}}")
    return tuple(Term(*x.split("~", 1)) if i % 2 else x for i, x in enumerate(parts) if x)


_DECLARATIONS = resources.files(__package__).joinpath("schemas.toml").read_bytes()
SCHEMAS = msgspec.toml.decode(_DECLARATIONS, type=dict[str, list[Schema]])["schema"]
