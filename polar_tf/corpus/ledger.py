"""Counts of the rows that were read, dropped and kept. They name no account."""

from collections.abc import Mapping
from typing import Any, Self

import msgspec
from msgspec.structs import force_setattr


class Ledger(msgspec.Struct, frozen=True):
    """Row counts. `dropped` is keyed by reason, and `kept` is derived from the other two."""

    read: int = 0
    dropped: Mapping[str, int] = {}
    kept: int = 0

    def __post_init__(self) -> None:
        force_setattr(self, "kept", self.read - sum(self.dropped.values()))

    def drop(self, reason: str, count: int) -> Self:
        """Returns a copy in which `count` more rows are dropped for `reason`."""
        if not count:
            return self
        total = self.dropped.get(reason, 0) + int(count)
        return type(self)(self.read, {**self.dropped, reason: total})

    def as_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


class FollowerCounts(msgspec.Struct, frozen=True):
    """Distinct accounts in each follower list, in both, and (derived) in one list only."""

    listed: Mapping[str, int]
    both: int
    only: Mapping[str, int] = {}

    def __post_init__(self) -> None:
        force_setattr(self, "only", {name: size - self.both for name, size in self.listed.items()})

    def as_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)
