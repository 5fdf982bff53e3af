"""CSV and its relatives. The first lines give the layout, and Arrow parses the rest."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mipbss.tables.numbers import number_style
from mipbss.tables.settings import Settings, tidy_name
from mipbss.tables.sheet import Sheet, tidy_text

_DELIMITERS = "\t;|,"  # on a tie the earlier wins, since commas may be decimal marks
_HEAD_LINES = 1000
_HEAD_CHARACTERS = 100_000
_LAYOUT_LINES = 60
_NUMBER = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
_PADDED = re.compile(r"^ *0\d+ *$", re.MULTILINE)
_LATE_QUOTES = r'^\s+"(.*)"\s*$'  # after a space, the parsers take quotes for text


class Record(NamedTuple):
    line: int  # the first line that it covers, from 1
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


class Layout(NamedTuple):
    lines_above: int  # the header, and whatever comes before it
    width: int
    delimiter: str
    decimal: str


@dataclass(frozen=True)
class Text:
    """Text that can be read more than once."""

    source: str | pa.Buffer
    encoding: str

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(pa.input_stream(self.source), self.encoding) as stream:
            yield stream.readline().removeprefix("\ufeff")
            yield from stream

    def head(self, skipped: int) -> list[str]:
        """Enough lines to show the layout, with the first `skipped` left blank."""
        head: list[str] = []
        size = longest = 0
        for number, line in enumerate(islice(self.lines(), skipped + _HEAD_LINES)):
            head.append(line if number >= skipped else "\n")
            size, longest = size + len(head[-1]), max(longest, len(head[-1]))
            if size > max(_HEAD_CHARACTERS, 8 * longest):
                break
        return head


def read_delimited(source: str | pa.Buffer, settings: Settings, *, unit: str = "line") -> Sheet:
    text = Text(source, settings.encoding)
    try:
        return _read(text, settings, unit)
    except UnicodeError:
        raise ValueError(
            f"The file is not {settings.encoding} text. Name its encoding with --encoding: "
            "Windows programs often write cp1252 or utf-16."
        ) from None
    except csv.Error as error:
        raise ValueError(f"The file is not a table ({error}). Is a quote left open?") from None


def _read(text: Text, settings: Settings, unit: str) -> Sheet:
    skipped = (settings.header_line or 1) - 1
    head = text.head(skipped)
    if any("\0" in line for line in head):
        raise UnicodeError
    delimiter = settings.delimiter or _find_delimiter(head[: skipped + _LAYOUT_LINES])
    records = [record for record in _records(head, delimiter) if "".join(record.cells).strip()]
    if not records:
        raise ValueError("The table is empty.")
    top = 0 if settings.header_line else _find_header(records[:_LAYOUT_LINES], settings.target)
    header, body = records[top], records[top + 1 :]
    if not body:
        raise ValueError(f"The table has no rows below its header in {unit} {header.line}.")
    names = _names(header, body)
    sample = [record.cells for record in body if len(record.cells) == len(names)]
    cells = (cell for row in sample for cell in row)
    style = number_style(cells, settings.decimal, semicolons=delimiter == ";")

    def records_below() -> Iterator[Record]:
        return (record for record in _records(text.lines(), delimiter) if record.line > header.line)

    def locate(row: int) -> str:
        rows = (record for record in records_below() if len(record.cells) == len(names))
        found = next(islice(rows, row, None), None)
        return f"{unit} {found.line}" if found else f"row {row + 1} below the header"

    notes = [f"The header is in {unit} {header.line}; the text above it is skipped."] * (top > 0)
    notes += ["Commas are read as decimal marks (see --decimal)."] * style.assumed
    layout = Layout(header.last_line, len(names), delimiter, style.decimal)
    columns = ["\n".join(cells) for cells in zip(*sample, strict=True)]
    as_text = {at: pa.string() for at, name in enumerate(names) if name in settings.factor}
    # Stating the types halves the memory. If a later cell belies them, Arrow infers them instead.
    for types in (_likely_types(columns, style.decimal), {}):
        try:
            table, remarks = _parse(text, layout, types | as_text, settings.na)
            break
        except pa.ArrowInvalid as error:
            if not types:
                raise ValueError(_ragged_message(records_below(), len(names), error)) from None
    if remarks:
        notes.append(f"Lines that are not rows are skipped: {len(remarks)}, first {remarks[0]!r}.")
    _require_closed_quotes(table, delimiter, locate)
    frame = table.to_pandas()
    frame.columns = names
    padded = [names[at] for at, cells in enumerate(columns) if _PADDED.search(cells)]
    return Sheet(frame, locate, style, notes, padded=padded)


def _records(lines: Sequence[str] | Iterator[str], delimiter: str) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=delimiter)
    line = 1
    for cells in reader:
        yield Record(line, reader.line_num, cells)
        line = reader.line_num + 1


def _find_delimiter(lines: Sequence[str]) -> str:
    """The delimiter that splits the most lines into one same number of cells."""

    def agreement(delimiter: str) -> int:
        if not any(delimiter in line for line in lines):
            return 0
        widths = Counter(len(record.cells) for record in _records(lines, delimiter))
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_DELIMITERS, key=agreement)
    # Spaces are common inside cells, so they must split most lines where nothing else does.
    filled = sum(bool(line.strip()) for line in lines)
    return " " if 2 * agreement(best) < filled < 2 * agreement(" ") - 2 else best


def _find_header(records: Sequence[Record], target: str | None) -> int:
    """The header's position. Titles above it do not fill the rows' width as it does."""
    widths = Counter(len(record.cells) for record in reversed(records) if record.filled > 1)
    width = max(widths, key=widths.__getitem__, default=1)
    filled = [record.filled * (record.filled <= width) for record in records]
    for position, record in enumerate(records):
        names = _header_names(record)
        if target in names and 2 * record.filled > max(filled):
            # A row of data may hold the target's name as a level, but it holds numbers too.
            fullest_yet = record.filled > max(filled[:position], default=0)
            if fullest_yet or not any(_NUMBER.fullmatch(name) for name in names):
                return position
    # One cell may be blank, above row labels.
    enough = max(max(filled) - 1, min(max(filled), 2))
    return next(position for position, count in enumerate(filled) if count >= enough)


def _header_names(header: Record) -> list[str]:
    names = [tidy_name(re.sub(_LATE_QUOTES, r"\1", cell)) for cell in header.cells]
    if header.cells[0].startswith("# ") and names[0][2:].isidentifier():  # numpy.savetxt's mark
        names[0] = names[0][2:]
    return names


def _names(header: Record, body: Sequence[Record]) -> list[str]:
    """A name for each cell of a row, blank where the header gives none."""
    names = _header_names(header)
    rows = [record.cells for record in body if len(record.cells) > 1] or [names]
    width = Counter(map(len, rows)).most_common(1)[0][0]
    if width < len(names) and not any(names[width:]):
        return names[:width]
    if width > len(names) and not any("".join(row[len(names) :]).strip() for row in rows):
        return names + [""] * (width - len(names))
    if all(len(row) == len(names) + 1 for row in rows) and _are_row_names([r[0] for r in rows]):
        return ["", *names]  # as R's write.table does
    return names


def _are_row_names(cells: Sequence[str]) -> bool:
    """Distinct text, or a count that rises; not the first of numbers split at a comma."""
    if all(cell.isdecimal() for cell in cells):
        return list(map(int, cells)) == sorted(set(map(int, cells)))
    return len(set(cells)) == len(cells) and all(re.search(r"[^-+.\deE]", cell) for cell in cells)


def _parse(
    text: Text, layout: Layout, types: Mapping[int, pa.DataType], na: Sequence[str]
) -> tuple[pa.Table, list[str]]:
    """The rows, and the lines among them that are not rows. Types not given are inferred."""
    remarks = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not _is_remark(next(csv.reader([row.text], delimiter=layout.delimiter), [])):
            return "error"
        if row.text.replace(layout.delimiter, "").strip():
            remarks.append(row.text.strip()[:60])
        return "skip"

    keys = [str(position) for position in range(layout.width)]
    table = pyarrow.csv.read_csv(
        pa.input_stream(text.source),
        pyarrow.csv.ReadOptions(
            column_names=keys,
            skip_rows=layout.lines_above,
            encoding=text.encoding,
            block_size=max(1 << 22, 4096 * len(keys)),
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.delimiter, newlines_in_values=True, invalid_row_handler=on_ragged
        ),
        pyarrow.csv.ConvertOptions(
            column_types={keys[position]: kind for position, kind in types.items()},
            null_values=["", *na],
            true_values=[],
            false_values=[],
            decimal_point=layout.decimal,
        ),
    )
    return pa.table([_numbers_or_text(column, na) for column in table.columns], keys), remarks


def _likely_types(columns: Sequence[str], decimal: str) -> dict[int, pa.DataType]:
    """Types for the columns whose sampled cells, one to a line, are plain numbers."""
    plain = re.compile(rf"[-+\deE\n {decimal}]*", re.ASCII)
    return {
        position: pa.float64() if decimal in cells else pa.int64()
        for position, cells in enumerate(columns)
        if plain.fullmatch(cells) and cells.strip() and not re.search(r"\d-", cells)
    }


def _numbers_or_text(column: pa.ChunkedArray, na: Sequence[str]) -> pa.ChunkedArray:
    if pa.types.is_binary(column.type):
        raise UnicodeError
    if column.type in (pa.float64(), pa.int64()):
        return column
    if pa.types.is_null(column.type):
        return column.cast(pa.float64())
    cells = pc.replace_substring_regex(column.cast(pa.string()), _LATE_QUOTES, r"\1")
    return tidy_text(cells, na)


def _require_closed_quotes(table: pa.Table, delimiter: str, locate: Callable[[int], str]) -> None:
    """A quote left open swallows the rows after it, and the parser does not object."""
    mark = re.escape(delimiter)
    whole_row = rf"[\r\n]([^\r\n{mark}]*{mark}){{{min(table.num_columns - 1, 100)}}}"
    for column in table.columns:
        if column.type == pa.string():
            row = pc.index(pc.match_substring_regex(column, whole_row), True).as_py()
            if row >= 0:
                raise ValueError(f"A quote is left open in {locate(row)}, and swallows other rows.")


def _is_remark(cells: Sequence[str]) -> bool:
    """Whether a line of the wrong width is blank, a comment or a footnote, and so no row."""
    text = "".join(cells).strip()
    prose = len(cells) == 1 and not re.match(r"[-+.]?\d+(?!\d* [a-zA-Z])", text)
    return not text or text.startswith("#") or prose


def _ragged_message(records: Iterator[Record], width: int, error: Exception) -> str:
    for record in records:
        if len(record.cells) != width and not _is_remark(record.cells):
            return (
                f"Line {record.line} has {len(record.cells)} cells, but the header has {width}. "
                "Mend the line, or state the layout with --delimiter or --header-line."
            )
    return f"The table cannot be read: {error}"
