"""`despur peek`: shows how a file would be read, without auditing it."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from despur.core.corpus.account import Account, CorpusSummary
from despur.core.corpus.loading import read_corpus
from despur.core.corpus.reading import accounted_file
from despur.core.errors import InputError, Wording, in_python, worded
from despur.core.files.columns import AmbiguousColumns, choose_text, column_samples
from despur.core.files.discovery import expand_folders
from despur.core.files.forms import read_table
from despur.core.files.options import ReadOptions, pair_inputs
from despur.core.files.table import FileTable

from .options import CorpusOptions
from .request import About


@dataclass(frozen=True, kw_only=True)
class PeekRequest(CorpusOptions):
    """Show how some files would be read."""

    COMMAND: ClassVar[str] = "peek"

    paths: Annotated[tuple[Path, ...], About(metavar="PATH...", positional=True)]
    rows: Annotated[int, About("Rows to give in `json`.", "N", minimum=0)] = 5


@dataclass(frozen=True)
class Preview:
    """How some files would be read."""

    corpus: CorpusSummary
    columns: dict[str, list[str]]
    """A few values of each column of the first file."""
    first_rows: list[dict[str, str]]
    problem: str | None
    """The error that an audit would stop at, if there is one."""
    cause: str | None
    """The same without its advice, for a front end that has its own way to choose the columns."""

    def to_json(self) -> dict[str, Any]:
        """Return the preview as `--json` gives it."""
        return self.corpus.to_json() | {
            "label": self.corpus.account.label or None,
            "problem": self.problem,
            "cause": self.cause,
            "columns": self.columns,
            "first_rows": self.first_rows,
        }


def peek(request: PeekRequest, wording: Wording = in_python) -> Preview:
    """Return how the files would be read. A file whose columns cannot be settled is still shown."""
    inputs = pair_inputs(request.paths, labels=request.labels)
    options = request.read_options()
    problem = cause = None
    try:
        reading = read_corpus(inputs, options)
        table = reading.parts[0].table
        corpus = CorpusSummary(reading.account().in_words(wording), len(reading.kept), reading.label_counts)
    except InputError as error:
        table = read_table(expand_folders(inputs)[0].path, options, is_label=lambda cell: False)
        problem = worded(error.args, wording).splitlines()[0].rstrip(":")
        cause = error.args[0].strip() if isinstance(error, AmbiguousColumns) else problem
        corpus = CorpusSummary(_account_without_labels(table, options).in_words(wording), len(table), labels={})
    first_cells = {name: table.strings(name)[: request.rows].to_pylist() for name in table.columns}
    first_rows = [dict(zip(first_cells, cells, strict=True)) for cells in zip(*first_cells.values(), strict=True)]
    return Preview(corpus, column_samples(table), first_rows, problem, cause)


def _account_without_labels(table: FileTable, options: ReadOptions) -> Account:
    """Return what can be said of a table that could not be read as a corpus."""
    text_columns: list[str] = []
    with suppress(InputError):
        text_columns = list(choose_text(table, options.text))
    return Account([accounted_file(table)], text_columns, label="", notes=table.notes)
