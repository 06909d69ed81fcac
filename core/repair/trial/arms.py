"""Compares each arm of a trial with the baseline and its control, over the seeds. Nothing here runs a model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from despur.core.corpus.labels import Categories
from despur.core.proof.checks import Check, CheckKind
from despur.core.proof.metrics.bootstrap import z_for_comparisons
from despur.core.proof.metrics.comparison import Comparison
from despur.core.proof.metrics.records import TEST_ROWS, Metrics, Weakness
from despur.core.proof.shortcuts.reliance import Reliances

from .plan import TrialData
from .predictions import Facts, Predictions
from .recipes import UNTREATED, Treatment
from .results import Arm, Slice, TermGroup
from .risers import common_outliers, risers
from .run_figures import ReportedSet, RunMeasurer

# These metrics hold by construction for a term that the model takes out before it predicts.
_METRICS_OF_INSERTION = ("reliance", "insertion_flips", "validation_reliance")
# And these do for a model that deletes the terms.
_METRICS_OF_REMOVAL = ("removal_flips", "relevance_share")


class ArmScorer:
    """Turns the stored predictions of every arm, one for each seed, into the arms' records.

    `positive` is the number of the goal's label. `columns` are those of the corpus that the test rows are sliced by.
    """

    def __init__(
        self,
        data: TrialData,
        predictions: Mapping[Treatment, Sequence[Predictions]],
        positive: int,
        columns: Mapping[str, Categories],
    ) -> None:
        self._probes = data.probes
        self._predictions = predictions
        baseline = predictions[UNTREATED]
        reactions = [run.validation for run in baseline]
        self.reliance = Reliances(data.corpus, data.probes, reactions, lambda: [run.by_chance for run in baseline])
        self.comparison = Comparison(z_for_comparisons(len(predictions) - 1))
        self._measurer = RunMeasurer(data, baseline, self.reliance, positive, columns)
        self._figures = {treatment: self._measurer.measure(runs) for treatment, runs in predictions.items()}
        self._baseline_figures = self._figures[UNTREATED]

    def term_tests(self, treatment: Treatment) -> list[Check]:
        """Return the tests of an arm's reliance on each term, the worst first, and then those of its training rows."""
        runs = self._predictions[treatment]
        facts = runs[0].facts
        checks = self.reliance.checks([run.validation for run in runs], facts.erased)
        model_tests = [checks[probe_number] for probe_number in self.reliance.order]
        return [*model_tests, *facts.data_tests]

    def arm(self, treatment: Treatment, model_ids: Sequence[str], possible_risers: Collection[str]) -> Arm:
        """Return the record of an arm, without its threshold or its figures on the user's own rows."""
        facts = [run.facts for run in self._predictions[treatment]]
        baseline_facts = [run.facts for run in self._predictions[UNTREATED]]
        relied_on = self._terms_relied_on(treatment)
        erased = self._erased_terms(facts[0]) - set(relied_on)
        metrics_by_set = self._metrics_by_set(treatment, self._metrics_by_construction(facts[0], erased, relied_on))
        test_metrics = metrics_by_set.pop(TEST_ROWS)
        sliced_sets = [reported for reported in self._measurer.sets if reported.slices]
        return Arm(
            name=treatment.name,
            role=treatment.role,
            models=list(model_ids),
            metrics=test_metrics,
            balance={label: float(np.mean([run.balance[label] for run in facts])) for label in facts[0].balance},
            groups=self._groups(treatment),
            terms=self._metrics_by_term(treatment, erased),
            eval=metrics_by_set,
            outliers=common_outliers([run.outliers for run in facts]),
            risers=risers([run.pooled for run in facts], [run.pooled for run in baseline_facts], possible_risers),
            slices={reported.name: self._slices(treatment, reported) for reported in sliced_sets},
            relies_on=relied_on,
            weaknesses=self._weaknesses(treatment),
            edits_input=bool(facts[0].edits),
            labels=self._metrics_by_label(treatment),
        )

    def _terms_relied_on(self, treatment: Treatment) -> list[str]:
        """Return the terms on which an arm's reliance is over the allowance, the worst first."""
        tests = self.term_tests(treatment)
        return [test.term for test in tests if test.test == CheckKind.MODEL and test.made and not test.passed]

    def _erased_terms(self, facts: Facts) -> set[str]:
        """Return the terms whose probes a model's own edits take out. What is left of one may still change rows."""
        return {probe.term for probe, is_erased in zip(self._probes, facts.erased, strict=True) if is_erased}

    def _metrics_by_construction(self, facts: Facts, erased: Collection[str], relied_on: Sequence[str]) -> list[str]:
        """Return the names of the metrics on the test rows that the model's own edits settle."""
        names: list[str] = []
        if self._measurer.worst_terms[0] in erased and not relied_on:
            names += _METRICS_OF_INSERTION
        if "delete" in facts.edits:
            names += _METRICS_OF_REMOVAL
        return names

    def _metrics_by_set(self, treatment: Treatment, by_construction: Sequence[str]) -> dict[str, Metrics]:
        """Return an arm's metrics on the test rows and on each file, beside the baseline's and its control's."""
        runs = self._figures[treatment]
        control = treatment.control_among(self._figures)
        control_runs = self._figures[control] if control else []
        return {
            name: self.comparison.metrics(
                [run.overall[name] for run in runs],
                [run.overall[name] for run in self._baseline_figures],
                [run.overall[name] for run in control_runs],
                by_construction if name == TEST_ROWS else (),
            )
            for name in runs[0].overall
        }

    def _metrics_by_term(self, treatment: Treatment, erased: Collection[str]) -> dict[str, Metrics]:
        """Return an arm's metrics on the test rows that hold each term."""
        runs = self._figures[treatment]
        return {
            term: self.comparison.metrics(
                [run.terms[term] for run in runs],
                [run.terms[term] for run in self._baseline_figures],
                (),
                _METRICS_OF_INSERTION if term in erased else (),
            )
            for term in runs[0].terms
        }

    def _metrics_by_label(self, treatment: Treatment) -> dict[str, Metrics]:
        """Return an arm's metrics for each label, where a row can have several."""
        runs = self._figures[treatment]
        return {
            label: self.comparison.metrics(
                [run.labels[label] for run in runs],
                [run.labels[label] for run in self._baseline_figures],
            )
            for label in runs[0].labels
        }

    def _groups(self, treatment: Treatment) -> list[TermGroup]:
        """Return the groups of test rows, each with an arm's accuracy on it."""
        runs = self._figures[treatment]
        groups = []
        for number, (group, _) in enumerate(runs[0].groups):
            accuracies = [run.groups[number].accuracy for run in runs]
            baseline_accuracies = [run.groups[number].accuracy for run in self._baseline_figures]
            groups.append(replace(group, accuracy=self.comparison.metric(accuracies, baseline_accuracies)))
        return groups

    def _slices(self, treatment: Treatment, reported: ReportedSet) -> list[Slice]:
        """Return the slices of one set, each with an arm's metrics on it."""
        slices = []
        for number, row_slice in enumerate(reported.slices):
            figures = [run.slices[reported.name][number] for run in self._figures[treatment]]
            baseline_figures = [run.slices[reported.name][number] for run in self._baseline_figures]
            metrics = self.comparison.metrics(figures, baseline_figures)
            slices.append(Slice(row_slice.name, row_slice.by, len(row_slice.rows), metrics))
        return slices

    def _weaknesses(self, treatment: Treatment) -> list[Weakness]:
        """Return the weakness that an arm shows on each set, where it shows one."""
        weaknesses = []
        for reported in self._measurer.sets:
            figures = [run.overall[reported.name] for run in self._figures[treatment]]
            if weakness := reported.scored_set.weakness(figures):
                weaknesses.append(weakness)
        return weaknesses
