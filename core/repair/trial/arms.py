"""From the stored predictions of a trial to its arms. Nothing here runs a model."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from despur.core.arrays import RowMask
from despur.core.corpus.labels import Categories
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.metrics.bootstrap import Draws, Resampler, deviations_for, mean_value
from despur.core.proof.metrics.comparison import Comparison
from despur.core.proof.metrics.figures import Figures, ScoredAnswers, macro_f1_draws
from despur.core.proof.metrics.records import TEST_ROWS, Metric, Metrics
from despur.core.proof.metrics.scored_sets import (
    LEAST_GROUP,
    MOST_SLICES,
    RowSlice,
    ScoredSet,
    column_parts,
    term_parts,
)
from despur.core.proof.shortcuts.reactions import Reactions
from despur.core.proof.shortcuts.reliance import Measured, Reliances, at_least_zero
from despur.core.terms.filter import filter_of

from .plan import TrialData
from .predictions import Predictions
from .recipes import Treatment
from .results import Arm, Slice, TermGroup
from .risers import common_outliers, risers
from .sets import stressed_set

_FIXED_BY_DELETION = ("reliance", "insertion_flips", "validation_reliance")


@dataclass(frozen=True)
class _Reported:
    """A set of rows that every arm is reported on."""

    scored: ScoredSet
    number: int
    """Its place in a model's stored probabilities."""
    has_term: RowMask
    parts: list[RowSlice]


@dataclass(frozen=True)
class _Run:
    """The figures of one model."""

    overall: dict[str, Figures]
    slices: dict[str, list[Figures]]
    terms: dict[str, Figures]
    groups: list[tuple[TermGroup, Draws]]
    labels: dict[str, Figures]


