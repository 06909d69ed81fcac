"""`despur train`: trains one more model, which becomes the default."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from despur.core.errors import Command, warn
from despur.core.models.families import family_of
from despur.core.models.summary import ModelSummary
from despur.core.repair.trial.recipes import Recipe
from despur.core.workspace.models.summary import summary_of
from despur.core.workspace.project import Project
from despur.core.workspace.workspace import require_writable

from .options import ModelOptions
from .request import About
from .scan.ranking import best_candidates


@dataclass(frozen=True, kw_only=True)
class TrainRequest(ModelOptions):
    """Train one more model of the audited corpus."""

    COMMAND: ClassVar[str] = "train"

    seed: Annotated[int | None, About("[default: the audit's]", "N", minimum=0)] = None


def train(project: Project, request: TrainRequest) -> ModelSummary:
    """Train the model, make it the default, and return its summary."""
    settings = project.workspace.settings
    models = project.models
    spec = settings.completed_spec(request.spec())
    recipe = Recipe(spec, settings.seed if request.seed is None else request.seed)
    require_writable(project.folder)
    family_of(spec)
    models.resources.check_device()

    model_id = models.id_of(recipe)
    models.get(model_id, recipe)
    with project.workspace.editing() as current:
        current.make_default(model_id, recipe)
    # The ranking is stored now, so that the app need not wait for it.
    best_candidates(project)
    return summary_of(models, model_id)


def warn_if_never_audited(project: Project, name: str) -> None:
    """Warn if a model that was passed to `despur.open` is none of the workspace's, and so gives none of the results."""
    if name not in (recipe.spec.name for recipe in project.models.recipes().values()):
        warn(
            f"The workspace has no model {name}, so the one given is not used. To audit it, ", Command("train", "model")
        )
