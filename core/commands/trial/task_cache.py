"""Stores each model of a trial with its predictions, so that a trial which is run again trains only what is missing."""

from dataclasses import asdict

from despur.core.errors import Unusable
from despur.core.models.model import State
from despur.core.repair.trial.plan import TrialData
from despur.core.repair.trial.predictions import Predictions
from despur.core.repair.trial.recipes import Recipe
from despur.core.repair.trial.training import Trained
from despur.core.workspace.project import Project
from despur.core.workspace.storage.disk import digest
from despur.core.workspace.storage.prediction_file import load_predictions, save_predictions


class CachedTasks:
    """The models of a trial and their predictions on its rows, by recipe."""

    def __init__(self, project: Project, data: TrialData) -> None:
        self._models = project.models
        self._cache = project.workspace.cache
        probes = list(map(asdict, data.probes))
        file_rows = [(file.texts.cells(), file.task.spelled() if file.task else ()) for file in data.files]
        # The key covers all that the predictions depend on beside the model.
        self._key = digest(
            data.terms, probes, data.relevance, file_rows, data.taught.complaints, data.taught.production
        )

    def model_id(self, recipe: Recipe) -> str:
        """Return the id of the model that a recipe makes."""
        return self._models.id_of(recipe)

    def load(self, recipe: Recipe) -> Predictions | None:
        """Return the stored predictions of a recipe's model, or None if they are missing or damaged."""
        try:
            return load_predictions(self._cache.folder / self._file_name(recipe))
        except Unusable:
            return None

    def state(self, recipe: Recipe) -> State | None:
        """Return a model's weights, if it was trained before. Of the user's own code, none are stored."""
        return None if recipe.spec.entry.is_user_code else self._models.stored_state(self.model_id(recipe))

    def save(self, recipe: Recipe, trained: Trained) -> None:
        """Store a model and its predictions."""
        self._models.save(self.model_id(recipe), trained.state)
        self._cache.keep(self._file_name(recipe), trained.predictions, save_predictions)

    def _file_name(self, recipe: Recipe) -> str:
        return f"{self.model_id(recipe)}-predictions-{self._key}.safetensors"
