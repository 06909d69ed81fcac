"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile

from python_calamine import CalamineError, CalamineWorkbook

from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files import limits

from .input_file import InputFile
from .layout import Record, filled, find_layout
from .options import ReadOptions
from .table import FileTable, cell_text, from_records

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d+)"[^>]*[^/]>|<c r="([A-Z]{1,3})(\d+)">')


def is_workbook(file: InputFile) -> bool:
    return file.head.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(file: InputFile, options: ReadOptions) -> FileTable:
    with file.binary() as stream:
        content = stream.read()
    try:
        if content.startswith(_ZIP):
            _check_size(file.name, content)
        name, records = _choose_sheet(file.name, CalamineWorkbook.from_filelike(io.BytesIO(content)), options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file.name} is not a workbook that can be read ({error}). Unzip an archive first, or save it as CSV."
        ) from None
    layout = find_layout(file.name, records[:2_000], options.header)
    arrow = from_records(layout.body(enumerate(records, 1), options), layout.names)
    form = f"workbook, sheet {name}, {'with a' if layout.header else 'no'} header"
    return FileTable(file.name, form, arrow, layout.notes, layout.header is not None)


def _check_size(name: str, content: bytes) -> None:
    """One cell in a far corner makes a sheet of billions, which the library would try to allocate."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        limits.check_unpacked(name, len(content), sum(member.file_size for member in archive.infolist()))
        for member in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, archive.namelist()):
            rows, letters = 0, {b"A"}
            for cell in _CELL.finditer(archive.read(member)):
                rows = max(rows, int(cell[2] or cell[4]))
                letters.add(cell[1] or cell[3])
            columns = max(sum((letter - 64) * 26**at for at, letter in enumerate(key[::-1])) for key in letters)
            if rows * columns > limits.WORKBOOK_CELLS:
                raise InputError(
                    f"A sheet of {name} spans {rows:,} rows and {columns:,} columns, over the limit of "
                    f"{limits.WORKBOOK_CELLS:,} cells. Clear any stray cell far from the table, or save it as CSV."
                )


def _choose_sheet(file_name: str, workbook: CalamineWorkbook, wanted: str | None) -> tuple[str, list[Record]]:
    names = workbook.sheet_names
    if wanted is not None:
        matches = [name for name in names if name.strip().casefold() == wanted.strip().casefold()]
        matches += [name for number, name in enumerate(names, 1) if str(number) == wanted]
        if not matches:
            raise InputError(
                f"{file_name} has no sheet '{wanted}'. Give ", Option("sheet"), f" one of: {listed(names)}."
            )
        return matches[0], _records(workbook, matches[0])
    sheets = {name: _records(workbook, name) for name in names}
    sizes = {name: sum(filled(record) > 1 for record in records) for name, records in sheets.items()}
    # A cover page or a few notes beside the data leave no doubt.
    tables = [name for name in names if sizes[name] >= min(10, max(sizes.values()))]
    if len(tables) > 1 and max(sizes.values()):
        raise InputError(
            f"{file_name} has several sheets of data. Give ", Option("sheet"), f" one of: {listed(tables)}."
        )
    return tables[0], sheets[tables[0]]


def _records(workbook: CalamineWorkbook, name: str) -> list[Record]:
    return [[cell_text(cell) for cell in row] for row in workbook.get_sheet_by_name(name).to_python()]
