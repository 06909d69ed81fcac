"""Works out the bootstrapped figures of each model of a trial from its stored predictions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from despur.core.arrays import RowMask
from despur.core.corpus.labels import Categories
from despur.core.proof.metrics.bootstrap import Draws, Resampler, mean_value
from despur.core.proof.metrics.figures import Figures, ScoredAnswers, macro_f1_draws
from despur.core.proof.metrics.records import TEST_ROWS, Metric
from despur.core.proof.metrics.scored_sets import (
    LEAST_GROUP,
    MOST_SLICES,
    RowSlice,
    ScoredSet,
    column_parts,
    term_parts,
)
from despur.core.proof.shortcuts.reactions import Reactions
from despur.core.proof.shortcuts.reliance import Reliances, at_least_zero
from despur.core.terms.filter import filter_of

from .plan import TrialData
from .predictions import FIRST_FILE, TEST, Predictions
from .results import TermGroup
from .sets import stressed_set

_NOT_COMPARED = Metric(None, None, [])


class GroupAccuracy(NamedTuple):
    """A group of rows, and one model's accuracy on it."""

    group: TermGroup
    """Its own `accuracy` is _NOT_COMPARED, which is replaced once all the seeds are measured."""
    accuracy: Draws


@dataclass(frozen=True)
class ReportedSet:
    """A set of rows that every arm is reported on: the test rows, or a further file."""

    scored_set: ScoredSet
    array: int
    """Its place in `Predictions.probabilities`."""
    has_term: RowMask
    slices: list[RowSlice]

    @property
    def name(self) -> str:
        """The name of the file, or TEST_ROWS."""
        return self.scored_set.name


@dataclass(frozen=True)
class RunFigures:
    """The figures of one model."""

    overall: dict[str, Figures]
    """By the name of a set, the figures on all of its rows."""
    slices: dict[str, list[Figures]]
    """By the name of a set, the figures on each of its slices."""
    terms: dict[str, Figures]
    """By term, the figures on the test rows that hold it."""
    groups: list[GroupAccuracy]
    """The test rows, grouped by their label and by whether they hold a term."""
    labels: dict[str, Figures]
    """Where a row can have several labels, the figures of each on the test rows."""


