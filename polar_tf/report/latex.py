"""LaTeX tables that need only the booktabs package, and compile whatever their text is."""

import itertools
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from polar_tf.report.formatting import sanitize_text

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ they would be arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"{\char34}",  # an active character under some languages of babel
        "−": "$-$",
    }
)
_KNOWN_PUNCTUATION = "‘’“”–—…†"  # every engine has these
# pdfLaTeX knows these, but its default encoding lacks them. The last is the ogonek.
_T1_CHARACTERS = re.compile("[«»‹›„‚ðÐþÞđĐŋŊ˛\u0328]")
_MAX_FLOAT_LINES = 40
# Widths are in characters, for a text block of 6 inches.
_NORMAL_LINE_WIDTH, _SMALL_LINE_WIDTH, _COLUMN_GAP, _MIN_WRAP_WIDTH = 80, 102, 2, 10
_EMS_PER_CHARACTER = 0.52


def format_table(
    caption: str,
    label: str,
    headers: Sequence[str],
    cells: Sequence[Sequence[str]],
    is_numeric: Sequence[bool],
) -> str:
    """Returns one table float, or one for each page of a long table.

    Args:
        cells: Plain text, [rows, columns].
        is_numeric: Whether each column is right-aligned, and never wrapped.
    """
    widths = _fit_widths(headers, cells, is_numeric)
    is_wide = sum(widths) + _COLUMN_GAP * len(widths) > _NORMAL_LINE_WIDTH
    alignments = ["r" if x else "l" for x in is_numeric]
    header = _join_cells(map(_format_header, headers, widths, alignments, strict=True))
    lines = []
    for index, rows in enumerate(_split_pages(headers, cells, widths)):
        # Without \clearpage, LaTeX would run out of space for pending floats.
        lines += [r"\clearpage"] * bool(index)
        lines += [r"\begin{table}", r"\centering"]
        lines += _declare_characters("".join([caption, *headers, *itertools.chain(*rows)]))
        if index:
            lines += [r"\addtocounter{table}{-1}", r"\caption[]{Continued.}"]
        else:
            lines += [rf"\caption{{{_escape_text(caption)}}}", rf"\label{{{label}}}"]
        lines += [r"\smallskip"]
        lines += [r"\footnotesize\setlength{\tabcolsep}{4pt}"] * is_wide
        lines += [rf"\begin{{tabular}}{{{''.join(alignments)}}}", r"\toprule", header, r"\midrule"]
        lines += [_join_cells(map(_format_cell, row, widths, strict=True)) for row in rows]
        lines += [r"\bottomrule", r"\end{tabular}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _fit_widths(
    headers: Sequence[str], cells: Sequence[Sequence[str]], is_numeric: Sequence[bool]
) -> list[int]:
    """Returns the columns' widths, after wrapping the longest texts until the table fits."""
    columns = list(zip(headers, *cells, strict=True))
    max_widths = [max(1, *map(len, column)) for column in columns]
    min_widths = [
        max(map(len, ["", *header.split(), *(column if is_number else " ".join(column).split())]))
        for (header, *column), is_number in zip(columns, is_numeric, strict=True)
    ]
    for limit in range(_SMALL_LINE_WIDTH, _MIN_WRAP_WIDTH - 1, -1):
        widths = [
            max(low, min(high, limit)) for low, high in zip(min_widths, max_widths, strict=True)
        ]
        if sum(widths) + _COLUMN_GAP * len(widths) <= _SMALL_LINE_WIDTH:
            break
    return widths


def _split_pages(
    headers: Sequence[str], cells: Sequence[Sequence[str]], widths: Sequence[int]
) -> Iterator[list[Sequence[str]]]:
    """Yields the rows of each page, and one page even if there are no rows."""
    rows: list[Sequence[str]] = []
    line_count = header_height = max(map(_count_lines, headers, widths, strict=True))
    for row in cells:
        height = max(map(_count_lines, row, widths, strict=True))
        if rows and line_count + height > _MAX_FLOAT_LINES:
            yield rows
            rows, line_count = [], header_height
        rows.append(row)
        line_count += height
    yield rows


def _count_lines(text: str, width: int) -> int:
    """Returns an upper estimate of the lines of a cell, which allows for substitutes."""
    if len(text) <= width:
        return 1
    substituted = "".join(_get_substitute(x) if x > "ÿ" else x for x in text)
    return max(len(textwrap.wrap(substituted, width, break_on_hyphens=False)), 1)


def _format_header(text: str, width: int, alignment: str) -> str:
    if len(text) <= width:
        return _escape_text(text)
    lines = textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)
    body = r"\\".join(map(_escape_text, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _format_cell(text: str, width: int) -> str:
    if len(text) <= width:
        return _escape_text(text)
    body = rf"\raggedright {_escape_text(text)}\strut"
    return rf"\parbox[t]{{{_EMS_PER_CHARACTER * width:.1f}em}}{{{body}}}"


def _join_cells(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _escape_text(text: str) -> str:
    text = sanitize_text(text).translate(_ESCAPES)
    text = re.sub("-(?=-)", "-{}", text)  # two hyphens would print as a dash
    # A lone π is the estimator. Elsewhere it is a letter of a Greek word.
    return re.sub(r"\bπ\b", r"$\\pi$", text)


def _declare_characters(text: str) -> Iterator[str]:
    """Yields the lines without which pdfLaTeX would reject a character of `text`."""
    if _T1_CHARACTERS.search(unicodedata.normalize("NFD", text)):
        yield r"\def\oldencoding{OT1}\expandafter\ifx\csname f@encoding\endcsname\oldencoding"
        yield r"  \def\encodingdefault{T1}\normalfont\fi"
    characters = sorted({x for x in _escape_text(text) if x > "ÿ"} - set(_KNOWN_PUNCTUATION))
    if characters:
        yield "% pdfLaTeX prints a substitute for a character that no loaded package provides."
        yield r"\def\substitute#1#2{\expandafter\providecommand"
        yield r"  \csname u8:\detokenize{#1}\endcsname{#2}}"
    for character in characters:
        yield rf"\substitute{{{character}}}{{{_get_substitute(character)}}}"


def _get_substitute(character: str) -> str:
    is_symbol = unicodedata.category(character) == "So"
    return f"[{unicodedata.name(character).lower() if is_symbol else f'U+{ord(character):04X}'}]"
