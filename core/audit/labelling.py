"""Labels for production rows, given one at a time."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ..corpus.task import Record
from ..errors import Command, InputError, Option
from ..formats.forms import writer_for
from ..formats.table import distinct_names
from ..models.vector_store import key_of
from ..services.brief import kept_brief, production_rows, standing_lines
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
    lines = standing_lines(audit.workspace)
    rows, labelled = _shuffled(
        audit.workspace.folder, tuple(entry for line in lines for entry in line.production.items())
    )
    given = {record[:-1]: record[-1] for line in lines for record in line.labelled}
    upcoming = list(islice((record for texts, record in rows.items() if texts not in given), most))
    left, complaints = (
        len(rows) - sum(texts in rows for texts in given),
        {it[:-1] for line in lines for it in line.complaints},
    )
    return Queue(upcoming, labelled + sum(map(bool, given.values())), left, len(complaints))


@lru_cache(2)
def _shuffled(workspace: Path, files: tuple[tuple[str, str], ...]) -> tuple[dict[tuple[str, ...], Record], int]:
    """The rows without a label, and how many have one."""
    rows = production_rows(workspace, files)[1]
    bare = sorted((record for record in rows if not record[-1]), key=lambda record: key_of("\0".join(record)))
    return {record[:-1]: record for record in bare}, len(rows) - len(bare)


def label(audit: OpenAudit, record: Record, given: str | None) -> None:
    """It is on the disk when this returns. None says that the row was skipped."""
    spelled = "" if given is None else audit.workspace.corpus.task.spelling(given)
    audit.workspace.verdicts.define(Line(labelled=[(*record[:-1], spelled)]))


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
