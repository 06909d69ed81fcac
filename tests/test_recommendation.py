"""The rule that decides a trial, on figures that are made up."""

from dataclasses import replace

import pytest

from despur.core.metrics.records import Change, Harm, Metric
from despur.core.trial.recommendation import Grounds, decide
from despur.core.trial.results import Arm, LabelDoubt, Probed

ZORP = Probed("zorp", "good", True, [], allowance=0.04, margin=0.02)


def metric(mean, change=0.0, margin=0.02, control=None):
    against = None if control is None else Change(control, (control - margin, control + margin), abs(control) < margin)
    return Metric(mean, 0, [mean], change, abs(change) <= margin, (change - margin, change + margin), against)


def arm(name, reliance, score=0.8, changed=0.01, choice=0.0, control=None):
    metrics = {
        "validation_reliance": metric(reliance),
        "validation_macro_f1": metric(score, score - 0.6),
        "data_changed": metric(changed),
        "rows_kept": metric(1 - changed * (name == "drop")),
    }
    chosen = dict.fromkeys(("accuracy", "auc", "recall", "false_alarms_at_equal_recall"), metric(0.5))
    chosen["macro_f1"] = metric(0.5 + choice, choice, 0.015, control)
    role, relied = "baseline" if name == "baseline" else "remedy", ["zorp"] * (reliance > ZORP.allowance)
    return Arm(name, role, [], metrics, {}, [], {"zorp": metrics}, {}, [], [], choice=chosen, relies_on=relied)


def is_tie(*pair):
    one, other = (own.metrics["validation_macro_f1"].mean for own in pair)
    return abs(one - other) < 0.02


def decided(*remedies, reliance=0.5, place=None, **grounds):
    usual = Grounds([ZORP], 100, True, None, is_tie)
    found = decide([arm("baseline", reliance, 0.6, 0), *remedies], replace(usual, **grounds), place)
    return found.outcome, found.leading.name, found.reason


@pytest.mark.parametrize(
    ("remedies", "expected"),
    [
        ([("drop", 0.01, 0.81, 0.2), ("delete", 0.02, 0.71)], ("repair", "drop")),
        ([("drop", 0.01, 0.81, 0.2), ("delete", 0.02, 0.80)], ("repair", "delete")),
        ([("drop", 0.01, 0.71, 0.2), ("mask", 0.05, 0.91)], ("repair", "drop")),
        ([("mask", 0.05, 0.91)], ("undecided", "mask")),
        ([("drop", 0.0, 0.5, 0.2), ("mask", 0.05, 0.91)], ("undecided", "drop")),
    ],
)
def test_a_remedy_must_end_the_reliance_and_keep_the_model(remedies, expected):
    assert decided(*(arm(*own) for own in remedies))[:2] == expected


@pytest.mark.parametrize(
    ("reliance", "probed", "outcome"),
    [
        (0.03, ZORP, "leave"),
        (0.06, ZORP, "repair"),
        (0.06, replace(ZORP, margin=0.15), "undecided"),
        (0.03, replace(ZORP, margin=0.2), "undecided"),
        (0.12, replace(ZORP, leans=False, allowance=0.15), "leave"),
        (0.3, replace(ZORP, leans=False, allowance=0.15), "repair"),
    ],
)
def test_there_must_be_something_to_repair(reliance, probed, outcome):
    assert decided(arm("delete", 0), reliance=reliance, probes=[probed])[0] == outcome


@pytest.mark.parametrize("grounds", [{"has_skill": False}, {"free_rows": 9}])
def test_without_grounds_nothing_is_decided(grounds):
    assert decided(arm("delete", 0), **grounds)[0] == "undecided"


@pytest.mark.parametrize(("score", "chosen"), [(0.80, "drop"), (0.70, "delete")])
def test_doubted_labels_are_dropped_where_that_costs_nothing(score, chosen):
    _, name, reason = decided(arm("drop", 0, score, 0.2), arm("delete", 0, 0.81), doubt=LabelDoubt(0.35, 0.7))
    assert (name, "only 35% of them" in reason) == (chosen, chosen == "drop")


@pytest.mark.parametrize("place", [None, "use.csv"])
def test_harm_stops_a_remedy_and_picks_no_other(place):
    harmful = replace(arm("delete", 0, choice=0.2), harms=[Harm("hard.csv", {}, True)])
    outcome, name, reason = decided(harmful, arm("drop", 0, 0.7, choice=0.1), place=place)
    assert (outcome, name, "does harm on hard.csv" in reason) == ("undecided", "delete", True)


@pytest.mark.parametrize(
    ("choices", "expected"),
    [
        ([(0.05, None), (0.1, 0.1)], ("repair", "drop")),
        ([(0.05, None), (0.1, 0.0)], ("repair", "delete")),
        ([(-0.1, None), (0.1, 0.0)], ("undecided", "drop")),
        ([(0.01, None), (-0.1, 0.0)], ("undecided", "delete")),
        ([(0.0, None), (-0.1, 0.0)], ("leave", "delete")),
    ],
)
def test_rows_from_the_place_of_use_choose_a_gain_beyond_noise_and_control(choices, expected):
    remedies = [
        arm(name, 0, choice=own, control=control)
        for name, (own, control) in zip(("delete", "drop"), choices, strict=True)
    ]
    assert decided(*remedies, place="use.csv")[:2] == expected


def test_an_arm_that_scores_higher_and_is_passed_over_is_named():
    reason = decided(arm("delete", 0, choice=0.05), arm("drop", 0, choice=0.1, control=0.0), place="use.csv")[2]
    assert "does best" not in reason
    assert reason.endswith("drop scores higher, but the same change at random does as well.")
