"""Rows as people type them or a program prints them, with the labels beside the text.

Each parser takes the lines, and returns their records, or none if they are not written in its way.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from despur.core.errors import InputError

from .input_file import InputFile
from .json_originals import as_record
from .json_rows import columns_of
from .leaves import as_list, decode_text
from .names import is_column_name, is_model_output, is_score, is_truth
from .pasted_lists import HEADING, QUOTED, USUAL_SHARE, undecorate
from .table import FileFormat, FileTable

# The name of a field: `Name: ` at the start of a line or after a separator, or `name=`.
_FIELD = re.compile(
    r"^[ \t]*(?:[-*•] +|\d+[.)] +)?(?P<opening>\w[\w ]{0,30}?) *:(?= )|[|,;\t] *(?P<inner>\w[\w ]{0,30}?) *:(?= )"
    r"|(?<!\S)(?P<assigned>\w+)=",
    re.MULTILINE,
)
# In a file of named fields, the first comes within this many lines, and there is one for every so many.
_MOST_LINES_A_FIELD = 3
_MARKDOWN_RULE = re.compile(r"\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?\s*)?")
# What may stand between a text and its label, in the order in which they are tried.
_LABEL_MARKS = ("->", "=>", "→", " - ", " – ", " — ", ": ", " (should be ", " (", " [")

_Record = dict[str, Any]


def read_pasted_table(file: InputFile, is_label: Callable[[str], bool]) -> FileTable | None:
    """Read Python values, named fields, a Markdown table, or lines with a label at one end. None for any other file."""
    sample = [line.rstrip("\r\n") for line in file.sample]
    if _is_printed_frame(sample):
        raise InputError(f"{file.name} is a printed table, whose texts may be cut short. Save its rows as CSV.")
    parsers: list[Callable[[list[str]], list[_Record]]] = [_parse_python_values, _parse_markdown_table]
    if not _is_delimited_row(sample[0], is_label):
        parsers += [_parse_named_fields, partial(_parse_labelled_lines, is_label=is_label)]
    for parse in parsers:
        if parse(sample) and (records := parse(file.plain_lines())):
            arrow = columns_of(records, file.name)
            return FileTable(file.name, f"a typed table, {file.encoding}", arrow, FileFormat.PASTED_TABLE)
    return None


def _is_printed_frame(lines: list[str]) -> bool:
    """Return whether the lines are padded to one length under names of columns, as pandas prints a data frame."""
    is_aligned = len(lines) > 2 and len(set(map(len, lines))) == 1 and "  " in lines[0]
    names = lines[0].split()
    return is_aligned and len(names) > 1 and any(map(_names_a_field, names)) and "|" not in names


def _is_delimited_row(line: str, is_label: Callable[[str], bool]) -> bool:
    """Return whether a line has several cells, one of which is a label or the name of a column."""
    cells = [cell.strip('" ') for cell in re.split(r"[,;\t]", line)]
    return len(cells) > 1 and any(is_label(cell) or (cell.isidentifier() and _names_a_field(cell)) for cell in cells)


def _names_a_field(name: str) -> bool:
    if len(name.split()) > 2:
        return False
    return is_column_name(name) or is_truth(name) or is_model_output(name) or is_score(name)


def _parse_python_values(lines: list[str]) -> list[_Record]:
    """Parse what `print` writes: one list, or a tuple or a dict on each line."""
    if whole := decode_text("\n".join(lines).strip()):
        values = as_list(whole.value)
    else:
        values = []
        for line in filter(str.strip, lines):
            tuple_as_list = re.sub(r"^\((.*)\)$", r"[\1]", line.strip().rstrip(","))
            decoded = decode_text(tuple_as_list)
            if decoded is None:
                return []
            values.append(decoded.value)
    return [as_record(list(value) if isinstance(value, tuple) else value) for value in values]


def _parse_markdown_table(lines: list[str]) -> list[_Record]:
    """Parse a Markdown table. Lines without a `|` are passed over."""
    lines = [line.strip() for line in lines if "|" in line]
    if len(lines) < 3 or not _MARKDOWN_RULE.fullmatch(lines[1]):
        return []
    names, _, *rows = map(_markdown_cells, lines)
    return _unquoted([dict(zip(names, row, strict=False)) for row in rows])


def _markdown_cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.removeprefix("|").removesuffix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _parse_named_fields(lines: list[str]) -> list[_Record]:
    """Parse `Text: ...` or `label=...`. A value runs up to the next name, and a record up to a name that it has."""
    text = "\n".join(line for line in lines if not HEADING.fullmatch(line))
    matches = list(_FIELD.finditer(text))
    counts = Counter(map(_field_name, matches))
    row_count = max((count for name, count in counts.items() if is_column_name(name)), default=0)
    if not row_count:
        return []
    # A name that only some texts happen to hold is a part of them.
    field_names = {name for name, count in counts.items() if count >= row_count or _names_a_field(name)}
    fields = [match for match in matches if _field_name(match) in field_names]
    starts_late = fields[0].start() > len("\n".join(lines[:_MOST_LINES_A_FIELD]))
    are_sparse = _MOST_LINES_A_FIELD * len(fields) < sum(map(bool, lines))
    if starts_late or are_sparse:
        return []

    records: list[_Record] = []
    ends = [match.start() for match in fields[1:]] + [len(text)]
    for match, end in zip(fields, ends, strict=True):
        name = _field_name(match)
        value = text[match.end() : end].strip()
        if match["assigned"]:
            value = value.partition("\n")[0].rstrip(",;")
        if not records or name in records[-1]:
            records.append({})
        records[-1][name] = value
    return _unquoted(records)


def _field_name(match: re.Match[str]) -> str:
    return match["opening"] or match["inner"] or match["assigned"]


def _parse_labelled_lines(lines: list[str], is_label: Callable[[str], bool]) -> list[_Record]:
    """Parse `some text -> label`, or `label: some text`. A line without a label is all text."""
    lines, _ = undecorate([line for line in lines if line.strip() and not HEADING.fullmatch(line)])
    enough_lines = USUAL_SHARE * len(lines)
    for mark in _LABEL_MARKS:
        if sum(mark in line for line in lines) <= enough_lines:
            continue
        for label_comes_first in (False, True):
            records = [_split_off_label(line, mark, label_comes_first, is_label) for line in lines]
            if sum("label" in record for record in records) > enough_lines:
                return _unquoted(records)
    return []


def _split_off_label(line: str, mark: str, label_comes_first: bool, is_label: Callable[[str], bool]) -> _Record:
    """Return a line as a text and a label, or as a text alone if the mark sets off no label at that end."""
    if label_comes_first:
        label, _, text = line.partition(mark)
    else:
        text, _, label = line.rpartition(mark)
    text = text.strip()
    label = label.strip(" )]")
    return {"text": text, "label": label} if text and is_label(label) else {"text": line}


def _unquoted(records: list[_Record]) -> list[_Record]:
    """Remove the quotes of each field that has them around every value."""
    bare_fields = {name for record in records for name, value in record.items() if not QUOTED.fullmatch(value)}
    return [
        {name: value if name in bare_fields else QUOTED.sub(r"\1", value) for name, value in record.items()}
        for record in records
    ]
