"""The three claims, on predictions that are written out. Each has a case that only it stops."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binom

from despur.core.corpus.several_labels import SeveralLabels
from despur.core.corpus.task import SingleLabel
from despur.core.models.heads import Head, SeveralLabelsHead
from despur.core.proof.bounds import Requirement
from despur.core.proof.checks import Check, Probed
from despur.core.proof.evaluate import evaluate
from despur.core.proof.evidence import Answers, CandidateModel, EvalSet, Kind
from despur.core.proof.goal import RELIANCE, Goal
from despur.core.proof.sweeps import SWEPT_METRICS, Sweep
from despur.core.proof.tallies import Tally, chance_of_gain
from despur.core.proof.thresholds import with_thresholds
from despur.core.repair.fix.contest import Contest
from despur.core.repair.trial.conclusion import data_cost
from despur.core.report.narrator import checks_of, reason_of

NAMES = ("fine", "toxic")
GOAL = Goal(label="toxic")
ZORP = Probed("zorp", "toxic", True, [], allowance=0.04, margin=0.02, reliance=0.5)


def rows_of(kind, sizes, names=NAMES, copies=1):
    """Return a set with so many rows of each label, one label after another."""
    codes = np.repeat(np.arange(len(sizes)), sizes)
    name = {Kind.PRODUCTION: "production rows", Kind.FILE: "hard.csv"}.get(kind, f"{kind} rows")
    return EvalSet(name, kind, SingleLabel.of(codes, names), np.arange(len(codes)) // copies)


def answers(rows, wrong):
    """Return answers that are right but for a range of each label's rows, given as its stop, or its start and stop."""
    codes = rows.task.codes
    size = len(rows.task.names)
    places = np.arange(len(codes)) - np.searchsorted(codes, codes)
    starts, stops = np.array([span if isinstance(span, tuple) else (0, span) for span in wrong]).T
    is_wrong = (starts[codes] <= places) & (places < stops[codes])
    return Answers.of(Head(rows.task.names), np.eye(size)[(codes + is_wrong) % size])


def model(wrong, name="patch", **more):
    """Return a model that is wrong on those ranges of each set's rows."""
    names = next(iter(wrong)).task.names
    run = {rows: answers(rows, spans) for rows, spans in wrong.items()}
    return CandidateModel(name, name, Head(names), [run], **more)


def decided(live, *candidates, goal=GOAL, probed=()):
    """Evaluate a round. The live model is given as `model` takes it, and each candidate so or as a model."""
    candidates = [given if isinstance(given, CandidateModel) else model(given) for given in candidates]
    return evaluate(model(live, "live"), candidates, list(live), goal, probed)


def failed(proof):
    """Return the kind and the subject of each test that the leader does not pass, and whether it was made."""
    return {(test.test, test.term, test.made) for test in checks_of(proof.leader, proof.goal) if not test.passed}


TRAFFIC = rows_of(Kind.PRODUCTION, (300, 300))
HELD_OUT = rows_of(Kind.HELD_OUT, (300, 300))
COMPLAINTS = rows_of(Kind.COMPLAINTS, (20, 0))


def test_a_clear_gain_at_no_cost_is_a_repair():
    proof = decided({TRAFFIC: (90, 30)}, {TRAFFIC: (20, 32)})
    assert (proof.outcome, proof.leader.mended, proof.leader.broken) == ("repair", 70, 2)
    recalls = [
        (recall.label, recall.rows, recall.on, round(recall.before, 3), round(recall.after, 3))
        for recall in proof.leader.by_label
    ]
    assert recalls == [("fine", 300, "production rows", 0.7, 0.933), ("toxic", 300, "production rows", 0.9, 0.893)]


def test_false_alarms_that_fall_from_11_to_2_percent_on_152_rows_are_no_luck():
    rows = rows_of(Kind.PRODUCTION, (152, 48))
    assert decided({rows: (17, 5)}, {rows: (3, 5)}).outcome == "repair"


