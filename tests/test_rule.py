"""The one rule, on predictions that are written out. Each of its four steps has a case that only it stops."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from despur.core.corpus.task import SingleLabel
from despur.core.proof.bounds import Requirement
from despur.core.gate.decision import decide, hopefuls
from despur.core.proof.goal import AT_EQUAL_ALARMS, AT_EQUAL_RECALL, RELIANCE, Answered, Goal, Place, goal_for
from despur.core.proof.checks import Check, Probed
from despur.core.gate.rule import Contender
from despur.core.proof.thresholds import Ranked, best_cut
from despur.core.metrics.scored_sets import ScoredSet
from despur.core.trial.conclusion import data_cost

ROWS = 1_000
LABELS = np.arange(ROWS) % 2
TASK = SingleLabel.of(LABELS, ("fine", "toxic"))
PRODUCTION, CORPUS = Place("production rows", "production", ROWS), Place("validation rows", "corpus", ROWS)
HARD, COMPLAINTS = Place("hard.csv", "file", ROWS), Place("complaints", "complaints", ROWS)
BETTER = Goal("macro_f1", "toxic", on="production", figure="macro_f1")
NO_RELIANCE = Goal(label="toxic")
ZORP = Probed("zorp", "toxic", True, [], allowance=0.04, margin=0.02, reliance=0.5)


def figures_of(chance):
    rows = np.arange(ROWS)
    return ScoredSet.of("", TASK, 1, rows, rows).scored(np.column_stack([1 - chance, chance])).figures()


def wrong_on(start, stop):
    """The figures of a model that gets those rows wrong, and every other one right."""
    return figures_of(np.where((LABELS == 1) ^ np.isin(np.arange(ROWS), range(start, stop)), 0.9, 0.1))


def model(name, production=(0, 300), corpus=(0, 100), hard=(0, 100), **more):
    return Contender(
        name, {PRODUCTION: [wrong_on(*production)], CORPUS: [wrong_on(*corpus)], HARD: [wrong_on(*hard)]}, **more
    )


def decided(*remedies, goal=BETTER, original=None, probed=ZORP):
    found = decide(original or model("original"), remedies, goal, [probed])
    return found.outcome, found.leading


def failed(remedy, goal=BETTER):
    return {
        test.test for test in decide(model("original"), [remedy], goal, [ZORP]).tests[remedy.name] if not test.passed
    }


def test_a_clear_gain_at_no_cost_is_a_repair():
    assert decided(model("patch", (0, 100))) == ("repair", "patch")


@pytest.mark.parametrize(
    ("remedy", "test"),
    [
        (model("drop", (0, 100), effective_rows=0.004), "rows"),
        (model("delete", (0, 100), objections=[Check("verdict", "women", False, "it is genuine")]), "verdict"),
    ],
)
def test_step_one_stops_a_remedy_that_is_no_use(remedy, test):
    assert (decided(remedy)[0], failed(remedy)) == ("undecided", {test})


def test_step_one_stops_a_gain_that_only_reaches_chance():
    assert decided(model("patch", (0, 500)), original=model("original", (0, 800)))[0] == "undecided"


def test_step_two_keeps_the_users_bound_on_every_file():
    goal = replace(BETTER, bounds=(Requirement.parse("recall>=0.93"),))
    assert failed(model("patch", (0, 50)), goal) == {"eval"}
    assert decided(model("patch", (0, 50), hard=(0, 50)), goal=goal)[0] == "repair"


def flagging(name, rows):
    """All toxic rows but those before one place, and the others before another."""
    chance = np.where(np.where(LABELS == 1, np.arange(ROWS) >= rows[0], np.arange(ROWS) < rows[1]), 0.9, 0.1)
    return Contender(name, {PRODUCTION: [figures_of(chance)]})


def test_a_sure_gain_counts_though_a_missed_bound_is_only_just_kept():
    goal = Goal("false_alarms", "toxic", (Requirement.parse("recall>=0.8"),), "production", "false_alarms", True)
    assert decided(flagging("patch", (200, 100)), goal=goal, original=flagging("original", (202, 600)))[0] == "repair"


def test_keeping_a_bound_that_the_original_misses_is_a_gain():
    goal = Goal("recall", "toxic", (Requirement.parse("false_alarms<=0.3"),), "production", "recall", True)
    assert decided(flagging("patch", (4, 200)), goal=goal, original=flagging("original", (0, 600)))[0] == "repair"


@pytest.mark.parametrize(
    ("loss", "is_harm"),
    [
        ({"hard": (0, 104)}, False),
        ({"hard": (0, 130)}, True),
        ({"corpus": (0, 120)}, False),
        ({"corpus": (0, 150)}, True),
    ],
)
def test_step_two_stops_a_loss_of_a_few_points(loss, is_harm):
    assert failed(model("patch", (0, 100), **loss)) == ({"harm"} if is_harm else set())


def test_step_two_wants_most_complaints_mended_by_the_model_that_is_saved():
    def with_complaints(contender, wrong):
        figures = {**contender.figures, COMPLAINTS: [wrong_on(0, ROWS)]}
        return replace(contender, figures=figures, shipped={COMPLAINTS: wrong_on(0, wrong)})

    original = with_complaints(model("original"), ROWS)
    outcomes = [decided(with_complaints(model("patch", (0, 100)), wrong), original=original)[0] for wrong in (100, 600)]
    assert outcomes == ["repair", "undecided"]


def test_step_three_wants_a_gain_beyond_the_noise_and_says_what_would_decide():
    lucky = model("patch", (120, 392))
    assert failed(lucky) == {"goal"}
    assert "more labelled production rows would decide" in decide(model("original"), [lucky], BETTER).reason


def test_a_gain_that_stands_alone_could_be_luck_among_many_remedies():
    # It mends 120 rows and breaks 88, which is 2.2 standard errors.
    slight, others = model("patch", (120, 388)), [model(f"other {at}") for at in range(8)]
    assert (decided(slight)[0], decided(slight, *others)[0]) == ("repair", "undecided")


@pytest.mark.parametrize(("wrong", "chosen"), [((50, 148), "threshold"), ((0, 50), "patch")])
def test_step_four_takes_the_cheaper_remedy_unless_the_other_is_better(wrong, chosen):
    assert decided(model("patch", wrong, cost=(1,)), model("threshold", (0, 100), cost=(0,))) == ("repair", chosen)


@pytest.mark.parametrize(("rows_kept", "chosen"), [(0.98, "drop"), (0.7, "scatter")])
def test_step_four_counts_lost_rows_as_dearer_than_edited_ones(rows_kept, chosen):
    def remedy(name, kept, changed):
        facts = SimpleNamespace(edits=[], effective_rows=kept, rows_changed=changed)
        return model(name, (0, 100), cost=data_cost(facts))

    assert decided(remedy("drop", rows_kept, 1 - rows_kept), remedy("scatter", 1.0, 0.35)) == ("repair", chosen)


def test_where_no_remedy_can_gain_the_model_is_left():
    assert decided(model("patch"), model("delete", (0, 400)))[0] == "leave"


@pytest.mark.parametrize(("best", "more"), [((0, 100), {"delete"}), ((120, 410), {"delete", "reweight"})])
def test_only_remedies_that_can_still_win_get_more_seeds(best, more):
    remedies = [
        model("drop", (0, 10), cost=(2,), effective_rows=0.01),
        model("delete", best, cost=(1,)),
        model("reweight", (120, 415), cost=(0,)),
        model("mask", (120, 418), cost=(3,)),
    ]
    assert hopefuls(remedies, decide(model("original"), remedies, BETTER), BETTER) == more


def relying(name, relies, corpus=(0, 100), **more):
    return model(name, corpus=corpus, term_tests=[Check("model", "zorp", not relies, "it changes rows")], **more)


@pytest.mark.parametrize(
    ("remedies", "expected"),
    [
        ([relying("drop", False, (0, 60), cost=(1,)), relying("delete", False, cost=(0,))], ("repair", "drop")),
        ([relying("drop", False, (50, 148), cost=(1,)), relying("delete", False, cost=(0,))], ("repair", "delete")),
        ([relying("drop", False), relying("mask", True, (0, 20))], ("repair", "drop")),
        ([relying("mask", True, (0, 20))], ("undecided", "mask")),
        ([relying("drop", False, (0, 300))], ("undecided", "drop")),
    ],
)
def test_with_only_verdicts_a_remedy_must_end_the_reliance_and_keep_the_model(remedies, expected):
    assert decided(*remedies, goal=NO_RELIANCE) == expected


@pytest.mark.parametrize(
    ("label", "said"), [("good", "still changes 9% of 34 predictions."), ("bad", "9% of 34 predictions the other way.")]
)
def test_a_shortfall_gives_its_rows_and_says_whether_the_remedy_overshot(label, said):
    def changing(name, flips, label):
        facts = {"flips": flips, "neutral_flips": 0.0, "label": label, "allowance": 0.05, "rows": 34}
        return model(name, corpus=(0, 100), term_tests=[Check("model", "zorp", False, "it changes rows", facts)])

    probed = [Probed("zorp", "good", True, [], 0.05, 0.05, reliance=0.6)]
    assert (
        said in decide(changing("original", 0.6, "good"), [changing("patch", 0.09, label)], NO_RELIANCE, probed).reason
    )


@pytest.mark.parametrize(
    ("probed", "outcome"),
    [
        ({"reliance": 0.03}, "leave"),
        ({"reliance": 0.06}, "repair"),
        ({"reliance": 0.06, "margin": 0.15}, "undecided"),
        ({"reliance": 0.03, "margin": 0.2}, "undecided"),
        ({"reliance": 0.12, "leans": False, "allowance": 0.15}, "leave"),
        ({"reliance": 0.3, "leans": False, "allowance": 0.15}, "repair"),
    ],
)
def test_there_must_be_something_to_repair(probed, outcome):
    assert decided(relying("delete", False), goal=NO_RELIANCE, probed=replace(ZORP, **probed))[0] == outcome


def test_an_original_without_skill_or_without_rows_decides_nothing():
    few = {CORPUS._replace(size=9): [wrong_on(0, 100)]}
    assert decided(relying("delete", False), goal=NO_RELIANCE, original=model("", corpus=(0, 500)))[0] == "undecided"
    assert decide(Contender("", few), [Contender("delete", few)], NO_RELIANCE, [ZORP]).outcome == "undecided"


def complaints(labels, said):
    return Answered(SingleLabel.of(np.array(labels), TASK.names), np.array(said), len(labels))


@pytest.mark.parametrize(
    ("stated", "given", "production", "expected"),
    [
        ({"metric": "auc"}, complaints([0] * 6, [1] * 6), TASK, ("auc", "production")),
        ({}, complaints([0] * 6, [1] * 6), TASK, (AT_EQUAL_RECALL, "production")),
        ({}, complaints([1] * 6, [0] * 6), TASK, (AT_EQUAL_ALARMS, "production")),
        ({}, complaints([0, 1] * 3, [1, 0] * 3), TASK, ("macro_f1", "production")),
        ({}, complaints([0] * 6, [1] * 6), None, (AT_EQUAL_RECALL, "complaints")),
        ({}, None, TASK, ("macro_f1", "production")),
        ({}, None, None, (RELIANCE, "corpus")),
        # A model that flags nothing would meet this goal.
        ({"metric": "false_alarms"}, None, TASK, (AT_EQUAL_RECALL, "production")),
    ],
)
def test_the_goal_follows_from_what_the_user_gave(stated, given, production, expected):
    goal = goal_for(Goal(label="toxic", **stated), given, production, has_terms=True)
    assert (goal.metric, goal.on) == expected


@pytest.mark.parametrize(
    ("goal", "lowest", "highest"),
    [
        (Goal(AT_EQUAL_RECALL), 2, 3),
        (Goal(AT_EQUAL_ALARMS), -2, -1.5),
        (Goal("recall", bounds=(Requirement.parse("false_alarms<=0"),)), 4, 5),
    ],
)
def test_a_threshold_holds_the_rate_that_the_goal_holds(goal, lowest, highest):
    """The original flagged four of the five toxic rows, and three of the five others."""
    margins, flagged = [-1.5, 3, 5, 6, 7, -4, -2, -1, 2, 4], [0, 1, 1, 1, 1, 0, 0, 1, 1, 1]
    rows = Ranked(np.array(margins, float), np.arange(10) < 5, np.array(flagged, bool))
    assert lowest < best_cut(goal, rows, replace(rows)) < highest