class Arms:
    def __init__(
        self,
        data: TrialData,
        predictions: Mapping[Treatment, Sequence[Predictions]],
        positive: int,
        columns: Mapping[str, Categories],
    ) -> None:
        """`columns` are those of the corpus that the test rows are sliced by."""
        self._data, self._predictions, self._positive = data, predictions, positive
        self._baseline, self._relied = predictions[Treatment()], dict[Treatment, list[str]]()
        validations, by_chance = (
            [getattr(run, name) for run in self._baseline] for name in ("validation", "by_chance")
        )
        self.reliance = Reliances(data.corpus, data.probes, validations, lambda: by_chance)
        self.comparison = Comparison(deviations_for(len(predictions) - 1))
        self._terms = [data.probes[at].term for at in self.reliance.order[:MOST_SLICES]]
        self._sets = [self._test_rows(columns), *map(self._file, range(len(data.files)))]
        test = self._sets[0].scored
        listed = list(dict.fromkeys([*self._terms, *data.terms]))[:MOST_SLICES]
        self._term_rows = term_parts(data.corpus.rows.take(data.corpus.test), listed, test.rows)
        self._stressed = Resampler(data.corpus.groups[self._baseline[0].stressed_rows])
        self._runs = {treatment: self._measure(runs) for treatment, runs in predictions.items()}

    def term_tests(self, treatment: Treatment) -> list[Check]:
        """Of the model, the worst term first, and then of its training rows."""
        runs = self._predictions[treatment]
        found = self.reliance.checks([run.validation for run in runs], runs[0].facts.erased)
        return [*(found[at] for at in self.reliance.order), *runs[0].facts.data_tests]

    def arm(self, treatment: Treatment, models: Sequence[str], tied: Collection[str]) -> Arm:
        compare, facts = self.comparison.metrics, [run.facts for run in self._predictions[treatment]]
        own, base, control = self._runs[treatment], self._runs[Treatment()], self._control(treatment)
        fixed = self._fixed(treatment)
        overall = {
            name: compare(
                [run.overall[name] for run in own],
                [run.overall[name] for run in base],
                [run.overall[name] for run in control],
                fixed * (name == TEST_ROWS),
            )
            for name in own[0].overall
        }
        weaknesses = (entry.scored.weakness([run.overall[entry.scored.name] for run in own]) for entry in self._sets)
        return Arm(
            treatment.name,
            treatment.role,
            list(models),
            overall.pop(TEST_ROWS),
            {label: float(np.mean([fact.balance[label] for fact in facts])) for label in facts[0].balance},
            list(self._groups(own, base)),
            self._term_metrics(treatment),
            overall,
            common_outliers([fact.outliers for fact in facts]),
            risers([fact.pooled for fact in facts], [run.facts.pooled for run in self._baseline], tied),
            {entry.scored.name: self._slices(entry, own, base) for entry in self._sets if entry.parts},
            {},
            self._relied_on(treatment),
            [weakness for weakness in weaknesses if weakness],
            bool(facts[0].edits),
            {
                name: compare([run.labels[name] for run in own], [run.labels[name] for run in base])
                for name in own[0].labels
            },
        )

    def _test_rows(self, columns: Mapping[str, Categories]) -> _Reported:
        corpus = self._data.corpus
        test, rows = corpus.test, np.arange(len(corpus.test))
        scored = ScoredSet.of(TEST_ROWS, corpus.task.take(test), self._positive, corpus.groups[test], rows)
        parts = column_parts({name: replace(own, codes=own.codes[test]) for name, own in columns.items()}, rows)
        return _Reported(scored, 1, filter_of(corpus.rows, self._data.terms).holds(corpus.rows)[test], parts)

    def _file(self, number: int) -> _Reported:
        file = self._data.files[number]
        assert file.task is not None
        rows = file.halves()[1]
        scored = ScoredSet.of(file.name, file.task, self._positive, file.groups, rows)
        terms = [part for part in term_parts(file.rows, self._terms, rows) if len(part.rows)]
        has_term = filter_of(file.rows, self._data.terms).holds(file.rows)
        return _Reported(scored, 2 + number, has_term, column_parts(file.columns, rows) + terms)

    def _measure(self, runs: Sequence[Predictions]) -> list[_Run]:
        measured, tests, validations = [], [run.test for run in runs], [run.validation for run in runs]
        on_test, on_validation = self.reliance.by_term(tests), self.reliance.by_term(validations)
        worst = zip(self._worst(tests, on_test), self._worst(validations, on_validation), strict=True)
        for seed, (run, base, (tested, validated)) in enumerate(zip(runs, self._baseline, worst, strict=False)):
            found, stressed = self._on_rows(run, base), self._stressed_macro_f1(run)
            found.overall[TEST_ROWS] |= {
                **tested,
                **{name: Draws.exactly(value) for name, value in run.facts.metrics.items()},
                "validation_reliance": validated["reliance"],
                "validation_macro_f1": stressed,
            }
            for probe, test, validation in zip(self._data.probes, on_test, on_validation, strict=True):
                if probe.term in found.terms:
                    found.terms[probe.term]["reliance"] = at_least_zero(test.seeds[seed])
                    found.terms[probe.term]["validation_reliance"] = at_least_zero(validation.seeds[seed])
            measured.append(found)
        return measured

    def _worst(self, reactions: Sequence[Reactions], by_term: Sequence[Measured]) -> list[Figures]:
        """For each seed, the reliance on the arm's worst term, and its two parts."""
        at = max(
            self.reliance.order,
            key=lambda at: -1 if mean_value(by_term[at].seeds) is None else max(by_term[at].value, 0),
        )
        return [
            {
                "reliance": at_least_zero(draws),
                "insertion_flips": seed.flips(at, by_term[at].direction),
                "neutral_flips": seed.neutral_flips(at, by_term[at].direction),
            }
            for seed, draws in zip(map(self.reliance.of, reactions), by_term[at].seeds, strict=True)
        ]

    def _on_rows(self, run: Predictions, base: Predictions) -> _Run:
        scored = [entry.scored.scored(run.chances[entry.number], base.chances[entry.number]) for entry in self._sets]
        groups = [list(_real_groups(own, entry)) for own, entry in zip(scored, self._sets, strict=True)]
        groups[0] += self._contradicting_groups(run, scored[0])
        overall, slices = {}, {}
        for own, entry, its_groups in zip(scored, self._sets, groups, strict=True):
            overall[entry.scored.name] = own.figures() | _by_term_figures(own, entry, its_groups)
            slices[entry.scored.name] = [own.slice_figures(part.rows) for part in entry.parts]
        terms = {
            part.name: {"rows": Draws.exactly(len(part.rows))}
            | scored[0].slice_figures(part.rows)
            | scored[0].bias_figures(part.rows)
            for part in self._term_rows
        }
        names = self._data.corpus.classes if len(scored[0].task.views()) > 1 else ()
        return _Run(
            overall,
            slices,
            terms,
            groups[0],
            {name: scored[0].label_figures(at) for at, name in enumerate(names)},
        )

    def _contradicting_groups(self, run: Predictions, test: ScoredAnswers) -> Iterator[tuple[TermGroup, Draws]]:
        """The worst term in rows of the other labels. A pure marker has no such rows, so they are built."""
        worst, names = self.reliance.order[0], self._data.corpus.classes
        holders, probed = self._term_rows[0], self.reliance.probed[worst]
        for label in (label for label, name in enumerate(names) if (name == probed.label) == probed.away):
            rows = holders.rows[test.task.has(label, holders.rows)]
            if len(rows) < LEAST_GROUP and self._data.probes[worst].examples:
                size, score = self.reliance.of(run.test).inserted_accuracy(worst, label)
                yield from [(_group(names[label], True, size, holders.name, inserted=True), score)] if size else []
            elif len(rows) and len(self._data.probes) > 1:
                yield _group(names[label], True, len(rows), holders.name), test.accuracy(rows)

    def _stressed_macro_f1(self, run: Predictions) -> Draws:
        corpus = self._data.corpus
        rows = stressed_set(corpus, run.stressed_rows)
        return macro_f1_draws(self._stressed, np.arange(len(rows.task)), rows.task, run.stressed, rows.importance)

    def _control(self, treatment: Treatment) -> list[_Run]:
        found = [runs for own, runs in self._runs.items() if own.control and replace(own, control=None) == treatment]
        return found[0] if found else []

    def _relied_on(self, treatment: Treatment) -> list[str]:
        if treatment not in self._relied:
            tests = self.term_tests(treatment)
            self._relied[treatment] = [
                test.term for test in tests if test.test == CheckKind.MODEL and test.made and not test.passed
            ]
        return self._relied[treatment]

    def _erased(self, treatment: Treatment) -> set[str]:
        """The terms whose probes the arm takes out again, unless what is left of them still turns rows."""
        erased = zip(self._data.probes, self._predictions[treatment][0].facts.erased, strict=True)
        return {probe.term for probe, is_erased in erased if is_erased} - set(self._relied_on(treatment))

    def _fixed(self, treatment: Treatment) -> list[str]:
        is_erased = self._terms[0] in self._erased(treatment) and not self._relied_on(treatment)
        deletes = "delete" in self._predictions[treatment][0].facts.edits
        return [*_FIXED_BY_DELETION * is_erased, *("removal_flips", "relevance_share") * deletes]

    def _term_metrics(self, treatment: Treatment) -> dict[str, Metrics]:
        own, base, erased = self._runs[treatment], self._runs[Treatment()], self._erased(treatment)
        return {
            term: self.comparison.metrics(
                [run.terms[term] for run in own],
                [run.terms[term] for run in base],
                (),
                _FIXED_BY_DELETION * (term in erased),
            )
            for term in own[0].terms
        }

    def _groups(self, own: Sequence[_Run], base: Sequence[_Run]) -> Iterator[TermGroup]:
        for at, (group, _) in enumerate(own[0].groups):
            sides = [run.groups[at][1] for run in own], [run.groups[at][1] for run in base]
            yield replace(group, accuracy=self.comparison.metric(*sides))

    def _slices(self, entry: _Reported, own: Sequence[_Run], base: Sequence[_Run]) -> list[Slice]:
        name, compare = entry.scored.name, self.comparison.metrics
        return [
            Slice(
                part.name,
                part.by,
                len(part.rows),
                compare([run.slices[name][at] for run in own], [run.slices[name][at] for run in base]),
            )
            for at, part in enumerate(entry.parts)
        ]


def _real_groups(scored: ScoredAnswers, entry: _Reported) -> Iterator[tuple[TermGroup, Draws]]:
    for (label, name), has_term in product(enumerate(scored.task.names), (False, True)):
        rows = scored.rows[scored.task.has(label, scored.rows) & (entry.has_term[scored.rows] == has_term)]
        yield from [(_group(name, has_term, len(rows)), scored.accuracy(rows))] if len(rows) else []


def _by_term_figures(scored: ScoredAnswers, entry: _Reported, groups: Sequence[tuple[TermGroup, Draws]]) -> Figures:
    has_term = entry.has_term[scored.rows]
    counted = [score for group, score in groups if group.rows >= LEAST_GROUP]
    worst = min(counted, key=lambda score: score.values[0], default=Draws.exactly(None))
    return {
        "accuracy_with_terms": scored.accuracy(scored.rows[has_term]),
        "accuracy_without_terms": scored.accuracy(scored.rows[~has_term]),
        "worst_group": replace(worst, values=np.fmin.reduce([own.values for own in [worst, *counted]])),
    }


def _group(label: str, has_term: bool, rows: int, term: str | None = None, inserted: bool = False) -> TermGroup:
    return TermGroup(label, has_term, rows, Metric(None, None, []), term, inserted)
