"""Predictions that are already in a file. They are looked up by text, so no other text can be asked about."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from despur.core.arrays import Array
from despur.core.corpus.label_pairs import renamed_labels
from despur.core.corpus.labels import label_number
from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.cells import is_number, label_key
from despur.core.models.model import Model, State
from despur.core.models.spec import Meter, ModelResources, ModelSpec, TrainingData
from despur.core.progress import Progress

from .answers import AnswerStore, Question
from .calls import MeteredClient
from .model import ServedModel, served_facts

# Nothing is ever sent for a column. This keeps the budget's error from coming before the column's own.
_NO_BUDGET = 1 << 62


class Column(ServedModel):
    """A column of predictions, as a served model whose answers are all stored and that cannot be asked for more."""

    reads_new_text = False

    def __init__(self, spec: ModelSpec, facts: dict[str, Any]) -> None:
        def refuse(questions: Sequence[Question]) -> list[Any]:
            """Raise, since a question without a stored answer is about some other text."""
            raise InputError(
                f"This needs predictions for other text, and the column '{spec.location}' has only those of its rows. "
                "Give a file that has the column, or the model itself with ",
                Option("model"),
                ".",
            )

        super().__init__(facts, MeteredClient(spec.name, refuse, AnswerStore(None), Meter(), _NO_BUDGET))
        self.budget = None
        self.tokens_a_second = Model.tokens_a_second
        self._spec = spec

    def take(self, questions: Sequence[Question], cells: Sequence[str], positive: int) -> None:
        """Store a file's cells as the answers for its rows.

        The cells are all labels, or else scores of the `positive` one of two labels: probabilities or logits.
        """
        distinct_cells = [cell for cell in dict.fromkeys(map(str.strip, cells)) if cell]
        probabilities = self._probabilities_of_cells(distinct_cells, positive)
        answer_by_cell = dict(zip(distinct_cells, probabilities.tolist(), strict=True))
        answers = [answer_by_cell.get(cell.strip(), "(an empty cell)") for cell in cells]
        self._caller.answers.keep(questions, answers)

    def _probabilities_of_cells(self, cells: list[str], positive: int) -> Array:
        """Read cells that are not empty as probabilities, cells × labels."""
        names = renamed_labels(cells, self.classes, self._spec.label_map)
        label_keys = set(map(label_key, self.classes))
        unknown_names = [name for name in names if label_key(name) not in label_keys]
        if not unknown_names:
            labels = [label_number(self.classes, name) for name in names]
            return np.eye(len(self.classes))[labels]
        if all(map(is_number, cells)) and len(self.classes) == 2:
            scores = self._scores_as_probabilities(cells)
            return np.column_stack([1 - scores, scores] if positive == 1 else [scores, 1 - scores])
        raise InputError(
            f"The column '{self._spec.location}' has '{unknown_names[0]}', "
            f"which is none of the labels ({listed(self.classes)}). Pair them with ",
            Option("label_map"),
            ".",
        )

    def _scores_as_probabilities(self, cells: list[str]) -> Array:
        """Read numbers as probabilities. They are taken for logits if any is negative."""
        scores = np.array([float(cell.replace(",", ".")) for cell in cells])
        if scores.min() >= 0:
            if scores.max() > 1:
                raise InputError(
                    f"The scores in '{self._spec.location}' reach {scores.max():g}. Give probabilities from 0 to 1, "
                    "or logits."
                )
            return scores
        # The sigmoid, in a form that cannot overflow.
        return 0.5 + 0.5 * np.tanh(scores / 2)


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Column:
    """Return a column that has no answers yet. `Column.take` gives it those of a file."""
    if data.task.loss != "one":
        raise InputError(Option("predicted"), " needs one label a row. Choose one label with ", Option("positive"), ".")
    return Column(spec, served_facts(spec, data))


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Column:
    """Rebuild a column from its facts, without its answers."""
    return Column(spec, state.facts)
