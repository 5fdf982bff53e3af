"""Excel workbooks. A sheet is written out as CSV, so that both follow the same rules."""

from __future__ import annotations

import csv
import io
import re
import warnings
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa

from mipbss.tables.cells import listing
from mipbss.tables.delimited import read_delimited
from mipbss.tables.settings import Settings, tidy_name
from mipbss.tables.sheet import Sheet

_ROWS_SEARCHED = 60


def read_workbook(path: Path, settings: Settings) -> Sheet:
    with warnings.catch_warnings(), path.open("rb") as stream:
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which are not used
        with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
            for page in book.worksheets:
                page.reset_dimensions()  # some programs record a wrong size
            page = _choose_page(book.worksheets, settings)
            rows = list(page.values)
            notes = [f"Reading the sheet {page.title!r}."] * (len(book.worksheets) > 1)
    decimal = settings.decimal or "."
    width = max(map(len, rows), default=0)
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(
        [_spelled(cell, decimal) for cell in row] + [""] * (width - len(row)) for row in rows
    )
    settings = replace(settings, delimiter="\t", encoding="utf-8")
    sheet = read_delimited(pa.py_buffer(text.getvalue().encode()), settings, unit="row")
    return replace(sheet, notes=notes + sheet.notes)


def _choose_page(pages: list[Any], settings: Settings) -> Any:
    """The named sheet, or else the only one that is visible and holds the target."""
    titles = [page.title for page in pages]
    if settings.sheet is not None:
        if settings.sheet not in titles:
            raise ValueError(f"There is no sheet {settings.sheet!r}. Choose {listing(titles)}.")
        return pages[titles.index(settings.sheet)]
    tops = {
        page: {tidy_name(cell) for row in _top_rows(page) for cell in row if cell is not None}
        for page in pages
        if page.sheet_state == "visible"
    }
    filled = [page for page, cells in tops.items() if cells]
    likely = [page for page in filled if settings.target in tops[page]] or filled or pages[:1]
    if len(likely) != 1:
        raise ValueError(f"Choose a sheet with --sheet: {listing(p.title for p in likely)}.")
    return likely[0]


def _top_rows(page: Any) -> Any:
    return page.iter_rows(max_row=_ROWS_SEARCHED, values_only=True)


def _spelled(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        # A fourth decimal shows that 1.234 is not in the thousands.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell)).replace(".", decimal)
    return "" if cell is None else " ".join(str(cell).splitlines())
