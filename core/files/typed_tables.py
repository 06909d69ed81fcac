"""Rows as people type them or a program prints them, with the labels beside the text."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from despur.core.errors import InputError

from .input_file import InputFile
from .json_originals import keyed
from .json_rows import columns_of
from .leaves import decoded
from .names import is_column_name, is_model_output, is_score, is_truth
from .table import FileTable
from .typed_lists import HEADING, MOST, QUOTED, undecorated

_FIELD = re.compile(
    r"^[ \t]*(?:[-*•] +|\d+[.)] +)?(?P<opening>\w[\w ]{0,30}?) *:(?= )|[|,;\t] *(?P<inner>\w[\w ]{0,30}?) *:(?= )"
    r"|(?<!\S)(?P<assigned>\w+)=",
    re.MULTILINE,
)
_TABLE_RULE = re.compile(r"\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?\s*)?")
_LABEL_MARKS = ("->", "=>", "→", " - ", " – ", " — ", ": ", " (should be ", " (", " [")
Record = dict[str, Any]


def read_typed_table(file: InputFile, is_label: Callable[[str], bool]) -> FileTable | None:
    """Read Python values, named fields, a Markdown table, or lines with a label at one end. None for any other file."""
    opening = [line.rstrip("\r\n") for line in file.sample]
    names = opening[0].split()
    is_aligned = len(opening) > 2 and len(set(map(len, opening))) == 1 and "  " in opening[0]
    if is_aligned and len(names) > 1 and any(map(_names_a_field, names)) and "|" not in names:
        raise InputError(f"{file.name} is a printed table, whose texts may be cut short. Save its rows as CSV.")
    parsers: list[Callable[[list[str]], list[Record]]] = [_python_values, _markdown_table]
    cells = [cell.strip('" ') for cell in re.split(r"[,;\t]", opening[0])]
    if len(cells) == 1 or not any(is_label(cell) or (cell.isidentifier() and _names_a_field(cell)) for cell in cells):
        parsers += [_named_fields, partial(_labelled_lines, is_label=is_label)]
    for parse in parsers:
        if parse(opening) and (records := parse(file.plain_lines())):
            return FileTable(file.name, f"a typed table, {file.encoding}", columns_of(records, file.name))
    return None


def _python_values(lines: list[str]) -> list[Record]:
    """As `print` writes a list, or a tuple or a dict on each line."""
    texts = [re.sub(r"^\((.*)\)$", r"[\1]", line.strip().rstrip(",")) for line in lines if line.strip()]
    if whole := decoded("\n".join(lines).strip()):
        values = whole[0] if isinstance(whole[0], list) else [whole[0]]
    else:
        values = [parsed[0] for text in texts if (parsed := decoded(text))]
        values = values if len(values) == len(texts) else []
    return [keyed(list(value) if isinstance(value, tuple) else value) for value in values]


def _markdown_table(lines: list[str]) -> list[Record]:
    lines = [line.strip() for line in lines if "|" in line]
    if len(lines) < 3 or not _TABLE_RULE.fullmatch(lines[1]):
        return []
    cells = (re.split(r"(?<!\\)\|", line.removeprefix("|").removesuffix("|")) for line in lines)
    names, _, *rows = ([cell.strip().replace("\\|", "|") for cell in row] for row in cells)
    return _unquoted([dict(zip(names, row, strict=False)) for row in rows])


def _named_fields(lines: list[str]) -> list[Record]:
    """As in `Text: ...` or `label=...`. A value runs up to the next name, and a row up to a name that it has."""
    text = "\n".join(line for line in lines if not HEADING.fullmatch(line))
    matches = [(match[str(match.lastgroup)], match) for match in _FIELD.finditer(text)]
    counts = Counter(name for name, _ in matches)
    rows = max((count for name, count in counts.items() if is_column_name(name)), default=0)
    # A name that only some texts happen to hold is a part of them.
    fields = [(name, match) for name, match in matches if counts[name] >= rows or _names_a_field(name)]
    if not rows or fields[0][1].start() > len("\n".join(lines[:3])) or 3 * len(fields) < sum(map(bool, lines)):
        return []
    records: list[Record] = []
    ends = [match.start() for _, match in fields[1:]] + [len(text)]
    for (name, match), end in zip(fields, ends, strict=True):
        if not records or name in records[-1]:
            records.append({})
        value = text[match.end() : end].strip()
        records[-1][name] = value.partition("\n")[0].rstrip(",;") if match["assigned"] else value
    return _unquoted(records)


def _names_a_field(name: str) -> bool:
    return len(name.split()) <= 2 and (
        is_column_name(name) or is_truth(name) or is_model_output(name) or is_score(name)
    )


def _labelled_lines(lines: list[str], is_label: Callable[[str], bool]) -> list[Record]:
    """As in `some text -> label`, or `label: some text`. A line without a label is all text."""
    lines = undecorated([line for line in lines if line.strip() and not HEADING.fullmatch(line)], [])
    for mark in (mark for mark in _LABEL_MARKS if sum(mark in line for line in lines) > MOST * len(lines)):
        for splits in ([line.rpartition(mark) for line in lines], [line.partition(mark)[::-1] for line in lines]):
            records = [{"text": text.strip(), "label": label.strip(" )]")} for text, _, label in splits]
            are_labelled = [bool(record["text"]) and is_label(record["label"]) for record in records]
            if sum(are_labelled) > MOST * len(lines):
                rows = zip(records, are_labelled, lines, strict=True)
                return _unquoted([record if is_labelled else {"text": line} for record, is_labelled, line in rows])
    return []


def _unquoted(records: list[Record]) -> list[Record]:
    """Remove the quotes of each field that has them around every value."""
    bare = {name for record in records for name, value in record.items() if not QUOTED.fullmatch(value)}
    return [
        {name: value if name in bare else QUOTED.sub(r"\1", value) for name, value in record.items()}
        for record in records
    ]