def test_a_gain_within_luck_is_unknown_and_says_what_would_decide():
    proof = decided({TRAFFIC: (60, 30)}, {TRAFFIC: ((20, 72), 30)})
    assert (proof.outcome, failed(proof)) == ("undecided", {("goal", "mended", False)})
    assert "more labelled production rows would decide" in reason_of(proof)


def test_a_gain_that_stands_alone_could_be_luck_among_many_remedies():
    slight = model({TRAFFIC: ((30, 76), 30)})
    others = [model({TRAFFIC: (60, (30 * number, 30 * number + 30))}, f"other {number}") for number in range(1, 9)]
    copies = [replace(slight, name=f"copy {number}") for number in range(8)]
    live = {TRAFFIC: (60, 30)}
    assert (decided(live, slight).outcome, decided(live, slight, *others).outcome) == ("repair", "undecided")
    # Remedies that change the same rows are lucky together.
    assert decided(live, slight, *copies).outcome == "repair"


def test_a_gain_that_only_reaches_chance_is_no_repair():
    proof = decided({TRAFFIC: (240, 150)}, {TRAFFIC: (150, 150)})
    assert (proof.outcome, "Check the labels" in reason_of(proof)) == ("undecided", True)


def test_copies_of_a_few_rows_are_no_evidence():
    copied = rows_of(Kind.PRODUCTION, (300, 300), copies=10)
    assert decided({TRAFFIC: (20, 0)}, {TRAFFIC: (0, 0)}).outcome == "repair"
    assert decided({copied: (20, 0)}, {copied: (0, 0)}).outcome == "undecided"


def test_a_remedy_whose_other_seeds_do_not_gain_is_not_proven():
    live = model({TRAFFIC: (60, 30)})
    same = model({TRAFFIC: (60, 30)}).saved
    lucky = model({TRAFFIC: (45, 30)})
    worse = model({TRAFFIC: ((15, 90), 30)}).saved
    outcomes = [
        evaluate(replace(live, runs=[same] * 2), [replace(lucky, runs=[lucky.saved, other])], [TRAFFIC], GOAL).outcome
        for other in (lucky.saved, worse)
    ]
    assert outcomes == ["repair", "undecided"]


def test_a_model_that_is_no_better_passes_in_at_most_one_draw_of_twenty():
    rng = np.random.default_rng(0)
    changed = rng.integers(1, 80, 4_000)
    mended = rng.binomial(changed, 0.5)
    p_values = np.array(list(map(chance_of_gain, mended, changed - mended)))
    assert (p_values < 0.05).mean() < 0.055


@pytest.mark.parametrize("positive", NAMES)
@pytest.mark.parametrize(("missed", "tolerance", "is_kept"), [(42, 0.05, True), (48, 0.05, False), (48, 0.1, True)])
def test_no_label_may_lose_more_than_the_tolerance_whichever_is_positive(positive, missed, tolerance, is_kept):
    proof = decided({TRAFFIC: (150, 30)}, {TRAFFIC: (0, missed)}, goal=Goal(label=positive, tolerance=tolerance))
    assert failed(proof) == (set() if is_kept else {("label", "toxic", True)})


@pytest.mark.parametrize(("bound", "positive"), [("recall>=0.7", "toxic"), ("false_alarms<=0.3", "fine")])
def test_a_bound_on_a_label_takes_the_place_of_the_tolerance(bound, positive):
    goal = Goal(label=positive, bounds=(Requirement.parse(bound),))
    assert decided({TRAFFIC: (150, 30)}, {TRAFFIC: (0, 80)}, goal=goal).outcome == "repair"
    assert failed(decided({TRAFFIC: (150, 30)}, {TRAFFIC: (0, 100)}, goal=goal)) == {("eval", bound, True)}


def test_a_bound_that_is_met_by_flagging_everything_is_no_fix():
    goal = Goal(label="toxic", bounds=(Requirement.parse("recall>=0.92"),))
    assert failed(decided({TRAFFIC: (30, 60)}, {TRAFFIC: (285, 0)}, goal=goal)) == {("label", "fine", True)}
    assert decided({TRAFFIC: (30, 60)}, {TRAFFIC: (90, 15)}, goal=replace(goal, tolerance=0.25)).outcome == "repair"


