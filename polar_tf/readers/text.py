"""Decodes a post's text to what its author typed. Python sees only rows that a test selects."""

import ast
import contextlib
import functools
import html
import html.entities
import json
import operator
import re
import warnings
from collections.abc import Callable

import polars as pl
from selectolax.lexbor import LexborHTMLParser

from polar_tf.readers.chunk import format_value, replace_surrogates, set_null, to_text

REMOVED_MARKERS = ["[deleted]", "[removed]", "[deleted by user]", "[ Removed by Reddit ]"]
# Bit i of a post's repair flags is set if repair i changed it.
REPAIR_CODES = ("string_literals", "html_tags", "character_escapes", "mojibake", "unicode_form")

# Python's b'...', a JSON string with an escape or a repost, or a list of Telegram entities.
_LITERAL = (
    r"""^(?:b'[ -~]*'|b"[ -~]*"|"(?:[^"\\]|\\.)*\\["nu/].*"|"RT @.*"|"""
    r"""\[.*\{['"]type['"]: .*\}.*\])$"""
)
_WRAPPER_TAG = "p|div|span|html|body|text"
_WRAPPER = re.compile(rf"(?s)\s*<({_WRAPPER_TAG})(?: [^<>]*)?>(.*)</\1>\s*")
_HTML = (
    rf"(?s)^\s*<(?:{_WRAPPER_TAG})(?:>\S| [^<>]*=|>\s*\n).*</\w+>\s*$|^<p>.*</p>$"
    r"|\w<br ?/?>|<br ?/?>\w"
    r"|<(?:a|span) [^<>]*=[^<>]*>.*</(?:a|span)>|<(?:b|i|em|strong)>[^<>]+</(?:b|i|em|strong)>"
)
# Character references at any depth of escaping, and the escapes of R, JSON and Python.
_ESCAPE = (
    r"&(?:amp;)*(?P<entity>#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});"
    r"|<U\+(?P<r>[0-9A-F]{4,8})>|\\U(?P<python>000[0-9a-f]{5})|(?P<json>(?:\\u[0-9a-fA-F]{4})+)"
    r"|(?P<bytes>(?:\\x[89a-f][0-9a-f])+|(?:<[89a-f][0-9a-f]>){2,})"
)
# Something other than one of the three escapes of XML, which are no damage.
_ESCAPE_START = r"<U\+|<[89a-f][0-9a-f]>|\\[uUx]|&(?:amp;#?\w+;|#|\w{4,};|[^algALG\W]\w+;)"
# UTF-8 that was decoded as Windows-1252, Latin-1, Mac Roman or Windows-1251.
_TAIL = r"[\x80-\xbf€‚ƒ„…†‡ˆ‰Š‹ŒŽ‘’“”•–—˜™š›œžŸ\ufffd]"
_MOJIBAKE = (
    f"[Â-Ù]{_TAIL}|[à-ð]{_TAIL}{_TAIL}|â€|ðŸ|ï¸|[Â-ß]{_TAIL}[Â-ß]"
    "|‚[^ -~]{2}|[√¬][^ -~]|\uf8ffü|[–—][^ -~][–—]"
    "|в[Ђ-Џ†‡„љњќћ]|рџ|пёЏ|[ВГ][^ -~А-я]|[РС][^ -~А-я][РС]"
)
# Windows-1252 lacks five bytes, so decoders drop or replace parts of these frequent characters.
_LOSSY_MOJIBAKE = {
    "(?<=[^ -~])â€\ufffd?(?=â[™š]|ðŸ)": "â€\x8d",
    f"â€(?:\ufffd|(?!{_TAIL}))": "â€\x9d",
    f"ï¸(?:\ufffd|(?!{_TAIL}))": "ï¸\x8f",
    f"(?:ðŸ{_TAIL}?|â[š›œž¬])(?!{_TAIL})": "\ufffd",
}
# Symbols and emoji that ftfy's heuristic misses, although no language has these sequences.
_MARKERS_BY_CODEC = {
    "mac-roman": "\uf8ffü|Ô∏è|‚[Ä-ü][^ -~]|[A-Za-z]√[^ -~]|¬[°ø∑´ª]",
    "sloppy-windows-1251": "рџ|пёЏ|в[Ђ-Џ†‡љњќћ]|[A-Za-z][ВГ][^ -~А-я]",
    "sloppy-windows-1252": "ðŸ|ï¸|â[€†‡š›œž¬]",
}
_COMBINING = r"\u0300-\u036f\u0653-\u0655\u1160-\u11ff\u3099\u309a"
# Cheaper than `_MOJIBAKE`, whose matches all have one of these characters.
_SUSPICIOUS_CHARACTER = f"[\xa1-ü‚√†‡∞-≥Ђ-Џђ-џ{_COMBINING}]"
_MAX_TAG_COUNT = 20_000  # parsing time grows with the square of the nesting depth


