"""Normalizes group names, and selects and merges the groups to compare."""

import shlex
import unicodedata
from collections.abc import Mapping, Sequence

import polars as pl

from polar_tf.errors import InputError
from polar_tf.progress import logger

REST = "rest"
_MAX_LISTED_NAMES = 10


def resolve_groups(accounts: pl.DataFrame, table_name: str) -> pl.DataFrame:
    """Assigns all rows of an `account` its group, in the spelling that most accounts use."""
    name = pl.col("group").str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()
    named = accounts.select("account", "account_id", group=name).drop_nulls("group")
    spellings = named.unique(["account", "group"])["group"].value_counts()
    canonical: dict[str, str] = {}
    for spelling, _ in sorted(spellings.rows(), key=lambda row: (-row[1], row[0])):
        canonical.setdefault(_normalize_name(spelling), spelling)
    replacements = {
        spelling: canonical[_normalize_name(spelling)] for spelling in spellings["group"]
    }
    named = named.with_columns(pl.col("group").replace(replacements)).unique(["account", "group"])

    conflicts = named.filter(pl.col("account").is_duplicated()).sort("account", "group")
    if not conflicts.is_empty():
        raise InputError(
            f"{table_name}: the account {conflicts['account_id'][0]} is in both "
            f"{conflicts['group'][0]} and {conflicts['group'][1]} "
            f"({conflicts['account'].n_unique():,} such in all). An account must be in one group: "
            "correct it, or remove it."
        )
    groups = named.select("account", "group")
    return accounts.drop("group").join(groups, on="account", how="left", maintain_order="left")


def select_groups(
    groups: pl.Series, requested: tuple[str, ...], *, pair_only: bool
) -> dict[str, tuple[str, ...]]:
    """Returns the groups to compare, in order, each with the values of `groups` that it holds.

    Args:
        groups: The group of each account, or null.
        requested: The items of --groups: a name, names joined by +, or `REST`. If it is empty,
            every group is selected.
        pair_only: Whether more than two groups are an error.
    """
    names = sorted(groups.drop_nulls().unique())
    if not names:
        raise InputError(
            "No account has a group. Give --accounts (a table with account_id and group), "
            "--followers twice, or posts with a group column."
        )
    members: dict[str, tuple[str, ...]] = {name: (name,) for name in names}
    if requested:
        members = _parse_requested(requested, names)
    selected = list(members)
    if len(selected) == 1:
        raise InputError(f"There is only one group, {selected[0]}. Two are needed to compare.")
    if pair_only and len(selected) > 2:
        first, second, third = selected[:3]
        two, merged, rest = (
            shlex.quote(f"--groups={value}")
            for value in (f"{first},{second}", f"{first}+{second},{third}", f"{first},{REST}")
        )
        raise InputError(
            f"{'--groups names' if requested else 'There are'} {len(selected)} groups: "
            f"{format_group_names(selected)}. Choose two, as {two}; merge some, as {merged} or "
            f"{rest}; or measure every pair with python -m polar_tf.pairs."
        )
    return members


def merge_groups(accounts: pl.DataFrame, members: Mapping[str, Sequence[str]]) -> pl.DataFrame:
    """Replaces each `group` with the selected group that holds it, if there is one."""
    for group, names in get_merged_groups(members).items():
        logger.info(f"The group “{group}” consists of {format_group_names(names)}.")
    replacements = {name: group for group, names in members.items() for name in names}
    return accounts.with_columns(pl.col("group").replace(replacements))


def get_merged_groups(members: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Returns the items of `members` that are not a group of the input under its own name."""
    return {group: tuple(names) for group, names in members.items() if tuple(names) != (group,)}


def format_group_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix


def _parse_requested(requested: Sequence[str], names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    names_by_key = {_normalize_name(name): name for name in names}
    members: dict[str, tuple[str, ...]] = {}
    for item in requested:
        if parts := _split_names(item, names_by_key):
            parts = tuple(dict.fromkeys(parts))
            members["+".join(parts)] = parts
        elif _normalize_name(item) == REST:
            members[REST] = ()
        else:
            unknown = next(x for x in item.split("+") if _normalize_name(x) not in names_by_key)
            subject = f"{unknown.strip()!r} in {item}" if "+" in item else item
            raise InputError(
                f"--groups names {subject}, but the groups are {format_group_names(names)}."
            )
    owners: dict[str, str] = {}
    for group, parts in members.items():
        for name in parts:
            if owners.setdefault(name, group) != group:
                raise InputError(
                    f"--groups puts {name} in both {owners[name]} and {group}. Name it once."
                )
    if members.get(REST) == ():
        members[REST] = tuple(name for name in names if name not in owners)
        if not members[REST]:
            raise InputError(
                f"--groups={','.join(requested)} leaves no group for {REST}: the groups are "
                f"{format_group_names(names)}. Remove {REST}, or one of the names."
            )
    return members


def _split_names(item: str, names_by_key: Mapping[str, str]) -> tuple[str, ...]:
    """Splits `item` at + into known names, longest first, as a name may itself contain a +.

    Returns:
        The names, or () if there is no such split.
    """
    if name := names_by_key.get(_normalize_name(item)):
        return (name,)
    for index in reversed([i for i, character in enumerate(item) if character == "+"]):
        name = names_by_key.get(_normalize_name(item[:index]))
        if name and (others := _split_names(item[index + 1 :], names_by_key)):
            return (name, *others)
    return ()


def _normalize_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
