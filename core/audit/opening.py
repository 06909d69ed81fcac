"""Opens a workspace. Front ends hand what they get to the other use cases, and never look inside."""

import copy
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ..corpus.labels import label_number
from ..errors import NoAudit, Wording, in_python
from ..execution.resources import Allowed
from ..progress import Progress, silent
from ..services.brief import standing_lines, stated_in
from ..services.models import Models
from ..services.staleness import of_input
from ..threads import limit_threads
from ..workspace.advice_file import ADVICE_FILE
from ..workspace.files import scratch_folder as scratch_folder
from ..workspace.migration import SETTINGS_FILE
from ..workspace.workspace import Workspace, read_settings

if TYPE_CHECKING:
    from ..detect.detector_input import DetectorInput


@dataclass(frozen=True)
class Caller:
    """What a front end brings: what it allows, where progress goes, and its words for options and commands."""

    allowed: Allowed = field(default_factory=Allowed)
    progress: Progress = silent
    wording: Wording = in_python
    view: str | None = None
    """The one label to look at."""


class OpenAudit:
    def __init__(self, workspace: Workspace, caller: Caller) -> None:
        self.workspace, self.models, self.wording = workspace, Models(workspace, caller.allowed), caller.wording
        self.detector_inputs: dict[str | None, DetectorInput] = {}
        """By model, so that the terms are counted once for all detectors."""
        self.view = caller.view

    @property
    def view_number(self) -> int:
        return label_number(self.workspace.corpus.classes, str(self.view))


def viewing(audit: OpenAudit, label: str | None) -> OpenAudit:
    """The same audit, narrowed to one label."""
    narrowed = copy.copy(audit)
    narrowed.view = label
    return narrowed


def with_labels(audit: OpenAudit, labels: Sequence[str]) -> OpenAudit:
    """Return the same audit, in which the corpus and every model have just those labels beside the corpus's own."""
    if tuple(labels) == audit.workspace.new_labels:
        return audit
    wide = copy.copy(audit)
    wide.workspace = audit.workspace.with_labels(labels)
    wide.models = audit.models.of_workspace(wide.workspace)
    return wide


def with_new_labels(audit: OpenAudit, *models: str) -> OpenAudit:
    """Return the same audit with every label that those models have, by their ids, or that the user's rows do."""
    workspace = audit.workspace
    labels = [label for name in models for label in audit.models.recipes()[name].new_labels]
    labels += stated_in(standing_lines(workspace)).new_labels
    if labels:
        labels = [label for label in dict.fromkeys(labels) if label not in workspace.audited_corpus.classes]
    return with_labels(audit, labels)


@dataclass(frozen=True)
class Outline:
    """What is known of an audit without its rows."""

    folder: Path
    name: str
    fields: list[str]
    label_column: str
    model: str | None


def default_workspace() -> Path:
    return Path(os.environ.get("DESPUR_WORKSPACE") or "despur-workspace")


def open_audit(folder: Path, caller: Caller | None = None) -> OpenAudit:
    caller = caller or Caller()
    return OpenAudit(Workspace(folder, read_settings(folder), caller.progress), caller)


def open_if_audited(folder: Path, caller: Caller | None = None) -> OpenAudit | None:
    with suppress(NoAudit):
        return open_audit(folder, caller)
    return None


def outline(audit: OpenAudit) -> Outline:
    account = audit.workspace.settings.account
    return Outline(
        audit.workspace.folder, account["files"][0]["name"], account["text"], account["label"], audit.models.default
    )


def stale(audit: OpenAudit) -> list[str]:
    """Why the audit no longer matches its input."""
    return of_input(audit.workspace)


def classes(audit: OpenAudit) -> tuple[str, ...]:
    return audit.workspace.corpus.classes


def label_names(audit: OpenAudit) -> tuple[str, ...]:
    """The classes, and then the labels that only test rows have."""
    return audit.workspace.corpus.label_names


def row_count(audit: OpenAudit) -> int:
    return len(audit.workspace.corpus)


def change_stamp(folder: Path) -> list[int | None]:
    """It differs once another process has audited, trained, suggested or finished a trial."""
    paths = (
        folder / SETTINGS_FILE,
        folder / "trials",
        folder / "fixes",
        *sorted(folder.glob(f"derived/*/{ADVICE_FILE}")),
    )
    return [path.stat().st_mtime_ns if path.exists() else None for path in paths]


def use_threads(count: int) -> None:
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), str(count)))
    limit_threads(count)


def has_several_labels(audit: OpenAudit) -> bool:
    return audit.workspace.corpus.task.loss == "each"
