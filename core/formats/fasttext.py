"""fastText lines."""

import re

from .files import InputFile
from .table import Table, from_records

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ,)?\s?")


def is_fasttext(file: InputFile) -> bool:
    lines = [line for line in file.opening.splitlines()[:20] if line.strip()]
    return 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in lines) > len(lines)


def read_fasttext(file: InputFile) -> Table:
    lines = filter(str.strip, file.plain_lines())
    records = ([_FASTTEXT_LABEL.sub("", line).strip(), ",".join(_FASTTEXT_LABEL.findall(line))] for line in lines)
    return Table(file.name, f"fastText, {file.encoding}", from_records(records, ["text", "label"]))
