"""Predictions that are already in a file. They are looked up by text, so no other text can be asked about."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from despur.core.corpus.label_pairs import renamed_labels
from despur.core.corpus.labels import label_number
from despur.core.display import listed
from despur.core.errors import InputError, Option
from despur.core.files.cells import is_number, label_key
from despur.core.models.model import Model, State
from despur.core.models.spec import Meter, ModelResources, ModelSpec, TrainingData
from despur.core.progress import Progress

from .answers import AnswerStore, Question
from .calls import Calls
from .model import ServedModel, served_facts


class Column(ServedModel):
    reads_new_text = False

    def __init__(self, spec: ModelSpec, facts: dict[str, Any]) -> None:
        def ask(questions: Sequence[Question]) -> list[Any]:
            raise InputError(
                f"This needs predictions for other text, and the column '{spec.location}' has only those of its rows. "
                "Give a file that has the column, or the model itself with ",
                Option("model"),
                ".",
            )

        super().__init__(facts, Calls(spec.name, ask, AnswerStore(None), Meter(), 1 << 62))
        self.budget, self.tokens_a_second, self._spec = None, Model.tokens_a_second, spec

    def take(self, questions: Sequence[Question], cells: Sequence[str], positive: int) -> None:
        """The cells are all labels, or else scores of the `positive` one of two: probabilities or logits."""
        distinct = [cell for cell in dict.fromkeys(map(str.strip, cells)) if cell]
        names, keys = renamed_labels(distinct, self.classes, self._spec.label_map), set(map(label_key, self.classes))
        if keys >= set(map(label_key, names)):
            chances = np.eye(len(self.classes))[[label_number(self.classes, name) for name in names]]
        elif all(map(is_number, distinct)) and len(self.classes) == 2:
            scores = np.array([float(cell.replace(",", ".")) for cell in distinct])
            if scores.min() >= 0 and scores.max() > 1:
                raise InputError(
                    f"The scores in '{self._spec.location}' reach {scores.max():g}. Give probabilities from 0 to 1, "
                    "or logits."
                )
            scores = scores if scores.min() >= 0 else 0.5 + 0.5 * np.tanh(scores / 2)
            chances = np.column_stack([1 - scores, scores])[:, :: 2 * positive - 1]
        else:
            odd = next(name for name in names if label_key(name) not in keys)
            cause = (
                f"The column '{self._spec.location}' has '{odd}', which is none of the labels ({listed(self.classes)})."
            )
            raise InputError(f"{cause} Pair them with ", Option("label_map"), ".")
        answers = dict(zip(distinct, chances.tolist(), strict=True))
        self._calls.answers.keep(questions, [answers.get(cell.strip(), "(an empty cell)") for cell in cells])


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Column:
    if data.task.loss != "one":
        raise InputError(Option("predicted"), " needs one label a row. Choose one label with ", Option("positive"), ".")
    return Column(spec, served_facts(spec, data))


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Column:
    return Column(spec, state.facts)
