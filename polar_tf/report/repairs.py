"""The wording of `result.repairs`: methods sentences, a table and a line of the summary."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from polar_tf.corpus.groups import format_group_names
from polar_tf.report.formatting import format_code, format_count, format_quantity
from polar_tf.report.tables import Column, Table
from polar_tf.results.base import Provenance, Result


@dataclass(frozen=True)
class Wording:
    """The wording of one repair.

    A code may end in a number, as `truncation_270` does. It is then looked up without the
    number, which replaces `{value}` in `label` and `sentence`.

    Attributes:
        label: A short noun phrase, for the table and the summary.
        unit: What the count counts, in the singular.
        sentence: For the methods paragraph. `{quantity}` is the count with its unit.
    """

    label: str
    unit: str
    sentence: str


def _build_harmonization(label: str, cause: str, action: str) -> Wording:
    sentence = f"One group's posts {cause}, so {action} ({{quantity}} changed)."
    return Wording(label, "post", sentence)


def _build_loss(feature: str) -> Wording:
    action = "these were removed or replaced in the same way in every group"
    return _build_harmonization(f"Harmonized {feature}", f"lacked {feature}", action)


_WORDINGS: dict[str, Wording] = {
    # Text.
    "string_literals": Wording(
        "String literals decoded", "post", "String literals were decoded in {quantity}."
    ),
    "html_tags": Wording("HTML tags removed", "post", "HTML tags were removed from {quantity}."),
    "character_escapes": Wording(
        "Character escapes decoded",
        "post",
        "HTML entities and other escaped characters were decoded in {quantity}.",
    ),
    "backslash_escapes": Wording(
        "Backslash escapes decoded", "post", "Backslash escapes were decoded in {quantity}."
    ),
    "encoded_text": Wording(
        "Further encoding removed",
        "post",
        "A further layer of escapes or markup was removed from {quantity}.",
    ),
    "mojibake": Wording(
        "Mojibake repaired",
        "post",
        "Wrongly decoded characters were repaired with ftfy in {quantity}.",
    ),
    "unicode_form": Wording(
        "Unicode normalized", "post", "Unicode was normalized to NFC in {quantity}."
    ),
    "ignored_terms": Wording(
        "Ignored terms removed",
        "post",
        "Before the analysis, the words and phrases of a list ({value} in all) were removed from "
        "{quantity}.",
    ),
    "ignored_unaccented_terms": Wording(
        "Ignored terms without accents removed",
        "post",
        "The listed words and phrases were removed in their unaccented forms from {quantity}.",
    ),
    "truncation": _build_harmonization(
        "Posts cut to {value} characters",
        "were truncated",
        "all posts were cut to the whole words within {value} characters, without a final ellipsis",
    ),
    "constant_prefix": _build_harmonization(
        "Constant prefix removed", "all had the same prefix", "it was removed"
    ),
    "constant_suffix": _build_harmonization(
        "Constant suffix removed", "all had the same suffix", "it was removed"
    ),
    "link_targets": _build_harmonization(
        "Link targets removed",
        "had links shortened or expanded unlike the others",
        "every link was replaced by the same one",
    ),
    "quote_style": _build_harmonization(
        "Quotation marks harmonized",
        "lacked a style of quotation mark",
        "all groups were given the same style",
    ),
    "undecodable_characters": _build_harmonization(
        "Undecodable characters removed",
        "had characters that could not be decoded",
        "these were removed from every group",
    ),
    "lost_case": _build_harmonization(
        "Text lower-cased", "lacked capitalized words", "all posts were lower-cased"
    ),
    "lost_links": _build_loss("complete links"),
    "lost_mentions": _build_loss("mentions"),
    "lost_hashtags": _build_loss("hashtags"),
    "lost_accents": _build_loss("accents"),
    "lost_emoji": _build_loss("emoji"),
    "lost_non_latin": _build_loss("characters outside Latin-1"),
    "lost_non_ascii": _build_loss("non-ASCII characters"),
    "lost_digits": _build_loss("digits"),
    "lost_punctuation": _build_loss("punctuation marks"),
    "lost_newlines": _build_loss("line breaks"),
    # Accounts.
    "duplicate_accounts": Wording(
        "Duplicate accounts",
        "account",
        "For {quantity}, most posts were copies or near-copies of another account's. Such accounts "
        "were counted as one person, of whom only the largest account in a group was kept.",
    ),
    "duplicate_accounts_moved": Wording(
        "Duplicate accounts moved to one fold",
        "account",
        "The given fold of {quantity} was changed, so that each such person is in one fold.",
    ),
    # Images.
    "shared_posted_images": Wording(
        "Copies of shared pictures removed",
        "picture",
        "A posted picture was counted once if it was a placeholder that many accounts shared, or "
        "if accounts shared most of their pictures, which removed {quantity}.",
    ),
    "shared_profile_images": Wording(
        "Copies of shared profile images removed",
        "profile image",
        "A profile image that several people shared was counted once, which removed {quantity}.",
    ),
    "image_resolution": Wording(
        "Resolution reduced",
        "picture",
        "Because one group's pictures had a lower resolution, we reduced {quantity} to the same "
        "sizes and compression.",
    ),
    "image_compression": Wording(
        "JPEG compression added",
        "picture",
        "Because one group's pictures were more heavily compressed, we compressed {quantity} to "
        "the same JPEG quality.",
    ),
    "image_color": Wording(
        "Colour removed",
        "picture",
        "Because one group's pictures were in greyscale, we converted {quantity} to greyscale.",
    ),
}


def describe_repairs(repairs: Mapping[str, int]) -> str:
    """Returns the sentences of the methods paragraph, or "" if nothing was repaired."""
    return " ".join(wording.sentence for wording, _ in _format_wordings(repairs))


def describe_keywords(provenance: Provenance) -> str:
    """Returns the sentence of the methods paragraph on `--keywords`, or "" if there were none."""
    keywords = [f"“{keyword}”" for keyword in provenance.options.get("keywords", ())]
    if not keywords:
        return ""
    wildcard = ", where * stands for any letters" if "*" in "".join(keywords) else ""
    return f"Only posts that contain {' or '.join(keywords)} were kept{wildcard}."


def describe_merged_groups(result: Result) -> str:
    """Returns the sentences of the methods paragraph on the groups that `--groups` merged."""
    return " ".join(
        f"The group “{group}” consisted of {format_group_names([f'“{x}”' for x in names])}."
        for group, names in result.merged_groups.items()
    )


def describe_preparation(result: Result) -> str:
    """Returns the sentences on the merged groups, the keywords and the repairs."""
    selection = describe_merged_groups(result), describe_keywords(result.provenance)
    return " ".join(filter(None, [*selection, describe_repairs(result.repairs)]))


def summarize_repairs(repairs: Mapping[str, int]) -> str:
    """Returns the repairs as one line, or "" if there are none."""
    return "; ".join(
        f"{wording.label} ({format_quantity(count, wording.unit)})"
        for wording, count in _format_wordings(repairs)
    )


def list_summary_lines(repairs: Mapping[str, int]) -> list[str]:
    """Returns the line of a plain-text summary, if there are repairs."""
    return [f"Repairs: {summarize_repairs(repairs)}."] if repairs else []


def build_repairs_tables(repairs: Mapping[str, int]) -> list[Table]:
    """Returns the table `repairs`, or no table if nothing was repaired."""
    columns = [Column("Repair"), Column("Count", format_count), Column("Unit")]
    rows = [(wording.label, count, wording.unit) for wording, count in _format_wordings(repairs)]
    return [Table("repairs", "Repairs of the data", columns, rows)] if rows else []


def _format_wordings(repairs: Mapping[str, int]) -> Iterator[tuple[Wording, int]]:
    for code, count in repairs.items():
        name, value = re.split(r"(?:_(\d+))?\Z", code, maxsplit=1)[:2]
        if wording := _WORDINGS.get(name):
            quantity = format_quantity(count, wording.unit)
            sentence = wording.sentence.format(quantity=quantity, value=value)
            yield Wording(wording.label.format(value=value), wording.unit, sentence), count
        else:  # a result from a later release
            label = format_code(code)
            sentence = f"The repair “{label}” changed {format_quantity(count, 'item')}."
            yield Wording(label, "item", sentence), count