def test_a_rare_label_is_judged_on_the_held_out_rows():
    few = rows_of(Kind.PRODUCTION, (194, 6))
    proof = decided({few: (60, 0), HELD_OUT: (30, 9)}, {few: (5, 0), HELD_OUT: (3, 120)})
    assert failed(proof) == {("label", "toxic", True)}
    assert [recall.on for recall in proof.leader.by_label] == ["production rows", "held out rows"]


@pytest.mark.parametrize(("missed", "is_kept"), [(1, True), (2, False)])
def test_the_few_production_rows_of_a_label_can_still_show_its_loss(missed, is_kept):
    few = rows_of(Kind.PRODUCTION, (35, 15))
    proof = decided({few: (20, 0), HELD_OUT: (30, 9)}, {few: (0, missed), HELD_OUT: (30, 9)})
    assert failed(proof) == (set() if is_kept else {("label", "toxic", True)})


def test_a_loss_that_few_rows_cannot_rule_out_is_unknown():
    few = rows_of(Kind.PRODUCTION, (194, 6))
    held_out = rows_of(Kind.HELD_OUT, (15, 15))
    proof = decided({few: (60, 0), held_out: (0, 0)}, {few: (40, 0), held_out: (0, 0)})
    assert (proof.outcome, failed(proof)) == ("undecided", {("label", "toxic", False)})


def test_a_bound_is_never_kept_on_a_handful_of_rows():
    goal = Goal(label="toxic", bounds=(Requirement.parse("recall>=0.95"),))
    few = rows_of(Kind.PRODUCTION, (199, 1))
    assert ("eval", "recall>=0.95", False) in failed(decided({few: (60, 0)}, {few: (5, 0)}, goal=goal))
    proof = decided({few: (60, 0), HELD_OUT: (30, 30)}, {few: (5, 0), HELD_OUT: (30, 30)}, goal=goal)
    assert (("eval", "recall>=0.95", True) in failed(proof), proof.leader.bounds[0].rows) == (True, 300)


def scored(rows, margins):
    """Return the answers of a model that has these margins for the second label."""
    return Answers.of(Head(NAMES), np.column_stack([-margins, margins]) / 2)


@pytest.mark.parametrize(("scale", "fall", "is_kept"), [(1, 0, True), (10, 0, True), (1, 1.5, False)])
def test_held_out_rows_are_moved_as_far_as_the_traffic_is(scale, fall, is_kept):
    """The candidate takes all traffic for harmless, which the corpus's rows cannot show. Larger logits mean nothing."""
    rng = np.random.default_rng(0)
    few = rows_of(Kind.PRODUCTION, (198, 2))
    margins = {few: rng.normal(0.5, 1, 200), HELD_OUT: rng.normal(3 * HELD_OUT.task.codes - 1.5, 1)}
    margins[few][-2:] = 4
    live = CandidateModel("live", "", Head(NAMES), [{rows: scored(rows, values) for rows, values in margins.items()}])
    run = {rows: scored(rows, scale * (values - fall * (rows is few))) for rows, values in margins.items()}
    toxic = evaluate(live, [replace(live, name="patch", runs=[run])], [few, HELD_OUT], GOAL).leader.by_label[1]
    assert (toxic.after == toxic.before, toxic.status == "passed") == (True, is_kept)


@pytest.mark.parametrize(("fall", "is_kept"), [(1.6, True), (1.9, False)])
def test_a_label_without_production_rows_is_taken_to_fall_further_than_the_other_rows(fall, is_kept):
    """Its held-out rows have a margin of 2, so they would outlast the mean fall in both cases."""
    harmless = rows_of(Kind.PRODUCTION, (200, 0))
    margins = {harmless: np.linspace(-1, 1, 200), HELD_OUT: 4.0 * HELD_OUT.task.codes - 2}
    live = CandidateModel("live", "", Head(NAMES), [{rows: scored(rows, values) for rows, values in margins.items()}])
    run = {rows: scored(rows, values - fall * (rows is harmless)) for rows, values in margins.items()}
    proof = evaluate(live, [replace(live, name="patch", runs=[run])], [harmless, HELD_OUT], GOAL)
    assert failed(proof) == (set() if is_kept else {("label", "toxic", True)})


