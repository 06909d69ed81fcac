"""Writes the production rows that have a label."""

import pyarrow as pa

from despur.core.errors import Command, InputError, Option
from despur.core.files.forms import writer_for
from despur.core.files.table import distinct_names
from despur.core.report.export_summary import Exported
from despur.core.workspace.project import Project
from despur.core.workspace.rows.brief import read_brief
from despur.core.workspace.storage.disk import atomic_write

from .request import ExportRequest


def export_labelled(project: Project, request: ExportRequest) -> Exported:
    """Write the production rows that have a label."""
    workspace = project.with_new_labels().workspace
    path = request.out
    write = writer_for(path, request.spreadsheet)
    workspace.check_output(path)
    brief = read_brief(workspace)
    rows = [*brief.production, *brief.reviewed]
    if not rows:
        raise InputError(
            "No production row has a label yet. To give some, ", Command("fix", Option("production", "FILE"))
        )
    is_pairs = workspace.corpus.task.width > 1
    names = ["prompt", "chosen", "rejected"] if is_pairs else distinct_names([*workspace.corpus.texts.fields, "label"])
    columns = [list(column) for column in zip(*rows, strict=True)]
    with atomic_write(path) as temporary:
        write(pa.table(columns[: len(names)], names), temporary)
    return Exported(path, len(rows))
