"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile

from python_calamine import CalamineError, CalamineWorkbook

from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files import limits

from .input_file import SAMPLE_LINES, InputFile
from .layout import Cells, count_filled, find_layout
from .options import ReadOptions
from .packing import ZIP_SIGNATURE
from .table import FileFormat, FileTable, cell_text, from_records

_OLD_EXCEL_SIGNATURE = b"\xd0\xcf\x11\xe0"
_SHEET_MEMBER = re.compile(r"xl/worksheets/[^/]*\.xml")
# The column letters and the row number of a cell that has content, with further attributes or without.
_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^>]*[^/]>|<c r="([A-Z]{1,3})(\d+)">')
# A sheet with fewer rows of several cells is taken for a cover page or notes, if another sheet has more.
_LEAST_DATA_ROWS = 10


def is_workbook(file: InputFile) -> bool:
    """Return whether a file is a workbook. Any other zip archive has been unpacked by `InputFile`."""
    return file.head.startswith((ZIP_SIGNATURE, _OLD_EXCEL_SIGNATURE))


def read_workbook(file: InputFile, options: ReadOptions) -> FileTable:
    """Read the sheet that the options name, or else the only sheet of data. Every cell is read as text."""
    with file.binary() as stream:
        content = stream.read()
    try:
        if content.startswith(ZIP_SIGNATURE):
            _check_size(file.name, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if options.sheet is None:
            sheet, records = _only_sheet_of_data(file.name, workbook)
        else:
            sheet = _named_sheet(file.name, workbook.sheet_names, options.sheet)
            records = _records(workbook, sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file.name} is not a workbook that can be read ({error}). Unzip an archive first, or save it as CSV."
        ) from None
    layout = find_layout(file.name, records[:SAMPLE_LINES], options.header)
    arrow = from_records(layout.body(enumerate(records, 1), options), layout.names)
    form = f"workbook, sheet {sheet}, {'with a' if layout.header else 'no'} header"
    return FileTable(file.name, form, arrow, FileFormat.WORKBOOK, layout.notes, has_header=layout.header is not None)


def _check_size(file_name: str, content: bytes) -> None:
    """Raise if a workbook is too large. One cell in a far corner makes a sheet of billions, all to be allocated."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_unpacked(file_name, len(content), sum(member.file_size for member in archive.infolist()))
        for member in filter(_SHEET_MEMBER.fullmatch, archive.namelist()):
            rows, columns = _extent(archive.read(member))
            if rows * columns > limits.WORKBOOK_CELLS:
                raise InputError(
                    f"A sheet of {file_name} spans {rows:,} rows and {columns:,} columns, over the limit of "
                    f"{limits.WORKBOOK_CELLS:,} cells. Clear any stray cell far from the table, or save it as CSV."
                )


def _extent(sheet_xml: bytes) -> tuple[int, int]:
    """Return the number of rows and of columns that a sheet's cells span."""
    rows = 0
    column_letters = {b"A"}
    for cell in _CELL.finditer(sheet_xml):
        rows = max(rows, int(cell[2] or cell[4]))
        column_letters.add(cell[1] or cell[3])
    return rows, max(map(_column_number, column_letters))


def _column_number(letters: bytes) -> int:
    """Return 1 for the column A, and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _named_sheet(file_name: str, sheets: list[str], wanted: str) -> str:
    """Return the sheet with this name, in any letter case, or with this number from 1."""
    matches = [sheet for sheet in sheets if sheet.strip().casefold() == wanted.strip().casefold()]
    matches += [sheet for number, sheet in enumerate(sheets, 1) if str(number) == wanted]
    if not matches:
        raise InputError(f"{file_name} has no sheet '{wanted}'. Give ", Option("sheet"), f" one of: {listed(sheets)}.")
    return matches[0]


def _only_sheet_of_data(file_name: str, workbook: CalamineWorkbook) -> tuple[str, list[Cells]]:
    """Return the name and the records of the one sheet that holds a table. Raise if several do."""
    sheets = {sheet: _records(workbook, sheet) for sheet in workbook.sheet_names}
    data_rows = {sheet: sum(count_filled(record) > 1 for record in records) for sheet, records in sheets.items()}
    most_rows = max(data_rows.values(), default=0)
    candidates = [sheet for sheet in sheets if data_rows[sheet] >= min(_LEAST_DATA_ROWS, most_rows)]
    if len(candidates) > 1 and most_rows:
        raise InputError(
            f"{file_name} has several sheets of data. Give ", Option("sheet"), f" one of: {listed(candidates)}."
        )
    return candidates[0], sheets[candidates[0]]


def _records(workbook: CalamineWorkbook, sheet: str) -> list[Cells]:
    return [list(map(cell_text, row)) for row in workbook.get_sheet_by_name(sheet).to_python()]
