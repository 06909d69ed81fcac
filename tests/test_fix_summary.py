"""What a fix says of its cost, from literal figures."""

import pytest

from despur.core.fix.records import Complaints, Fix
from despur.core.proof.goal import Goal
from despur.core.report.fix_summary import fix_lines

BEFORE = {"accuracy": 0.78, "recall": 0.75, "false_alarms": 0.27}


def said(after, outcome="repair", without_terms=(0.63, 0.5)):
    fix = Fix(
        original="a",
        model="b",
        outcome=outcome,
        remedy="patch",
        reason="No remedy qualifies.",
        goal=Goal(label="toxic"),
        goal_figures=(0.6, 0.02),
        goal_rows=100,
        terms=["gay"],
        measured_on="test rows",
        rows=200,
        before=BEFORE,
        after=BEFORE | after,
        intervals={},
        test_rows=200,
        test_before=BEFORE,
        test_after=BEFORE | after,
        complaints=Complaints(),
        examples=[],
        threshold=None,
        trade_offs=[],
        tried=[],
        accuracy_without_terms=without_terms,
    )
    return " ".join(fix_lines(fix))


@pytest.mark.parametrize(("alarms", "is_stricter"), [(0.14, True), (0.27, False), (0.4, False)])
def test_lost_recall_comes_with_the_false_alarms_that_fell(alarms, is_stricter):
    lines = said({"recall": 0.56, "false_alarms": alarms})
    assert "recall there, 75% -> 56%" in lines
    assert ("It says 'toxic' less often there, so false alarms fall too, 27% -> 14%." in lines) == is_stricter


@pytest.mark.parametrize(("others", "is_shared"), [((0.63, 0.6), True), ((0.63, 0.5), False), ((None, None), False)])
def test_a_loss_is_put_down_to_the_terms_only_if_the_other_rows_lose_far_less(others, is_shared):
    lines = said({"accuracy": 0.58}, without_terms=others)
    assert ("may share the shortcut" in lines, "The rest: 63% -> 60%." in lines) == (is_shared, is_shared)


def test_a_remedy_that_is_not_proven_still_shows_its_cost():
    assert "Cost of the patch: accuracy on your test rows, 78% -> 58%." in said({"accuracy": 0.58}, "undecided")
    assert "Cost" not in said({}, "undecided")