MANY = tuple(f"intent {number}" for number in range(150))


@pytest.mark.parametrize(
    ("wrong", "failing"),
    [([1] + [0] * 149, set()), ([3] + [0] * 149, {"intent 0"}), ([1] * 40 + [0] * 110, {"the small labels"})],
)
def test_of_many_small_labels_one_row_is_no_alarm_and_a_wiped_out_label_is(wrong, failing):
    rows = rows_of(Kind.HELD_OUT, [3] * 150, MANY)
    proof = decided({rows: [0] * 150}, {rows: wrong}, goal=Goal(label=MANY[0]))
    assert {recall.label for recall in proof.leader.recalls if recall.status != "passed"} == failing


def test_where_a_row_has_several_labels_false_ones_are_guarded_too():
    has = np.column_stack([np.arange(400) % 2, np.zeros(400)]).astype(bool)
    rows = EvalSet("production rows", Kind.PRODUCTION, SeveralLabels.of(has, ("spam", "fraud")), np.arange(400))
    head = SeveralLabelsHead(("spam", "fraud"))
    flagging = has | (np.arange(400)[:, None] < [0, 60])
    live, patch = (CandidateModel("", "", head, [{rows: Answers.of(head, flags - 0.5)}]) for flags in (has, flagging))
    recalls = evaluate(live, [patch], [rows], Goal(label="spam")).leader.by_label
    assert [recall.label for recall in recalls if recall.status == "failed"] == ["not fraud"]


def test_a_further_file_stops_a_remedy_that_loses_a_label_there():
    file = rows_of(Kind.FILE, (300, 300))
    live = {TRAFFIC: (90, 30), file: (30, 30)}
    assert decided(live, {TRAFFIC: (20, 30), file: (30, 40)}).outcome == "repair"
    assert failed(decided(live, {TRAFFIC: (20, 30), file: (0, 90)})) == {("label", "toxic", True)}


def test_complaints_without_traffic_prove_nothing():
    proof = decided({COMPLAINTS: (20, 0), HELD_OUT: (30, 30)}, {COMPLAINTS: (0, 0), HELD_OUT: (30, 30)})
    assert (proof.outcome, "labelled production rows" in reason_of(proof)) == ("undecided", True)


@pytest.mark.parametrize(
    ("traffic", "complaints", "outcome"),
    [(((2, 32), 30), 0, "repair"), (((2, 33), 30), 0, "undecided"), (((2, 32), 30), 10, "undecided")],
)
def test_mended_complaints_are_a_gain_if_no_more_rows_are_broken_than_mended(traffic, complaints, outcome):
    live = {TRAFFIC: (30, 30), COMPLAINTS: (20, 0)}
    assert decided(live, {TRAFFIC: traffic, COMPLAINTS: (complaints, 0)}).outcome == outcome


def test_a_complaint_that_was_right_stays_right():
    proof = decided({TRAFFIC: (90, 30), COMPLAINTS: (15, 0)}, {TRAFFIC: (20, 30), COMPLAINTS: ((19, 20), 0)})
    assert failed(proof) == {("complaints", "complaints", True)}


@pytest.mark.parametrize(("noisy", "chosen"), [(((68, 108), 30), "steady"), (((88, 98), 30), "noisy")])
def test_the_best_candidate_wins_or_within_luck_of_it_the_one_that_breaks_fewest(noisy, chosen):
    candidates = model({TRAFFIC: noisy}, "noisy"), model({TRAFFIC: (42, 30)}, "steady")
    assert decided({TRAFFIC: (90, 30)}, *candidates).leading == chosen


