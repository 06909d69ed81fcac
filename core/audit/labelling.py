"""Labels for production rows, given one at a time."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ..corpus.task import Record
from ..errors import Command, InputError, Option
from ..formats.forms import writer_for
from ..formats.table import distinct_names
from ..services.brief import Sample, kept_brief, production_rows, row_key, standing_lines, stated_in
from ..workspace.files import atomic_write
from ..workspace.log_lines import Line
from .opening import OpenAudit


@dataclass(frozen=True)
class Queue:
    upcoming: list[Record]
    """The next few rows without a label."""
    labelled: int
    left: int
    complaints: int


def queue(audit: OpenAudit, most: int = 1) -> Queue:
    """In a random order that never changes, so that the labelled rows are a fair sample and give honest rates.

    Rows picked for being uncertain did worse than random ones.
    """
    stated = stated_in(standing_lines(audit.workspace))
    rows, labelled = _shuffled(audit.workspace.folder, tuple(stated.samples))
    given = stated.row_labels
    upcoming = list(islice((record for key, record in rows.items() if key not in given), most))
    left = len(rows) - sum(key in rows for key in given)
    return Queue(upcoming, labelled + sum(map(bool, given.values())), left, len(stated.complaints))


@lru_cache(2)
def _shuffled(workspace: Path, samples: tuple[Sample, ...]) -> tuple[dict[str, Record], int]:
    """Return the rows without a label by their keys, and how many have one."""
    rows = production_rows(workspace, samples)[0]
    bare = [record for record in rows if not record[-1]]
    return dict(sorted((row_key(record), record) for record in bare)), len(rows) - len(bare)


def label(audit: OpenAudit, record: Record, given: str | None) -> None:
    """It is on the disk when this returns. None says that the row was skipped."""
    spelled = "" if given is None else audit.workspace.corpus.task.spelling(given)
    audit.workspace.verdicts.define(Line(row_labels={row_key(record): spelled}))


def stamp(audit: OpenAudit) -> tuple[int, int] | None:
    """It differs once a verdict, a label or anything else has been logged."""
    log = audit.workspace.verdicts.path
    return ((status := log.stat()).st_size, status.st_mtime_ns) if log.exists() else None


def export_labelled(audit: OpenAudit, path: Path, spreadsheet: bool = False) -> int:
    """Writes the production rows that have a label, and returns their number."""
    import pyarrow as pa

    workspace, write = audit.workspace, writer_for(path, spreadsheet)
    workspace.check_output(path)
    if not (rows := kept_brief(workspace).production):
        raise InputError(
            "No production row has a label yet. To give some, ", Command("fix", Option("production", "FILE"))
        )
    is_pairs = workspace.corpus.task.width > 1
    names = ["prompt", "chosen", "rejected"] if is_pairs else distinct_names([*workspace.corpus.texts.fields, "label"])
    with atomic_write(path) as temporary:
        write(pa.table([list(column) for column in zip(*rows, strict=True)][: len(names)], names), temporary)
    return len(rows)