def decode_text(text: pl.Series, markup: str, repair: bool = True) -> tuple[pl.Series, pl.Series]:
    """Returns `text` without its layers of encoding, and each row's repair flags (UInt8).

    Args:
        text: The posts. Null where a record has no text.
        markup: That of `Schema`. Where it is known, tags and escapes inside it are the author's.
        repair: Whether to undo anything but `markup`.
    """
    flags = pl.zeros(len(text), pl.UInt8, eager=True)

    def apply_repair(code: str, mask: pl.Series, update: Callable[[pl.Series], pl.Series]) -> None:
        nonlocal text
        if len(indices := mask.arg_true()):
            rows = text.gather(indices)
            updated = update(rows)
            if len(changed := (updated != rows).arg_true()):
                indices = indices.gather(changed)
                text = text.clone().scatter(indices, updated.gather(changed))
                flags.scatter(indices, flags.gather(indices) + 2 ** REPAIR_CODES.index(code))

    if not text.count():
        return text, flags
    if markup == "html":
        text = _map_rows(text, text.is_not_null(), _convert_html)
    elif markup == "unknown" and repair:
        is_json = (
            text.count() > 2 and text.str.starts_with('"').all() and text.str.ends_with('"').all()
        )
        is_candidate = functools.reduce(operator.or_, map(text.str.starts_with, ("b", '"', "[")))
        apply_repair("string_literals", is_candidate, lambda x: _decode_literals(x, is_json))
        has_bracket = text.str.contains("<", literal=True)
        apply_repair("html_tags", has_bracket, _remove_tags)
        apply_repair("character_escapes", text.str.contains(r"[&<\\]"), _decode_escapes)
        # A table does not say whether it is escaped, but a text with a bare < or > is not.
        has_entity = text.str.contains("&", literal=True)
        text = _update_rows(
            text, has_entity, lambda x: _unescape_xml(x).zip_with(~x.str.contains("[<>]"), x)
        )
    elif markup != "none":
        text = _update_rows(text, text.str.contains("&", literal=True), _unescape_xml)
    if repair:
        is_candidate = text.str.contains(_SUSPICIOUS_CHARACTER)
        apply_repair("mojibake", is_candidate, _repair_mojibake)
        apply_repair("unicode_form", is_candidate, _compose_characters)
    is_marker = text.str.starts_with("[")
    text = _update_rows(text, is_marker, lambda x: set_null(x, x.is_in(REMOVED_MARKERS)))
    return to_text(text), flags


def count_repairs(flags: pl.Series) -> dict[str, int]:
    """Returns the number of posts with each of `REPAIR_CODES`, given their repair flags."""
    return {code: int(((flags & 2**bit) > 0).sum()) for bit, code in enumerate(REPAIR_CODES)}


def parse_literal(literal: str) -> str:
    """Returns the text in a JSON or Python literal, or `literal` if it is not one."""
    parse = json.loads if literal.startswith('"') or '{"type"' in literal else ast.literal_eval
    try:
        with warnings.catch_warnings(action="ignore"):
            return format_value(parse(literal))
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        return literal


