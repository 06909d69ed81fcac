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
    """It edits each text as its remedy asks, and then predicts. For pairs, give tuples or a data frame."""

    def __init__(self, saved: "Saved") -> None:
        self._saved, self.classes_ = saved, list(saved.model.classes)

    def predict(self, texts: Iterable[Any]) -> list[str]:
        """Several labels are joined by commas."""
        return list(
            map(
                self._saved.model.head.named,
                self._saved.model.predict(rows_for(self._saved, texts)).tolist(),
            )
        )

    def predict_proba(self, texts: Iterable[Any]) -> NDArray[np.float64]:
        """Texts × labels, in the order of `classes_`."""
        return self._saved.model.probabilities(rows_for(self._saved, texts))


def load(folder: str | os.PathLike[str], *, device: str = "auto", allow_pickle: bool = False) -> SavedModel:
    """Opens a folder from `despur save`. Only a scikit-learn model needs `allow_pickle`."""
    return SavedModel(read_model(Path(folder), device, allow_pickle))