class RunMeasurer:
    """Measures the runs of any arm on the same sets, slices and groups, each beside the baseline's run of its seed.

    `positive` is the number of the goal's label. `columns` are those of the corpus that the test rows are sliced by.
    """

    def __init__(
        self,
        data: TrialData,
        baseline: Sequence[Predictions],
        reliance: Reliances,
        positive: int,
        columns: Mapping[str, Categories],
    ) -> None:
        self._data = data
        self._baseline = baseline
        self._reliance = reliance
        self._positive = positive
        self.worst_terms = [data.probes[probe_number].term for probe_number in reliance.order[:MOST_SLICES]]

        test_set = self._test_set(columns)
        self.sets = [test_set, *(self._file_set(number) for number in range(len(data.files)))]
        corpus = data.corpus
        reported_terms = list(dict.fromkeys([*self.worst_terms, *data.terms]))[:MOST_SLICES]
        self._term_slices = term_parts(corpus.rows.take(corpus.test), reported_terms, test_set.scored_set.rows)
        self._stressed_resampler = Resampler(corpus.groups[baseline[0].stressed_rows])

    def measure(self, runs: Sequence[Predictions]) -> list[RunFigures]:
        """Return the figures of each run of one arm."""
        test_reactions = [run.test for run in runs]
        validation_reactions = [run.validation for run in runs]
        worst_on_test = self._worst_term_figures(test_reactions)
        worst_on_validation = self._worst_term_figures(validation_reactions)
        reliance_on_test = self._reliance.by_term(test_reactions)
        reliance_on_validation = self._reliance.by_term(validation_reactions)

        figures_by_seed = []
        for seed, (run, baseline_run) in enumerate(zip(runs, self._baseline, strict=False)):
            figures = self._figures_on_rows(run, baseline_run)
            test_figures = figures.overall[TEST_ROWS]
            test_figures |= worst_on_test[seed]
            test_figures |= {name: Draws.exactly(value) for name, value in run.facts.metrics.items()}
            test_figures["validation_reliance"] = worst_on_validation[seed]["reliance"]
            test_figures["validation_macro_f1"] = self._stressed_macro_f1(run)
            for number, probe in enumerate(self._data.probes):
                if probe.term in figures.terms:
                    term_figures = figures.terms[probe.term]
                    term_figures["reliance"] = at_least_zero(reliance_on_test[number].seeds[seed])
                    term_figures["validation_reliance"] = at_least_zero(reliance_on_validation[number].seeds[seed])
            figures_by_seed.append(figures)
        return figures_by_seed

    def _test_set(self, columns: Mapping[str, Categories]) -> ReportedSet:
        """Return the corpus's test rows, sliced by the columns."""
        corpus = self._data.corpus
        test = corpus.test
        every_row = np.arange(len(test))
        scored_set = ScoredSet.of(TEST_ROWS, corpus.task.take(test), self._positive, corpus.groups[test], every_row)
        test_columns = {name: replace(column, codes=column.codes[test]) for name, column in columns.items()}
        has_term = filter_of(corpus.rows, self._data.terms).holds(corpus.rows)[test]
        return ReportedSet(scored_set, TEST, has_term, column_parts(test_columns, every_row))

    def _file_set(self, number: int) -> ReportedSet:
        """Return the rows of a further file that report, sliced by its columns and by the worst terms."""
        file = self._data.files[number]
        assert file.task is not None
        _, rows = file.halves()
        scored_set = ScoredSet.of(file.name, file.task, self._positive, file.groups, rows)
        term_slices = [
            term_slice for term_slice in term_parts(file.rows, self.worst_terms, rows) if len(term_slice.rows)
        ]
        has_term = filter_of(file.rows, self._data.terms).holds(file.rows)
        return ReportedSet(scored_set, FIRST_FILE + number, has_term, column_parts(file.columns, rows) + term_slices)

    def _worst_term_figures(self, reactions_by_seed: Sequence[Reactions]) -> list[Figures]:
        """Return, for each seed, the reliance on the arm's worst term, and the two rates that it is made of."""
        by_term = self._reliance.by_term(reactions_by_seed)

        def severity(probe_number: int) -> float:
            # A term that could not be measured comes last. Among equals, the baseline's order decides.
            reliance = mean_value(by_term[probe_number].seeds)
            return -1 if reliance is None else max(reliance, 0)

        worst = max(self._reliance.order, key=severity)
        direction = by_term[worst].direction
        figures_by_seed = []
        for reactions, draws in zip(reactions_by_seed, by_term[worst].seeds, strict=True):
            reliance = self._reliance.of(reactions)
            figures = {
                "reliance": at_least_zero(draws),
                "insertion_flips": reliance.flips(worst, direction),
                "neutral_flips": reliance.neutral_flips(worst, direction),
            }
            figures_by_seed.append(figures)
        return figures_by_seed

    def _figures_on_rows(self, run: Predictions, baseline_run: Predictions) -> RunFigures:
        """Return the figures that come from a model's answers to whole sets."""
        answers_by_set = [
            reported.scored_set.scored(run.probabilities[reported.array], baseline_run.probabilities[reported.array])
            for reported in self.sets
        ]
        groups_by_set = [
            list(_real_groups(answers, reported)) for answers, reported in zip(answers_by_set, self.sets, strict=True)
        ]
        test_answers, test_groups = answers_by_set[0], groups_by_set[0]
        test_groups.extend(self._contradicting_groups(run, test_answers))

        overall, slices = {}, {}
        for reported, answers, groups in zip(self.sets, answers_by_set, groups_by_set, strict=True):
            overall[reported.name] = answers.figures() | _group_figures(answers, reported, groups)
            slices[reported.name] = [answers.slice_figures(row_slice.rows) for row_slice in reported.slices]

        terms = {}
        for term_slice in self._term_slices:
            rows = term_slice.rows
            size = {"rows": Draws.exactly(len(rows))}
            terms[term_slice.name] = size | test_answers.slice_figures(rows) | test_answers.bias_figures(rows)

        labels = {}
        if len(test_answers.task.views()) > 1:
            labels = {name: test_answers.label_figures(label) for label, name in enumerate(self._data.corpus.classes)}
        return RunFigures(overall, slices, terms, test_groups, labels)

    def _contradicting_groups(self, run: Predictions, test_answers: ScoredAnswers) -> Iterator[GroupAccuracy]:
        """Yield, label by label, the test rows in which the baseline's worst term points away from the right answer.

        A pure marker has hardly any such rows, so they are then built by inserting it.
        """
        worst = self._reliance.order[0]
        probed = self._reliance.probed[worst]
        term_slice = self._term_slices[0]
        for label, name in enumerate(self._data.corpus.classes):
            is_contradicted = name == probed.label if probed.away else name != probed.label
            if not is_contradicted:
                continue
            rows = term_slice.rows[test_answers.task.has(label, term_slice.rows)]
            if len(rows) < LEAST_GROUP and self._data.probes[worst].examples:
                size, accuracy = self._reliance.of(run.test).inserted_accuracy(worst, label)
                if size:
                    group = TermGroup(name, True, size, _NOT_COMPARED, term=term_slice.name, inserted=True)
                    yield GroupAccuracy(group, accuracy)
            # With one term only, these rows are a group already.
            elif len(rows) and len(self._data.probes) > 1:
                group = TermGroup(name, True, len(rows), _NOT_COMPARED, term=term_slice.name)
                yield GroupAccuracy(group, test_answers.accuracy(rows))

    def _stressed_macro_f1(self, run: Predictions) -> Draws:
        stressed = stressed_set(self._data.corpus, run.stressed_rows)
        every_row = np.arange(len(stressed.task))
        predictions = run.stressed_predictions
        return macro_f1_draws(self._stressed_resampler, every_row, stressed.task, predictions, stressed.importance)


def _real_groups(answers: ScoredAnswers, reported: ReportedSet) -> Iterator[GroupAccuracy]:
    """Yield the rows of each label without a term, and those with one. Empty groups are left out."""
    has_term = reported.has_term[answers.rows]
    for label, name in enumerate(answers.task.names):
        has_label = answers.task.has(label, answers.rows)
        for with_term in (False, True):
            rows = answers.rows[has_label & (has_term == with_term)]
            if len(rows):
                yield GroupAccuracy(TermGroup(name, with_term, len(rows), _NOT_COMPARED), answers.accuracy(rows))


def _group_figures(answers: ScoredAnswers, reported: ReportedSet, groups: Sequence[GroupAccuracy]) -> Figures:
    """Return the accuracy on the rows with a term, on those without, and on the worst group that is large enough."""
    has_term = reported.has_term[answers.rows]
    accuracies = [accuracy for group, accuracy in groups if group.rows >= LEAST_GROUP]
    worst = min(accuracies, key=lambda accuracy: accuracy.values[0], default=Draws.exactly(None))
    # Each resample has a worst group of its own.
    least_by_resample = np.fmin.reduce([accuracy.values for accuracy in [worst, *accuracies]])
    return {
        "accuracy_with_terms": answers.accuracy(answers.rows[has_term]),
        "accuracy_without_terms": answers.accuracy(answers.rows[~has_term]),
        "worst_group": replace(worst, values=least_by_resample),
    }