@pytest.mark.parametrize(("doubt", "chosen"), [(0.01, "patch"), (1.0, "blend")])
def test_of_learners_that_mend_alike_the_one_that_orders_the_rows_clearly_better_wins(doubt, chosen):
    """The patch breaks two rows more than the blend. Where it is unsure of its errors, its AUC is far higher."""
    decisions = answers(TRAFFIC, (40, 32))
    margins = decisions.logits * np.where(TRAFFIC.is_right(decisions), 1, doubt)[:, None]
    patch = CandidateModel("patch", "patch", Head(NAMES), [{TRAFFIC: Answers.of(Head(NAMES), margins)}])
    blend = model({TRAFFIC: (42, 30)}, "blend", has_learned=True)
    assert decided({TRAFFIC: (90, 30)}, replace(patch, has_learned=True), blend).leading == chosen


def test_a_remedy_that_changes_nothing_is_not_the_closest_for_keeping_every_label():
    rows = rows_of(Kind.PRODUCTION, (40, 40))
    unchanged = model({rows: (20, 4)}, "threshold")
    patch = model({rows: (15, 7)}, has_learned=True, promise=4.0)
    blend = model({rows: (19, 4)}, "blend", has_learned=True, promise=2.0)
    harmful = replace(model({rows: (20, 25)}), has_learned=True, promise=4.0)
    proof = decided({rows: (20, 4)}, unchanged, blend, patch)
    assert (proof.outcome, proof.leading, proof.leader.keeps_labels) == ("undecided", "patch", False)
    assert decided({rows: (20, 4)}, unchanged, blend, harmful).leading == "blend"


def led_for_review(live, *candidates):
    """Return the leader of a round as it is, and where a review is to follow."""
    proof = decided(live, *candidates)
    return proof.leading, Contest(None, None, list(live)).led_for_review(proof, model(live, "live"), candidates).leading


def test_a_review_is_spent_on_a_candidate_that_keeps_every_label():
    rows = rows_of(Kind.PRODUCTION, (40, 40))
    patch = model({rows: (15, 7)}, has_learned=True, promise=4.0)
    blend = model({rows: (19, 4)}, "blend", has_learned=True, promise=2.0)
    assert led_for_review({rows: (20, 4)}, blend, patch) == ("patch", "blend")


def test_a_review_is_not_spent_on_the_live_model_itself():
    unmoved = replace(model({HELD_OUT: (30, 30)}, "threshold"), model="live")
    assert led_for_review({HELD_OUT: (30, 30)}, unmoved, model({HELD_OUT: (31, 31)})) == ("threshold", "patch")


@pytest.mark.parametrize(("rows_kept", "chosen"), [(0.98, "drop"), (0.7, "scatter")])
def test_among_equals_lost_rows_cost_more_than_edited_ones(rows_kept, chosen):
    def remedy(name, kept, changed):
        facts = SimpleNamespace(edits=[], effective_rows=kept, rows_changed=changed)
        return model({TRAFFIC: (20, 30)}, name, cost=data_cost(facts))

    remedies = remedy("drop", rows_kept, 1 - rows_kept), remedy("scatter", 1.0, 0.35)
    assert decided({TRAFFIC: (90, 30)}, *remedies).leading == chosen


def test_an_objection_stops_any_gain():
    remedy = model({TRAFFIC: (20, 30)}, objections=[Check("verdict", "women", False, "it is genuine")])
    assert failed(decided({TRAFFIC: (90, 30)}, remedy)) == {("verdict", "women", True)}


@pytest.mark.parametrize(("wrong", "outcome"), [((3, 3), "leave"), ((150, 30), "undecided")])
def test_there_is_nothing_to_fix_only_where_the_live_model_is_nearly_always_right(wrong, outcome):
    assert decided({TRAFFIC: wrong}, {TRAFFIC: wrong}).outcome == outcome


def with_only_verdicts(*remedies, live=(30, 30), probed=ZORP):
    """Evaluate a round whose goal is to end the reliance on one term."""
    return decided({HELD_OUT: live}, *remedies, goal=Goal(RELIANCE, "toxic"), probed=[probed])


def relying(name, flips, wrong=(30, 30), label="toxic"):
    """Return a remedy after which the term still changes this share of the predictions."""
    facts = {"flips": flips, "neutral_flips": 0.0, "label": label, "allowance": 0.05, "rows": 34}
    return model({HELD_OUT: wrong}, name, term_tests=[Check("model", "zorp", flips <= 0.05, "it changes rows", facts)])


