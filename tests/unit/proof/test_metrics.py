"""Metrics and their intervals, from predictions alone."""

import numpy as np
import pytest
from sklearn import metrics as reference

from despur.core.corpus.labels import usual_positive
from despur.core.corpus.task import SingleLabel
from despur.core.errors import InputError
from despur.core.proof.bounds import Requirement
from despur.core.proof.metrics.bootstrap import Draws, Resampler, deviations_for, difference, standard_error
from despur.core.proof.metrics.figures import macro_f1_draws
from despur.core.proof.metrics.scored_sets import ScoredSet


def scored(labels, chance, groups=None, first=None, positive=1):
    rows = np.arange(len(labels))
    among = ScoredSet.of("", SingleLabel.of(labels, "ab"), positive, rows if groups is None else groups, rows)
    return among.scored(*(None if own is None else np.column_stack([1 - own, own]) for own in (chance, first)))


def values(figures):
    return {name: draws.value for name, draws in figures.items()}


def noisy(labels, noise, seed, shift=0.0):
    return 1 / (1 + np.exp(1 - 2 * labels - shift - np.random.default_rng(seed).normal(0, noise, len(labels))))


@pytest.mark.parametrize("positive", [0, 1])
def test_the_metrics_equal_scikit_learn(positive):
    rng = np.random.default_rng(0)
    labels, chance, has_term = rng.integers(2, size=400), rng.random(400).round(1) + 0.01, np.arange(400) < 100
    own, said = scored(labels, chance, positive=positive), (chance > 0.5).astype(int)
    alarms = reference.confusion_matrix(labels, said, normalize="true")[1 - positive, positive]
    assert values(own.figures()) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(labels, said),
            "macro_f1": reference.f1_score(labels, said, average="macro"),
            "auc": reference.roc_auc_score(labels, chance),
            "recall": reference.recall_score(labels, said, pos_label=positive),
            "precision": reference.precision_score(labels, said, pos_label=positive),
            "false_alarms": alarms,
            "false_alarms_at_equal_recall": alarms,
            "recall_at_equal_false_alarms": reference.recall_score(labels, said, pos_label=positive),
        }
    )
    weighted = reference.f1_score(labels, said, average="macro", sample_weight=labels + 0.5)
    assert macro_f1_draws(own.resampler, own.rows, own.task, said, labels + 0.5).value == pytest.approx(weighted)
    bias, is_positive = values(own.bias_figures(np.arange(100))), labels == positive
    for name, rows in (("subgroup", has_term), ("bpsn", has_term != is_positive), ("bnsp", has_term == is_positive)):
        assert bias[f"{name}_auc"] == pytest.approx(reference.roc_auc_score(labels[rows], chance[rows]))
    inside, rest = (
        reference.confusion_matrix(labels[rows], said[rows], normalize="true") for rows in (has_term, ~has_term)
    )
    gaps = (inside - rest)[1 - positive, positive], (inside - rest)[positive, 1 - positive]
    assert (bias["false_positive_gap"], bias["false_negative_gap"]) == pytest.approx(gaps)


def alarms_at_equal_recall(labels, chance, first):
    alarms, recalls, _ = reference.roc_curve(labels, chance, drop_intermediate=False)
    return alarms[np.argmax(recalls >= (first[labels == 1] > 0.5).mean() - 1e-12)]


def test_a_moved_threshold_changes_the_false_alarms_but_not_those_at_equal_recall():
    labels = np.arange(2_000) % 2
    first, timid, worse = noisy(labels, 1.5, 0), noisy(labels, 1.5, 0, shift=-1), noisy(labels, 3, 1, shift=-2)
    base, *others = (values(scored(labels, own, first=first).figures()) for own in (first.copy(), timid, worse))
    assert all(own["false_alarms"] < base["false_alarms"] - 0.05 for own in others)
    assert others[0]["false_alarms_at_equal_recall"] == pytest.approx(base["false_alarms"], abs=0.003)
    assert others[1]["false_alarms_at_equal_recall"] == pytest.approx(alarms_at_equal_recall(labels, worse, first))


SLOW = {
    "accuracy": lambda labels, own, _: reference.accuracy_score(labels, own > 0.5),
    "macro_f1": lambda labels, own, _: reference.f1_score(labels, own > 0.5, average="macro"),
    "auc": lambda labels, own, _: reference.roc_auc_score(labels, own),
    "false_alarms_at_equal_recall": alarms_at_equal_recall,
}


@pytest.mark.parametrize("metric", SLOW)
def test_the_error_of_a_change_is_that_of_a_plain_bootstrap_over_groups(metric):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(1_500), rng.choice([1, 1, 1, 6], 1_500))
    labels = np.arange(1_500) % 2
    labels, first, other = (own[groups] for own in (labels, noisy(labels, 1.5, 1), noisy(labels, 2, 2)))
    changes = []
    for _ in range(150):
        rows = np.repeat(np.arange(len(groups)), rng.multinomial(1_500, np.ones(1_500) / 1_500)[groups])
        before, after = (SLOW[metric](labels[rows], own[rows], first[rows]) for own in (first, other))
        changes.append(after - before)
    base, own = scored(labels, first, groups).figures(), scored(labels, other, groups, first).figures()
    assert standard_error([own[metric] - base[metric]]) == pytest.approx(np.std(changes), rel=0.2)


def change_of(right_before, right_after, groups):
    resampler, rows = Resampler(groups), np.arange(len(groups))
    return difference([resampler.mean(rows, right_after)], [resampler.mean(rows, right_before)], deviations_for(1))


@pytest.mark.parametrize(("fixed", "copies", "is_noise"), [(2, 1, True), (30, 1, False), (30, 30, True)])
def test_a_few_texts_are_no_real_change_however_often_they_are_copied(fixed, copies, is_noise):
    rows = np.arange(3_620)
    found = change_of(rows >= 700, (rows >= 700) | (rows < fixed), np.where(rows < copies, 0, rows))
    assert (found.change, found.within_noise) == (pytest.approx(fixed / 3_620), is_noise)


def test_two_rows_that_agree_prove_nothing():
    assert change_of(np.zeros(2), np.ones(2), np.arange(2)).within_noise


def test_seeds_that_disagree_widen_the_interval():
    steady, unsteady = ([Draws.exactly(own) for own in seeds] for seeds in ([0.1, 0.1, 0.1], [-0.1, 0.1, 0.3]))
    assert (standard_error(steady), standard_error(unsteady)) == pytest.approx((0, 0.2 / 3**0.5), rel=0.1, abs=1e-9)


@pytest.mark.parametrize(
    ("classes", "positive"), [(("0", "1"), 1), (("hateful", "non-hateful"), 0), (("BAD", "NOT_BAD"), 0), ("abc", 1)]
)
def test_the_usual_positive_label_is_never_a_denial(classes, positive):
    assert usual_positive(classes, np.array([5, 1, 9])) == positive


@pytest.mark.parametrize("text", ["recall>=0.6", " Recall >= 60% ", "recall≥.6", "recall>=0,6"])
def test_a_bound_is_read_as_people_type_it(text):
    assert Requirement.parse(text) == Requirement("recall", ">=", 0.6)


@pytest.mark.parametrize("text", ["recall", "recall=0.6", "recall>=60", "speed>=0.6"])
def test_anything_else_is_no_bound(text):
    with pytest.raises(InputError):
        Requirement.parse(text)
