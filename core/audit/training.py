"""Trains, names and saves the workspace's models."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..errors import Command, warn
from ..execution.resources import Allowed
from ..models.families import family_of
from ..models.spec import ModelSpec
from ..services.model_summary import summary_of
from ..trial.recipes import Recipe
from ..workspace.workspace import require_writable
from .opening import OpenAudit
from .scanning import scan


def train(audit: OpenAudit, spec: ModelSpec, seed: int | None = None) -> dict[str, Any]:
    """One more model, which becomes the default."""
    settings, models = audit.workspace.settings, audit.models
    recipe = Recipe(settings.fitted(spec), settings.seed if seed is None else seed)
    require_writable(audit.workspace.folder)
    family_of(recipe.spec)
    models.resources.check_device()
    models.get(name := models.id_of(recipe), recipe)
    with audit.workspace.editing() as current:
        current.make_default(name, recipe)
    scan(audit)
    return summary_of(models, name)


def require_known(audit: OpenAudit, name: str) -> None:
    """A model that is passed and never used would seem to have given the results."""
    if name not in (recipe.spec.name for recipe in audit.models.recipes().values()):
        warn(
            f"The workspace has no model {name}, so the one given is not used. To audit it, ", Command("train", "model")
        )


def allow(audit: OpenAudit, change: Callable[[Allowed], Allowed]) -> None:
    """For models that the user names after the audit was opened."""
    audit.models.allow(change(audit.models.resources))


def resolve(audit: OpenAudit, model: str | None = None) -> str:
    """The id of the default model, of a model by its name, or of an arm of the last trial."""
    return audit.models.resolve(model)


def titles(audit: OpenAudit) -> dict[str, str]:
    return audit.models.titles()


def relevance_method(audit: OpenAudit, model: str | None = None) -> str:
    return audit.models.method_of(audit.models.resolve(model))


def name_for_jobs(audit: OpenAudit) -> str:
    """The default model as another process must be told it, which is by name if the user allowed it by name."""
    model = audit.models.resolve(None)
    return name if (name := audit.models.spec(model).name) in audit.models.resources.named else model


def read_instructions(path: Path) -> str:
    from ..formats.files import InputFile

    return "\n".join(InputFile(path).read().splitlines()).strip()
