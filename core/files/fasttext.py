"""fastText's training files, in which each line has a text and labels such as `__label__good`."""

import re

from .input_file import InputFile
from .lines import LinesOriginal
from .table import FileFormat, FileTable, from_records

_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?: ,)?\s?")
# The format is told from this many lines.
_SAMPLED_LINES = 20


def is_fasttext(file: InputFile) -> bool:
    """Return whether most of the first lines have a fastText label."""
    lines = [line for line in file.opening.splitlines()[:_SAMPLED_LINES] if line.strip()]
    labelled = sum(bool(_LABEL.search(line)) for line in lines)
    return labelled > len(lines) / 2


def read_fasttext(file: InputFile) -> FileTable:
    """Read the columns `text` and `label`. Several labels on a line are joined by commas."""
    records = ([_LABEL.sub("", line).strip(), ",".join(_LABEL.findall(line))] for line in _filled_lines(file))
    return FileTable(
        file.name,
        f"fastText, {file.encoding}",
        from_records(records, ["text", "label"]),
        FileFormat.FASTTEXT,
        original=lambda: _FastTextOriginal(file, _filled_lines(file)),
    )


class _FastTextOriginal(LinesOriginal):
    """The lines of a fastText file."""

    shape = "fastText"

    def _with_text(self, line: str, text: str) -> str:
        """Return the line with a new text. Its labels stay before the text or after it, as they were."""
        labels = "".join(match[0] for match in _LABEL.finditer(line))
        text = super()._with_text(line, text)
        if not _LABEL.match(line):
            return f"{text} {labels}"
        gap = labels[-1] if labels[-1].isspace() else " "
        return f"{labels.rstrip()}{gap}{text}"


def _filled_lines(file: InputFile) -> list[str]:
    return [line for line in file.plain_lines() if line.strip()]
