"""From the predictions of every arm to the record of a trial."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import RowMask
from ..corpus.corpus import Corpus
from ..corpus.labels import Categories
from ..features.filter import filter_of
from ..metrics.bootstrap import Draws, deviations_for, difference
from ..metrics.further_rows import FurtherRows
from ..metrics.scored_sets import ScoredSet, beats
from ..models.heads import head_for
from .arms import Arms
from .label_doubt import doubt_labels
from .plan import Plan, TrialData
from .predictions import Predictions, in_text
from .recipes import Recipe, Treatment
from .recommendation import Grounds, decide
from .results import Arm, FileUse, Trial, Turn, Turns
from .risers import tied_words

_EXAMPLES = 4
# On fewer validation rows, even a good model could not show that it beats chance.
_ROWS_TO_SHOW_SKILL = 60


@dataclass(frozen=True)
class Reporting:
    """What changes how predictions are scored, and no model."""

    positive: int
    columns: Mapping[str, Categories]
    """Of the corpus, to slice the test rows by."""
    judged: Collection[str] = ()


def conclude(
    data: TrialData,
    plan: Plan,
    predictions: Mapping[Recipe, Predictions],
    model_id: Callable[[Recipe], str],
    reporting: Reporting,
) -> Trial:
    corpus, recipes = data.corpus, {own: plan.recipes_of(own) for own in plan.treatments}
    runs = {treatment: [predictions[recipe] for recipe in own] for treatment, own in recipes.items()}
    scorer = Arms(data, runs, reporting.positive, reporting.columns)
    tied = tied_words(corpus, data.probes) - set(reporting.judged)
    arms = [scorer.arm(treatment, list(map(model_id, own)), tied) for treatment, own in recipes.items()]
    by_name, features = {own.name: own for own in plan.treatments}, filter_of(corpus.rows, data.terms)
    has_term = features.holds(corpus.rows)

    def is_tie(*pair: Arm) -> bool:
        one, other = ([run["validation_macro_f1"] for run in scorer.figures(by_name[arm.name])] for arm in pair)
        found = difference(one, other, deviations_for(1))
        return found is None or found.within_noise

    grounds = Grounds(
        [scorer.reliance.probed[at] for at in scorer.reliance.order],
        int((~in_text(corpus, data.probes)[corpus.validation]).sum()),
        _has_skill(corpus, runs[Treatment()]),
        doubt_labels(corpus, has_term, features.covered(corpus.rows)) if corpus.task.loss == "one" else None,
        is_tie,
    )
    decision = decide(arms, grounds, next((file.name for file in data.files if file.chooses), None))
    leading = decision.leading.name if decision.leading else None
    return Trial(
        model=plan.spec.name,
        terms=list(data.terms),
        seeds=list(plan.seeds),
        rows_with_terms={"train": int(has_term[corpus.train].sum()), "test": int(has_term[corpus.test].sum())},
        arms=arms,
        outcome=decision.outcome,
        recommended=leading if decision.outcome == "repair" else None,
        leading=leading,
        reason=decision.reason,
        positive=corpus.classes[reporting.positive],
        probes=list(grounds.probes),
        files=list(map(_file_use, data.files)),
        turns=_turns(corpus, has_term, runs[Treatment()][0], runs[by_name[leading]][0]) if leading else None,
        label_doubt=grounds.doubt,
        left_out=plan.left_out,
        warnings=plan.warnings,
        recipes={model_id(recipe): recipe for own in recipes.values() for recipe in own},
    )


def _has_skill(corpus: Corpus, baseline: Sequence[Predictions]) -> bool:
    rows = corpus.validation
    scored = ScoredSet.of("", corpus.task.take(rows), 0, corpus.groups[rows], np.arange(len(rows)))
    seeds = [scored.scored(run.chances[0]).figures() for run in baseline]
    return len(rows) < _ROWS_TO_SHOW_SKILL or beats(seeds, "auc", Draws.exactly(0.5))


def _file_use(file: FurtherRows) -> FileUse:
    choosing, reporting = map(len, file.halves())
    return FileUse(file.name, reporting, len(file) - choosing - reporting, choosing, not len(file.unseen))


def _turns(corpus: Corpus, has_term: RowMask, baseline: Predictions, remedied: Predictions) -> Turns:
    """The examples are distinct texts, and those with a filter term come first."""
    before, after = np.zeros((2, len(corpus)), np.int64)
    before[corpus.test], after[corpus.test] = (
        head_for(corpus.task).decide_by_chance(run.chances[1]) for run in (baseline, remedied)
    )
    changed = np.random.default_rng(0).permutation(np.flatnonzero(corpus.task.moved(before, after)))
    changed = changed[np.argsort(~has_term[changed], kind="stable")]
    fixed, broken = (changed[corpus.task.is_right(said[changed], changed)] for said in (after, before))
    examples = [
        Turn(
            row + 1,
            corpus.task.spelled(np.array([row]))[0],
            corpus.task.named(int(before[row])),
            corpus.task.named(int(after[row])),
        )
        for rows in (fixed, broken)
        for row in corpus.one_a_group(rows)[:_EXAMPLES].tolist()
    ]
    return Turns(len(fixed), len(broken), examples)
