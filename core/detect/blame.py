"""From rows that a model gets wrong to the terms that drive those errors, and the training rows that taught them."""

from dataclasses import dataclass

import numpy as np

from ..arrays import RowNumbers, best_first, mean_of, row_sums, sample
from ..corpus.association import FALSE_DISCOVERY_RATE
from ..corpus.corpus import Corpus
from ..corpus.rows import Rows
from ..explain.reliance import removal_flips
from ..features.filter import filter_of
from ..features.patterns import PATTERN_KINDS
from ..features.word_lists import BUILT_IN
from ..models.model import Explanation, Model
from .candidates import Candidate

_TRIED, _TEACHERS = 40, 3


@dataclass(frozen=True)
class Cause:
    candidate: Candidate
    """Its score is its share of all the relevance for the wrong labels."""
    errors: int
    """The wrong rows that hold it."""
    fixed: int
    """Those whose prediction changes without it."""
    taught_by: list[int]
    """Training rows with the term and the wrong label, from 1, those most like the wrong rows first."""


def blame(corpus: Corpus, model: Model, rows: Rows, explained: Explanation) -> list[Cause]:
    """A term counts where it speaks for the wrong label, and its training rows lean to that label too."""
    tokens, total, causes = rows.tokens, max(np.maximum(explained.relevance, 0).sum(), 1e-9), []
    owners = np.repeat(explained.targets, tokens.lengths)
    for label in np.unique(explained.targets).tolist():
        relevance = explained.relevance * (owners == label)
        sums = np.bincount(tokens.ids, relevance, len(tokens.vocabulary))
        words = [tokens.vocabulary.spellings[word] for word in best_first(sums)[:_TRIED].tolist()]
        terms = [*words, *(f"<set:{name}>" for name in BUILT_IN), *(f"<{name}>" for name in PATTERN_KINDS)]
        found = zip(
            terms,
            filter_of(rows, terms).spans_of_each(rows),
            filter_of(corpus.rows, terms).rows_of_each(corpus.rows),
            strict=True,
        )
        for term, spans, holders in found:
            share, training = float(relevance[spans.positions].sum() / total), corpus.in_training(holders)
            is_several = term in words or len(np.unique(tokens.ids[spans.starts])) > 1
            if is_several and share > 0 and (mean_of(corpus.task.has(label, training)) or 0) > corpus.priors[label]:
                wrong = rows.take(spans.rows[explained.targets[spans.rows] == label])
                fixed = int(removal_flips(model, corpus.task, wrong, [term]).sum())
                causes.append(
                    Cause(
                        _candidate(corpus, term, label, share, training),
                        len(wrong),
                        fixed,
                        _teachers(corpus, training, label, wrong),
                    )
                )
    return sorted(causes, key=lambda own: (not own.candidate.significant, -own.candidate.score))


def _candidate(corpus: Corpus, term: str, label: int, score: float, rows: RowNumbers) -> Candidate:
    distinct = corpus.one_a_group(rows)
    leans = corpus.tails(distinct)[label] < FALSE_DISCOVERY_RATE
    return Candidate(
        term,
        corpus.classes[label],
        score,
        len(rows),
        bool(leans),
        [],
        mean_of(corpus.task.has(label, rows)),
        len(distinct),
    )


def _teachers(corpus: Corpus, holders: RowNumbers, label: int, wrong: Rows) -> list[int]:
    rows = sample(corpus.one_a_group(holders[corpus.task.has(label, holders)]), 2_000)
    tokens, vocabulary = corpus.tokens.take(rows), wrong.tokens.vocabulary
    is_shared = (
        tokens.vocabulary.numbered_as({vocabulary.spellings[word]: 0 for word in np.unique(wrong.tokens.ids).tolist()})
        == 0
    )
    rarity = np.log(len(corpus.train) / np.maximum(corpus.word_counts.rows[tokens.ids], 1))
    likeness = row_sums(rarity * is_shared[tokens.ids], tokens.offsets) / np.sqrt(tokens.lengths + 5)
    return list((rows[best_first(likeness)[:_TEACHERS]] + 1).tolist())
