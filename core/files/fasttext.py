"""fastText lines."""

import re

from .input_file import InputFile
from .lines import Lines
from .table import FileTable, from_records

_FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ,)?\s?")


def is_fasttext(file: InputFile) -> bool:
    lines = [line for line in file.opening.splitlines()[:20] if line.strip()]
    return 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in lines) > len(lines)


def read_fasttext(file: InputFile) -> FileTable:
    records = ([_text_of(line), ",".join(_FASTTEXT_LABEL.findall(line))] for line in _rows(file))
    arrow = from_records(records, ["text", "label"])
    return FileTable(file.name, f"fastText, {file.encoding}", arrow, original=lambda: _FastText(file, _rows(file)))


class _FastText(Lines):
    shape = "fastText"

    def _edited(self, line: str, text: str) -> str:
        labels = "".join(own[0] for own in _FASTTEXT_LABEL.finditer(line))
        text = super()._edited(line, text)
        return (
            f"{labels.rstrip()}{labels[-1] if labels[-1:].isspace() else ' '}{text}"
            if _FASTTEXT_LABEL.match(line)
            else f"{text} {labels}"
        )


def _rows(file: InputFile) -> list[str]:
    return list(filter(str.strip, file.plain_lines()))


def _text_of(line: str) -> str:
    return _FASTTEXT_LABEL.sub("", line).strip()
