"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Iterator
from typing import IO, Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from polar_tf.errors import InputError
from polar_tf.readers import chunk, limits
from polar_tf.readers.chunk import LINE, Chunk, HeaderTest

_MAX_EXACT_INTEGER = 1e15  # a spreadsheet keeps 15 digits


def read_spreadsheet(name: str, file: IO[bytes], is_known: HeaderTest) -> Iterator[Chunk]:
    """Reads the sheet with the most known headers."""
    try:
        sheets = _load_sheets(name, file)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} cannot be read as a workbook: {error}. Save it as CSV; "
            "if it is a zip archive, end its name in .zip."
        ) from None
    header_rows = {
        title: chunk.find_header_row(
            (list(map(str, row)) for row in rows[: chunk.HEADER_SEARCH_ROWS]), is_known
        )
        for title, rows in sheets.items()
    }
    known_count = max((count for _, count in header_rows.values()), default=0)
    titles = [title for title, (_, count) in header_rows.items() if count == known_count]
    if not titles:
        return
    if len(titles) > 1 and known_count:
        raise InputError(
            f"{name} has such a table on several sheets ({', '.join(titles)}). "
            "Save each as its own file, or put them on one sheet."
        )
    rows, start = sheets[titles[0]], header_rows[titles[0]][0] + 1 if known_count else 0
    cells = [str(cell) if known_count else "" for cell in rows[max(start - 1, 0)]]
    columns = {
        header: chunk.build_text_column([_convert_cell(row[index]) for row in rows[start:]])
        for index, header in enumerate(chunk.deduplicate_headers(cells))
    }
    yield Chunk(pl.DataFrame(columns).with_row_index(LINE, start + 1))


def _load_sheets(name: str, file: IO[bytes]) -> dict[str, list[list[Any]]]:
    if file.read(2) == b"PK":
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        if size > limits.MAX_IN_MEMORY_BYTES:
            raise InputError(f"{name} unpacks to {size:,} bytes, too many. Save it as CSV.")
    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    titles = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets = {title: book.get_sheet_by_name(title, load_merged_cells=False) for title in titles}
    return {
        x: rows for x, sheet in sheets.items() if (rows := sheet.to_python(skip_empty_area=False))
    }


def _convert_cell(value: Any) -> Any:
    if isinstance(value, int | float) and abs(value) >= _MAX_EXACT_INTEGER:
        return f"{value:.14e}"  # so that it is refused as an id
    return int(value) if isinstance(value, float) and value.is_integer() else value
