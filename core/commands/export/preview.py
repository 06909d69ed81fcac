"""Shows what a remedy would do to the training rows, without writing any."""

from dataclasses import dataclass, replace

import numpy as np

from despur.core.arrays import RowNumbers, sample
from despur.core.commands.trial.request import TrialRequest
from despur.core.corpus.corpus import Corpus
from despur.core.corpus.rows import Rows
from despur.core.errors import Message
from despur.core.explain.heat_map import FIELD_BREAK
from despur.core.models.spec import TrainingData
from despur.core.repair.remedies.repair import RemedyInput, Repair
from despur.core.workspace.project import Project

from .choice import chosen_treatment


@dataclass(frozen=True)
class ChangedExample:
    """A training row before and after a repair."""

    row: int
    """Its number in the corpus, counted from 1."""
    label: str
    weight: float
    """Its weight afterwards, which is 0 if it is removed."""
    before: str
    after: str


@dataclass(frozen=True)
class Preview:
    """How many training rows a remedy adds, changes and removes, with examples."""

    added: int
    changed: int
    removed: int
    label_shares: dict[str, float]
    """Each label's share of the rows afterwards, by their weights."""
    examples: list[ChangedExample]
    warnings: list[Message]


def preview_remedy(project: Project, request: TrialRequest, count: int = 30) -> Preview:
    """Return what a remedy would do to the training rows, with up to `count` of those that it changes."""
    corpus = project.workspace.corpus
    treatment, _ = chosen_treatment(project, request)
    training = treatment.input_of(TrainingData.of(corpus, project.workspace.settings.seed))
    repair = treatment.repair(training)
    changed = np.flatnonzero(repair.changed_rows(training))
    return Preview(
        added=len(repair.added.origins),
        changed=len(changed),
        removed=int((repair.weights == 0).sum()),
        label_shares=corpus.shares_of(training.task.sizes(weights=repair.weights)),
        examples=_examples(corpus, training, repair, sample(changed, count)),
        warnings=list(repair.warnings),
    )


def _examples(corpus: Corpus, training: RemedyInput, repair: Repair, rows: RowNumbers) -> list[ChangedExample]:
    """Show some training rows before and after a repair. Of a row that it copies, the copy is shown."""
    before = _joined_texts(training.rows.take(rows))
    after = _joined_texts(repair.apply(training.rows).take(rows))
    labels = training.task.spelled(rows)
    field_count = len(corpus.texts.fields)
    copy_of = {origin: index for index, origin in enumerate(repair.added.origins)}
    examples = []
    for row, label, old_text, new_text in zip(rows.tolist(), labels, before, after, strict=True):
        example = ChangedExample(int(corpus.train[row]) + 1, label, float(repair.weights[row]), old_text, new_text)
        if row in copy_of:
            start = copy_of[row] * field_count
            copied_text = FIELD_BREAK.join(repair.added.cells[start : start + field_count])
            example = replace(example, weight=1, after=copied_text)
        examples.append(example)
    return examples


def _joined_texts(rows: Rows) -> list[str]:
    """Return each row's fields as one text."""
    return [FIELD_BREAK.join(cells) for cells in zip(*rows.texts.columns(), strict=True)]
