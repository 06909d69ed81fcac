"""Chooses what `despur export` writes."""

from despur.core.report.export_summary import Exported
from despur.core.workspace.project import Project

from .labelled import export_labelled
from .probes import export_probes
from .repaired import export_repaired
from .request import ExportRequest
from .wanted import export_wanted


def export(project: Project, request: ExportRequest) -> Exported:
    """Write the rows that the request asks for, and return what was written."""
    if request.labelled:
        return export_labelled(project, request)
    if request.wanted or request.source:
        return export_wanted(project, request)
    if request.probes:
        return export_probes(project, request)
    return export_repaired(project, request)
