"""Small inputs for the remedies."""

import numpy as np

from despur.core.corpus.rows import Rows
from despur.core.corpus.task import SingleLabel
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.repair.remedies.repair import RemedyInput, remedy_named


def case_of(texts, labels, terms=("x",), **options):
    task = SingleLabel.of(np.array(labels, np.int32), "abc"[: max(labels) + 1])
    return RemedyInput(Rows.of(Texts.of(texts), Tokenizer()), task, terms, 0, options)


def repaired(name, case):
    return remedy_named(name).repair(case)