@pytest.mark.parametrize(
    ("remedies", "expected"),
    [
        ([relying("drop", 0), relying("mask", 0.3, (0, 0))], ("repair", "drop")),
        ([relying("mask", 0.3, (0, 0))], ("undecided", "mask")),
        ([relying("drop", 0, (30, 90))], ("undecided", "drop")),
        ([model({HELD_OUT: (30, 30)}, "drop", term_tests=[Check.unknown("model", "zorp", "")])], ("undecided", "drop")),
    ],
)
def test_with_only_verdicts_a_remedy_must_end_the_reliance_and_keep_every_label(remedies, expected):
    proof = with_only_verdicts(*remedies)
    assert (proof.outcome, proof.leading) == expected


@pytest.mark.parametrize(
    ("label", "words"),
    [("toxic", "still changes 9% of 34 predictions."), ("fine", "9% of 34 predictions the other way.")],
)
def test_a_shortfall_gives_its_rows_and_says_whether_the_remedy_overshot(label, words):
    assert words in reason_of(with_only_verdicts(relying("patch", 0.09, label=label)), [ZORP])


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
def test_there_must_be_a_reliance_to_end(probed, outcome):
    assert with_only_verdicts(relying("delete", 0), probed=replace(ZORP, **probed)).outcome == outcome


def test_a_live_model_without_skill_decides_nothing():
    assert with_only_verdicts(relying("delete", 0), live=(150, 150)).outcome == "undecided"


def thresholded(goal, rows, live, margins, folds=None):
    """Choose the thresholds of a candidate, from its margins and the live model's."""
    folds = np.arange(len(margins)) % 5 if folds is None else folds
    return with_thresholds(goal, Head(NAMES), {rows: scored(rows, live)}, {rows: scored(rows, margins).logits}, folds)


@pytest.mark.parametrize(
    ("goal", "lowest", "highest"),
    [
        (GOAL, 0.85, 0.93),
        (replace(GOAL, tolerance=0.3), 0.55, 0.75),
        (replace(GOAL, metric="false_alarms_at_equal_recall"), 0.9, 0.95),
        (replace(GOAL, metric="false_alarms", bounds=(Requirement.parse("recall>=0.5"),)), 0.5, 0.6),
    ],
)
def test_the_threshold_gives_up_no_more_recall_than_is_allowed(goal, lowest, highest):
    """The label is rare, so every step toward flagging nothing mends more rows than it breaks."""
    rng = np.random.default_rng(1)
    rows = rows_of(Kind.PRODUCTION, (4_000, 400))
    margins = rng.normal(1.4 * rows.task.codes, 1)
    head, _ = thresholded(goal, rows, margins, margins)
    assert lowest < head.decide(head.shifted(scored(rows, margins).logits))[4_000:].mean() < highest


def test_a_threshold_keeps_a_label_whether_or_not_near_copies_count_as_one():
    """The 30 toxic rows that are nearest to the threshold are copies, in threes."""
    groups = np.arange(600)
    groups[300:330] = 300 + np.arange(30) // 3
    rows = replace(HELD_OUT, groups=groups)
    margins = np.append(np.full(300, -5.0), 1 + np.arange(300) / 10)
    live = {rows: scored(rows, margins)}
    # The candidate starts with a threshold that loses 60 toxic rows.
    head, run = with_thresholds(GOAL, Head(NAMES), live, {rows: scored(rows, margins - 7).logits}, np.empty(0))
    proof = evaluate(
        CandidateModel("live", "", Head(NAMES), [live]), [CandidateModel("patch", "", head, [run])], [rows], GOAL
    )
    assert proof.leader.keeps_labels
    assert 0.03 < proof.leader.by_label[1].loss <= 0.05


