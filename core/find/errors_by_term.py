"""The terms in whose rows a user's model errs more than it does on other rows of the same label."""

from dataclasses import replace

import numpy as np

from despur.core.arrays import RowMask
from despur.core.corpus.labels import Categories, usual_positive
from despur.core.corpus.split import Role
from despur.core.corpus.task import SingleLabel
from despur.core.display import percent
from despur.core.terms.filter import filter_of
from despur.core.terms.parser import bind
from despur.core.terms.spelling import Speller
from despur.core.terms.term import Context

from .candidates import Candidate, Query
from .detector_input import DetectorInput
from .ranking import ranked
from .term_statistics import term_statistics

_LEAST_ERRORS, _MOST = 5, 15


def error_candidates(given: DetectorInput) -> list[Candidate]:
    """False alarms and misses are searched apart, since one term may cause both. A model that despur trained has
    learned the rows that would be searched.
    """
    corpus = given.corpus
    if given.model is None or given.analysis is None or not given.model().pretrained or corpus.task.width > 1:
        return []
    label, analysis = usual_positive(corpus.classes, corpus.label_sizes), given.analysis(None)
    has, says, name = corpus.task.has(label), corpus.task.says(analysis.predictions, label), corpus.classes[label]
    is_wrong = has != says if corpus.task.loss == "each" else ~corpus.task.is_right(analysis.predictions)
    is_binary = len(corpus.classes) == 2 or corpus.task.loss == "each"
    kinds = {"false alarms" if is_binary else "errors": ~has, f"'{name}' is missed": has}
    found = [_of_one_kind(given, rows & analysis.answered, is_wrong, kind) for kind, rows in kinds.items()]
    return sorted((candidate for kind in found for candidate in kind), key=lambda candidate: -candidate.score)


def _of_one_kind(given: DetectorInput, among: RowMask, is_wrong: RowMask, kind: str) -> list[Candidate]:
    assert given.analysis is not None
    corpus, among = given.corpus, among & (given.corpus.roles != Role.TEST)
    if min(is_wrong[among].sum(), (~is_wrong[among]).sum()) < _LEAST_ERRORS:
        return []
    roles, task = (
        np.where(among, corpus.roles, Role.TEST),
        SingleLabel.of(is_wrong.astype(np.int32), ("right", "wrong")),
    )
    sources = Categories(corpus.task.strata, corpus.label_names)
    statistics = term_statistics(
        replace(corpus, task=task, roles=roles, sources=sources, others={}), given.progress, True
    )
    best = ranked(
        statistics, np.where(statistics.labels == 1, statistics.z, -np.inf), Query("", depth=10 * _MOST)
    ).candidates
    found, speller, context = [], Speller.of(corpus.tokens.vocabulary), Context(lambda: corpus.rows.take(corpus.train))
    for it in [it for it in best if it.significant and it.label == "wrong"][:_MOST]:
        [holders] = filter_of(corpus.rows, [bind(speller, it.term, context)]).rows_of_each(corpus.rows)
        said = given.analysis(None).likeliest[holders[(among & is_wrong)[holders]]]
        why = f"{kind} in {percent(it.label_share, 0)} of its rows, against {percent(is_wrong[among].mean(), 0)}"
        listed = Candidate.of(corpus, it.term, holders, int(np.bincount(said, minlength=1).argmax()))
        found.append(replace(listed, score=it.score, significant=True, also=it.also, why=why))
    return found
