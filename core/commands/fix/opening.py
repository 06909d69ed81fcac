"""Opens the workspace of a fix, or starts one from a log."""

from pathlib import Path

from despur.core.commands.audit.from_log import start_from_log
from despur.core.errors import InputError, Option
from despur.core.models.spec import located
from despur.core.workspace.models.deployed import saved_fixes
from despur.core.workspace.models.gates import changed_files, read_gate
from despur.core.workspace.models.standalone import is_checkpoint
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.storage.migration import SETTINGS_FILE

from .request import FixRequest


def open_for_fix(folder: Path, request: FixRequest, caller: Caller) -> Project:
    """Open the workspace of a fix. If there is none yet and a model is named, the production rows start one."""
    model = request.model
    caller = caller.naming(model)
    if model and not (folder / SETTINGS_FILE).exists():
        return start_from_log(folder, model, request.statement, caller)
    project = Project.open(folder, caller)
    models = project.models
    if model and not _is_audited_or_last_fix(project, model):
        raise InputError(
            f"The fixes of {folder} descend from {models.spec(models.resolve(None)).name}, and {model} is another "
            "model. To start from that one, name another ",
            Option("workspace"),
            ".",
        )
    return project


def _is_audited_or_last_fix(project: Project, model: str) -> bool:
    """Return whether a name is that of the audited model, or of the last fix of it that was saved."""
    models = project.models
    audited_id = models.resolve(None)
    name = f"hf:{model}" if is_checkpoint(Path(model)) else model
    if located(name) == models.spec(audited_id).name:
        return True
    fixes = saved_fixes(models)
    if fixes and _holds_unchanged(Path(model.removeprefix("hf:")), fixes[-1].model):
        return True
    return models.resolve(model) == audited_id


def _holds_unchanged(folder: Path, model_id: str) -> bool:
    """Return whether a folder's gate says that it holds that model, and no file has changed since."""
    gate = read_gate(folder) if folder.is_dir() else None
    return gate is not None and gate.model == model_id and not changed_files(folder, gate)
