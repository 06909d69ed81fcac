"""A model that `despur save` wrote, away from its workspace."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from despur.core.commands.save import rows_for
from despur.core.workspace.models.folders import Saved, read_model


class SavedModel:
    """A saved classifier with scikit-learn's methods of prediction. `despur.load` gives one.

    It edits each text as its remedy asks, and then predicts. For pairs of texts, give tuples or a data frame.
    """

    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self.classes_ = list(saved.model.classes)

    def predict(self, texts: Iterable[Any]) -> list[str]:
        """Return the label of each text. Where a text has several, they are joined by commas."""
        model = self._saved.model
        predictions = model.predict(rows_for(self._saved, texts))
        return [model.head.named(prediction) for prediction in predictions.tolist()]

    def predict_proba(self, texts: Iterable[Any]) -> NDArray[np.float64]:
        """Return the probabilities as an array of texts × labels, in the order of `classes_`."""
        return self._saved.model.probabilities(rows_for(self._saved, texts))


def load(folder: str | os.PathLike[str], *, device: str = "auto", allow_pickle: bool = False) -> SavedModel:
    """Open a folder that `despur save` or `despur fix` wrote.

    Only a Python model, such as a scikit-learn pipeline, needs `allow_pickle`. A pickle can run any code, so allow it
    only for a folder that you trust.
    """
    return SavedModel(read_model(Path(folder), device, allow_pickle))