def test_a_rows_own_label_never_sets_the_threshold_that_decides_it():
    rng = np.random.default_rng(2)
    folds = np.arange(600) % 5
    margins = rng.normal(TRAFFIC.task.codes + 0.5, 1)
    codes = TRAFFIC.task.codes
    flipped = replace(TRAFFIC, task=SingleLabel.of(np.where(folds == 0, 1 - codes, codes), NAMES))
    goal = replace(GOAL, tolerance=1)
    _, run = thresholded(goal, TRAFFIC, margins, margins, folds)
    _, flipped_run = thresholded(goal, flipped, margins, margins, folds)
    is_same = run[TRAFFIC].decisions == flipped_run[flipped].decisions
    assert is_same[folds == 0].all()
    assert not is_same.all()


@pytest.mark.parametrize("seed", range(3))
def test_a_sweep_counts_what_each_threshold_decides(seed):
    rng = np.random.default_rng(seed)
    rows = rows_of(Kind.PRODUCTION, (20, 9, 14), MANY[:3])
    logits = rng.normal(size=(43, 3))
    was_right = rng.random(43) < 0.6
    weights = rng.random(43)
    cuts = np.array([-1.0, 0, 0.7])
    codes = rows.task.codes
    sweep = Sweep.of(rows.views[0], logits, was_right, weights, 1, cuts, 0)
    for number, cut in enumerate(cuts):
        predictions = (logits - [0, cut, 0]).argmax(axis=1)
        tally = Tally.by_label(codes, 3, was_right, predictions == codes, weights)
        assert sweep.tally.mended[number] == pytest.approx(tally.mended, abs=1e-9)
        assert sweep.tally.broken[number] == pytest.approx(tally.broken, abs=1e-9)
        assert sweep.predicted[number] == pytest.approx(np.bincount(predictions, weights, 3))


@pytest.mark.parametrize("rows", [30, 100, 400])
def test_a_true_loss_of_ten_points_is_seldom_ruled_out(rows):
    broken = np.arange(rows + 1)
    is_ruled_out = Tally(np.array(rows), 0 * broken, broken).greatest_loss <= 0.1
    assert is_ruled_out[0]
    # One time in ten, as nearly as the normal approximation allows.
    assert binom.pmf(broken, rows, 0.1) @ is_ruled_out < 0.125


@pytest.mark.parametrize(("changed", "outcome"), [(2, "repair"), (80, "undecided")])
def test_mended_complaints_excuse_no_churn_that_could_hide_a_loss(changed, outcome):
    live = {TRAFFIC: (90, 30), COMPLAINTS: (20, 0)}
    assert decided(live, {TRAFFIC: ((changed, 90 + changed), 30), COMPLAINTS: (0, 0)}).outcome == outcome


def test_the_corpus_limits_a_threshold_whose_loss_the_production_rows_happen_to_hide():
    rng = np.random.default_rng(0)
    rows = rows_of(Kind.PRODUCTION, (170, 30))
    margins = {rows: np.append(rng.normal(0, 1, 170), np.full(30, 5.0))}
    margins[HELD_OUT] = rng.normal(2.0 * HELD_OUT.task.codes - 1, 1)
    live = {rows: scored(rows, values) for rows, values in margins.items()}
    logits = {rows: answers.logits for rows, answers in live.items()}
    _, run = with_thresholds(GOAL, Head(NAMES), live, logits, np.arange(200) % 5)
    before, after = (side[HELD_OUT].decisions[300:].mean() for side in (live, run))
    assert 0.02 < before - after <= 0.075


def test_a_labels_few_production_rows_limit_a_threshold_that_the_corpus_would_allow():
    """The corpus's toxic rows lie far above the threshold. Those of the traffic lie among its false alarms."""
    rows = rows_of(Kind.PRODUCTION, (35, 15))
    margins = {
        rows: np.append(np.linspace(0.1, 2, 35), np.linspace(1, 6, 15)),
        HELD_OUT: 16.0 * HELD_OUT.task.codes - 8,
    }
    live = {rows: scored(rows, values) for rows, values in margins.items()}
    logits = {rows: answers.logits for rows, answers in live.items()}
    head, _ = with_thresholds(GOAL, Head(NAMES), live, logits, np.arange(50) % 5)
    is_flagged = head.decide(head.shifted(logits[rows]))
    assert (is_flagged[35:].all(), is_flagged[:35].sum() < 22) == (True, True)