def _update_rows(
    text: pl.Series, mask: pl.Series, update: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    indices = mask.arg_true()
    return text.clone().scatter(indices, update(text.gather(indices))) if len(indices) else text


def _map_rows(text: pl.Series, mask: pl.Series, convert: Callable[[str], str]) -> pl.Series:
    return _update_rows(text, mask, lambda rows: pl.Series(map(convert, rows), dtype=pl.String))


def _decode_literals(text: pl.Series, is_json: bool) -> pl.Series:
    return _map_rows(text, text.str.contains(_LITERAL) | is_json, parse_literal)


def _remove_tags(text: pl.Series) -> pl.Series:
    def convert_row(row: str) -> str:
        # What a lone wrapper holds may be unescaped, and a parser would delete its "<name>".
        match = _WRAPPER.fullmatch(row)
        return match[2] if match and not re.search("</|<br|<img", match[2]) else _convert_html(row)

    return _map_rows(text, text.str.contains(_HTML), convert_row)


def _decode_escapes(text: pl.Series) -> pl.Series:
    has_escape = text.str.contains(_ESCAPE_START)
    return _map_rows(text, has_escape, lambda row: re.sub(_ESCAPE, _decode_escape, row))


def _decode_escape(match: re.Match[str]) -> str:
    if name := match["entity"]:
        if name.startswith("#"):
            return html.unescape(f"&{name};")
        return html.entities.html5.get(f"{name};", re.sub("^&(?:amp;)*", "&", match[0]))
    if match["json"]:
        return replace_surrogates(json.loads(f'"{match[0]}"'))
    if match["bytes"]:
        data = bytes.fromhex(re.sub(r"[<>\\x]", "", match[0]))
        return data.decode(errors="ignore") or data.decode("latin-1")
    return replace_surrogates(chr(min(int(match["r"] or match["python"], 16), 0x10FFFF)))


def _unescape_xml(text: pl.Series) -> pl.Series:
    """Undoes the three escapes of Twitter and Reddit."""
    return text.str.replace_many(["&amp;", "&lt;", "&gt;"], ["&", "<", ">"])


def _convert_html(markup: str) -> str:
    if "<" not in markup or markup.count("<") > _MAX_TAG_COUNT:
        return html.unescape(re.sub("<[^<>]*>", " ", markup))
    document = LexborHTMLParser(markup)
    # The server adds "RE: <link>" to a quote post, for clients that cannot show quotes.
    for node in document.css(".quote-inline") if "quote-inline" in markup else ():
        node.remove()
    for node in document.css("br, li, p"):
        node.insert_after("\n\n" if node.tag == "p" else "\n")
    return document.body.text().strip() if document.body else ""


def _repair_mojibake(text: pl.Series) -> pl.Series:
    is_mojibake = text.str.contains(_MOJIBAKE) & (text.str.len_chars() > 2)
    if not is_mojibake.any():
        return text
    import ftfy  # takes 0.1 s, and registers the sloppy codecs

    def repair_row(row: str) -> str:
        restored = row
        for pattern, replacement in _LOSSY_MOJIBAKE.items():
            restored = re.sub(pattern, replacement, restored)
        for codec, marker in _MARKERS_BY_CODEC.items():
            if re.search(marker, restored):
                with contextlib.suppress(UnicodeError):
                    restored = restored.encode(codec).decode()
        # A repair joins characters. Any other change, such as to a control character, is not one.
        return min(row, ftfy.fix_encoding(restored).replace("\x1a", "\ufffd"), key=len)

    return _map_rows(text, is_mojibake, repair_row)


def _compose_characters(text: pl.Series) -> pl.Series:
    return _update_rows(
        text, text.str.contains(f"[{_COMBINING}]"), lambda x: x.str.normalize("NFC")
    )
