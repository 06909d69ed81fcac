"""Metrics and their intervals, from predictions alone."""

import numpy as np
import pytest
from sklearn import metrics as reference

from despur.core.corpus.labels import usual_positive
from despur.core.corpus.task import SingleLabel
from despur.core.errors import InputError
from despur.core.proof.bounds import Requirement
from despur.core.proof.metrics.bootstrap import Draws, Resampler, difference, standard_error, z_for_comparisons
from despur.core.proof.metrics.figures import macro_f1_draws
from despur.core.proof.metrics.scored_sets import ScoredSet


def both_columns(scores):
    return np.column_stack([1 - scores, scores])


def scored(labels, scores, groups=None, first=None, positive=1):
    """Score a model by its probabilities of label 1. `first` are those of the model whose recall is to be equalled."""
    rows = np.arange(len(labels))
    scored_set = ScoredSet.of("", SingleLabel.of(labels, "ab"), positive, rows if groups is None else groups, rows)
    return scored_set.scored(both_columns(scores), None if first is None else both_columns(first))


def values(figures):
    return {name: draws.value for name, draws in figures.items()}


def noisy(labels, noise, seed, shift=0.0):
    """Return probabilities of label 1 that follow the labels, with Gaussian noise on the logits."""
    return 1 / (1 + np.exp(1 - 2 * labels - shift - np.random.default_rng(seed).normal(0, noise, len(labels))))


@pytest.mark.parametrize("positive", [0, 1])
def test_the_metrics_equal_scikit_learn(positive):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    scores = rng.random(400).round(1) + 0.01
    has_term = np.arange(400) < 100
    answers = scored(labels, scores, positive=positive)
    predictions = (scores > 0.5).astype(int)
    alarms = reference.confusion_matrix(labels, predictions, normalize="true")[1 - positive, positive]
    assert values(answers.figures()) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(labels, predictions),
            "macro_f1": reference.f1_score(labels, predictions, average="macro"),
            "auc": reference.roc_auc_score(labels, scores),
            "recall": reference.recall_score(labels, predictions, pos_label=positive),
            "precision": reference.precision_score(labels, predictions, pos_label=positive),
            "false_alarms": alarms,
            "false_alarms_at_equal_recall": alarms,
            "recall_at_equal_false_alarms": reference.recall_score(labels, predictions, pos_label=positive),
        }
    )
    weighted = reference.f1_score(labels, predictions, average="macro", sample_weight=labels + 0.5)
    assert macro_f1_draws(
        answers.resampler, answers.rows, answers.task, predictions, labels + 0.5
    ).value == pytest.approx(weighted)
    bias = values(answers.bias_figures(np.arange(100)))
    is_positive = labels == positive
    for name, rows in (("subgroup", has_term), ("bpsn", has_term != is_positive), ("bnsp", has_term == is_positive)):
        assert bias[f"{name}_auc"] == pytest.approx(reference.roc_auc_score(labels[rows], scores[rows]))
    inside, rest = (
        reference.confusion_matrix(labels[rows], predictions[rows], normalize="true") for rows in (has_term, ~has_term)
    )
    gaps = (inside - rest)[1 - positive, positive], (inside - rest)[positive, 1 - positive]
    assert (bias["false_positive_gap"], bias["false_negative_gap"]) == pytest.approx(gaps)


def alarms_at_equal_recall(labels, scores, first):
    """Return the false alarms at the first model's recall, from scikit-learn's ROC curve."""
    alarms, recalls, _ = reference.roc_curve(labels, scores, drop_intermediate=False)
    return alarms[np.argmax(recalls >= (first[labels == 1] > 0.5).mean() - 1e-12)]


def test_a_moved_threshold_changes_the_false_alarms_but_not_those_at_equal_recall():
    labels = np.arange(2_000) % 2
    first = noisy(labels, 1.5, 0)
    timid = noisy(labels, 1.5, 0, shift=-1)
    worse = noisy(labels, 3, 1, shift=-2)
    base, *others = (values(scored(labels, model, first=first).figures()) for model in (first.copy(), timid, worse))
    assert all(figures["false_alarms"] < base["false_alarms"] - 0.05 for figures in others)
    assert others[0]["false_alarms_at_equal_recall"] == pytest.approx(base["false_alarms"], abs=0.003)
    assert others[1]["false_alarms_at_equal_recall"] == pytest.approx(alarms_at_equal_recall(labels, worse, first))


SLOW = {
    "accuracy": lambda labels, scores, _: reference.accuracy_score(labels, scores > 0.5),
    "macro_f1": lambda labels, scores, _: reference.f1_score(labels, scores > 0.5, average="macro"),
    "auc": lambda labels, scores, _: reference.roc_auc_score(labels, scores),
    "false_alarms_at_equal_recall": alarms_at_equal_recall,
}


@pytest.mark.parametrize("metric", SLOW)
def test_the_error_of_a_change_is_that_of_a_plain_bootstrap_over_groups(metric):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(1_500), rng.choice([1, 1, 1, 6], 1_500))
    labels = np.arange(1_500) % 2
    labels, first, other = (by_group[groups] for by_group in (labels, noisy(labels, 1.5, 1), noisy(labels, 2, 2)))
    changes = []
    for _ in range(150):
        rows = np.repeat(np.arange(len(groups)), rng.multinomial(1_500, np.ones(1_500) / 1_500)[groups])
        before, after = (SLOW[metric](labels[rows], scores[rows], first[rows]) for scores in (first, other))
        changes.append(after - before)
    base = scored(labels, first, groups).figures()
    figures = scored(labels, other, groups, first).figures()
    assert standard_error([figures[metric] - base[metric]]) == pytest.approx(np.std(changes), rel=0.2)


def change_of(right_before, right_after, groups):
    """Return the change in accuracy, from whether each row is right before and after."""
    resampler = Resampler(groups)
    rows = np.arange(len(groups))
    return difference([resampler.mean(rows, right_after)], [resampler.mean(rows, right_before)], z_for_comparisons(1))


@pytest.mark.parametrize(("fixed", "copies", "is_noise"), [(2, 1, True), (30, 1, False), (30, 30, True)])
def test_a_few_texts_are_no_real_change_however_often_they_are_copied(fixed, copies, is_noise):
    rows = np.arange(3_620)
    change = change_of(rows >= 700, (rows >= 700) | (rows < fixed), np.where(rows < copies, 0, rows))
    assert (change.change, change.within_noise) == (pytest.approx(fixed / 3_620), is_noise)


def test_two_rows_that_agree_prove_nothing():
    assert change_of(np.zeros(2), np.ones(2), np.arange(2)).within_noise


def test_seeds_that_disagree_widen_the_interval():
    steady, unsteady = ([Draws.exactly(value) for value in seeds] for seeds in ([0.1, 0.1, 0.1], [-0.1, 0.1, 0.3]))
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