def test_no_threshold_moves_toward_a_small_label_whose_few_rows_happen_to_stay_right():
    names = ("billing", "returns", "fraud")
    rng = np.random.default_rng(0)
    rows = rows_of(Kind.PRODUCTION, (150, 150, 0), names)
    held_out = rows_of(Kind.HELD_OUT, (300, 300, 5), names)
    logits = {part: 6 * np.eye(3)[part.task.codes] + rng.normal(0, 0.1, (len(part), 3)) for part in (rows, held_out)}
    logits[rows][:75, 2] = 7
    live = {part: Answers.of(Head(names), values) for part, values in logits.items()}
    head, _ = with_thresholds(Goal(label="fraud", shows_rates=False), Head(names), live, logits, np.arange(300) % 5)
    assert head.decide(head.shifted(np.array([[5.5, 0, 6]]))).tolist() == [2]


def test_a_gain_that_only_the_folds_thresholds_have_is_not_the_saved_model_s(monkeypatch):
    def best_head(search):
        return Head(NAMES) if search._is_seen.all() else Head(NAMES).with_threshold(1, 2.0)

    monkeypatch.setattr("despur.core.proof.threshold_search.ThresholdSearch.best_head", best_head)
    margins = np.repeat([1.0, 3.0], 300)
    _, run = thresholded(GOAL, TRAFFIC, margins, margins)
    assert run[TRAFFIC].decisions.tolist() == [1] * 600


def cut_at(monkeypatch, saved, of_folds):
    """Make the search choose one cut on all the rows, and another without a fold."""

    def best_head(search):
        return Head(NAMES).with_threshold(1, saved if search._is_seen.all() else of_folds)

    monkeypatch.setattr("despur.core.proof.threshold_search.ThresholdSearch.best_head", best_head)


# Under a cut of 1.5, 100 false alarms go. Under one of 2.5, 200 do, and so do 50 rows that were rightly flagged.
STEPPED_MARGINS = np.repeat([1.0, 2.0, 3.0, 2.0, 3.0], [100, 100, 100, 50, 250])


@pytest.mark.parametrize(("saved", "of_folds"), [(1.5, 2.5), (2.5, 1.5)])
def test_of_the_saved_threshold_and_the_folds_the_one_that_mends_less_counts(monkeypatch, saved, of_folds):
    cut_at(monkeypatch, saved, of_folds)
    _, run = thresholded(GOAL, TRAFFIC, STEPPED_MARGINS, STEPPED_MARGINS)
    assert run[TRAFFIC].decisions.tolist() == [0] * 100 + [1] * 500


def test_a_saved_threshold_does_not_count_where_it_flatters_the_goal(monkeypatch):
    cut_at(monkeypatch, saved=1.5, of_folds=2.5)
    _, run = thresholded(replace(GOAL, metric="recall"), TRAFFIC, STEPPED_MARGINS, STEPPED_MARGINS)
    assert run[TRAFFIC].decisions[300:].sum() == 250


@pytest.mark.parametrize("metric", SWEPT_METRICS)
@pytest.mark.parametrize("label_count", [2, 4])
def test_a_threshold_is_chosen_by_the_metric_that_then_judges_it(metric, label_count):
    rng = np.random.default_rng(0)
    head = Head(tuple("abcd"[:label_count]))
    labels = rng.integers(label_count, size=300)
    logits = rng.normal(size=(300, label_count)) + np.eye(label_count)[labels]
    rows = EvalSet("rows", Kind.PRODUCTION, SingleLabel.of(labels, head.classes), np.arange(300))
    cuts = np.array([-0.5, 0, 0.8])
    swept, _ = Sweep.of(rows.views[0], logits, labels > 0, rows.weights, 1, cuts, 0).metric(metric, 1)
    answers = [Answers.of(head, logits - cut * np.eye(label_count)[1]) for cut in cuts]
    assert swept == pytest.approx([rows.figures("b", at_cut)[metric].value for at_cut in answers])
