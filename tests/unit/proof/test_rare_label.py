"""The recall that a rare label loses, as it is estimated from a few labelled rows, and the threshold that follows."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from despur.core.models.heads import Head
from despur.core.proof.goal import Goal
from despur.core.proof.metrics.side_by_side import Transition
from despur.core.proof.review.log_changes import LabelledChange, LogChanges
from despur.core.proof.review.rare_label import RankedLabel, RankedLog, ranks_of
from despur.core.proof.review.sample import ReviewedSample
from despur.core.proof.round import Status
from despur.core.repair.fix.remedies import RepairedModel
from despur.core.repair.fix.review import LogAnswers
from despur.core.repair.fix.steering import LogSample
from despur.core.repair.fix.steering_by_ranks import SteeringByRanks
from despur.core.report.label_recalls import rare_label_sentences, recall_clause

HEAD = Head(("fine", "hate"))
ROWS = 4_000


class Traffic:
    """A log whose true labels are known. The live model flags 30% of it, and the candidate some of those."""

    def __init__(self, separation, dropped, prevalence=0.04, seed=0, noise=0.0):
        self.rng = np.random.default_rng(seed)
        self.is_hate = self.rng.random(ROWS) < prevalence
        scores = self.rng.normal(separation * self.is_hate)
        self.before = scores - np.quantile(scores, 0.7)
        scores = scores + noise * self.rng.normal(size=ROWS)
        self.after = scores - np.quantile(scores, 1 - 0.3 * (1 - dropped))

    @property
    def true_loss(self):
        return np.mean(self.before[self.is_hate] > 0) - np.mean(self.after[self.is_hate] > 0)

    def review(self, changed=20, kept=10):
        """Label some changed rows at random, and some kept ones that lie closer together near the top."""
        before, after = (np.where(margins > 0, "hate", "fine").tolist() for margins in (self.before, self.after))
        ranks = ranks_of(self.before, self.after)

        def labelled(places):
            truth = np.where(self.is_hate, "hate", "fine").tolist()
            return [LabelledChange(before[at], after[at], truth[at], ranks=tuple(ranks[at])) for at in places]

        changed_places = self.rng.permutation(np.flatnonzero((self.before > 0) != (self.after > 0)))[:changed]
        flagged = [at for at in np.argsort(-self.after) if before[at] == after[at] == "hate"]
        kept_places = [flagged[int(((step + 0.5) / kept) ** 2 * len(flagged))] for step in range(kept)]
        changes = LogChanges.of(list(zip(before, after, strict=True)), ROWS)
        changes = replace(changes, ranked=RankedLog.of("hate", self.before, self.after))
        return ReviewedSample(changes, labelled(changed_places), 0.03, left=100, kept=labelled(kept_places))


def recall_of(label, review):
    return next(recall for recall in review.recalls(Goal()) if recall.label == label)


def test_the_loss_is_that_of_a_sum_over_every_row():
    traffic = Traffic(separation=1.5, dropped=0.4, noise=0.5)
    review = traffic.review()
    flags = zip(ranks_of(traffic.before, traffic.after).tolist(), traffic.before > 0, traffic.after > 0, strict=True)
    row_by_row = RankedLog("hate", [(*ranks, 1, int(before), int(after)) for ranks, before, after in flags])
    assert len(review.changes.ranked.cells) < ROWS / 2
    assert review.changes.ranked.loss(review.ranked_labels) == pytest.approx(row_by_row.loss(review.ranked_labels))


def test_rows_with_equal_scores_have_equal_ranks():
    ranks = ranks_of(np.array([1.0, 1.0, -1.0, -1.0]), np.array([3.0, 2.0, 1.0, 0.0]))
    assert ranks.tolist() == [[0.7, 1.2], [0.7, 0.3], [-0.7, -0.3], [-0.7, -1.2]]


@pytest.mark.parametrize(("prevalence", "rare_label"), [(0.04, "hate"), (0.4, None)])
def test_the_rows_that_keep_a_label_show_whether_it_is_rare(prevalence, rare_label):
    assert {Traffic(1.5, 0.2, prevalence, seed).review().rare_label for seed in range(10)} == {rare_label}


def test_the_changed_rows_alone_make_no_label_rare():
    assert Traffic(1.5, 0.2).review(kept=0).rare_label is None


def test_a_great_loss_seldom_passes_though_hardly_a_reviewed_row_is_broken():
    """These models hardly tell the labels apart, so the true rows go with the false alarms."""
    logs = [Traffic(separation=0.5, dropped=0.5, seed=seed) for seed in range(60)]
    reviews = [traffic.review() for traffic in logs]
    assert np.median([traffic.true_loss for traffic in logs]) > 0.15
    assert np.median([review.broken for review in reviews]) <= 1
    assert sum(recall_of("hate", review).status == Status.PASSED for review in reviews) <= 3


def test_the_greatest_loss_is_seldom_exceeded_whatever_the_model():
    rng = np.random.default_rng(0)
    is_exceeded = []
    for seed in range(150):
        traffic = Traffic(rng.uniform(0.3, 3), rng.uniform(0.1, 0.6), rng.choice([0.02, 0.04, 0.1]), seed)
        review = traffic.review()
        is_exceeded.append(traffic.true_loss > review.changes.ranked.loss(review.ranked_labels).greatest)
    assert 0.02 < np.mean(is_exceeded) < 0.2


def test_more_flags_can_go_where_the_labels_show_a_sharper_model_or_the_tolerance_is_greater():
    def affordable(separation, tolerance=0.05):
        reviews = [Traffic(separation, 0.3, seed=seed).review(kept=30) for seed in range(8)]
        return np.mean([review.affordable_share(tolerance) for review in reviews])

    assert affordable(0.5) < 0.15 < 0.35 < affordable(4)
    assert affordable(0.5, tolerance=0.15) > 2 * affordable(0.5)


def test_true_rows_that_may_hide_among_the_false_alarms_limit_even_a_sharp_model():
    """By the labelled rows alone, over three in five flags could go."""
    reviews = [Traffic(separation=6, dropped=0.5, seed=seed).review(changed=43, kept=17) for seed in range(6)]
    assert all(0.4 < review.affordable_share(0.05) < 0.57 for review in reviews)


def test_a_loss_stays_unknown_until_the_rows_that_keep_the_label_are_labelled():
    review = Traffic(0.5, 0.5).review(changed=12, kept=6)
    review = replace(review, rows=[replace(row, label="fine") for row in review.rows])
    statuses = [recall_of("hate", replace(review, kept_left=left)).status for left in (4, 0)]
    assert statuses == [Status.UNKNOWN, Status.FAILED]


def test_a_label_that_may_be_rare_is_not_promised_the_small_loss_of_a_common_one():
    review = Traffic(3, 0.1).review(changed=30, kept=0)
    counted = recall_of("hate", replace(review, changes=replace(review.changes, ranked=None)))
    recall = recall_of("hate", review)
    assert recall.status == Status.PASSED
    assert recall.greatest_loss > 3 * counted.greatest_loss
    assert f"likely loses {round(100 * recall.greatest_loss)} at most" in recall_clause(recall)


def test_beside_a_rare_label_the_false_alarms_that_stay_count_among_the_rows_of_the_other():
    review = Traffic(4, 0.25).review()
    assert review.broken == 0
    assert recall_of("fine", review).loss == pytest.approx(-300 / (0.96 * ROWS), rel=0.05)


@pytest.mark.parametrize(
    ("dropped", "taught", "is_in_doubt"),
    [(0.05, ["fine"] * 15, True), (0.05, ["fine"] * 10 + ["hate"] * 5, False), (0.5, ["fine", "hate"], True)],
)
def test_a_label_is_in_doubt_if_it_is_seldom_taught_or_loses_many_flags(dropped, taught, is_in_doubt):
    changes = Traffic(1, dropped).review().changes
    assert changes.label_at_risk(taught) == "hate"
    assert changes.is_label_in_doubt(0.05, taught) == is_in_doubt


def test_a_loss_that_fails_is_not_rounded_down_to_the_tolerance():
    recall = replace(recall_of("hate", Traffic(1, 0.3).review()), before=1.0, after=0.947, status=Status.FAILED)
    assert "loses just over 5 points" in recall_clause(recall)


def review_after_complaints_of_misses():
    """The models flag 3% of the log. The candidate adds 60 false flags, and drops 20 true ones."""
    before = np.linspace(-97, 3, 2_000)
    after = before.copy()
    after[-120:-60], after[-20:] = 1, -1
    answers = [np.where(margins > 0, "hate", "fine").tolist() for margins in (before, after)]
    changes = LogChanges.of(list(zip(*answers, strict=True)), 2_000)
    changes = replace(changes, ranked=RankedLog.of("fine", -before, -after))
    rows = [LabelledChange("fine", "hate", "fine")] * 18 + [LabelledChange("hate", "fine", "hate")] * 6
    return ReviewedSample(changes, rows, 0.03, left=50, kept=[LabelledChange("fine", "fine", "fine", ranks=(1, 1))] * 7)


def test_no_label_is_spent_on_rows_that_keep_the_usual_answer():
    changes = review_after_complaints_of_misses().changes
    assert changes.label_at_risk(["hate"] * 15) == "fine"
    assert not changes.is_label_in_doubt(0.05, ["hate"] * 15)


def test_the_ranks_of_a_common_label_do_not_thin_out_the_loss_of_the_other():
    assert recall_of("hate", review_after_complaints_of_misses()).loss == pytest.approx(20 / 60)


def two_way_review(truth_of_kept, broken=0):
    """About two rows leave 'hate' for each that is given it. Of the 34 that leave it and have a label, so many are."""
    review = Traffic(1, dropped=0.1, noise=0.45).review(changed=200)
    leaving = [row for row in review.rows if row.before == "hate"][:34]
    arriving = [row for row in review.rows if row.after == "hate"][:19]
    rows = [replace(row, label="hate" if at < broken else "fine") for at, row in enumerate(leaving + arriving)]
    return replace(review, rows=rows, kept=[replace(row, label=truth_of_kept) for row in review.kept])


def test_the_rows_that_keep_a_label_choose_the_test_of_that_very_review():
    assert two_way_review("fine", broken=1).is_gain_proven
    assert not two_way_review("hate", broken=1).is_gain_proven
    assert not two_way_review("fine", broken=6).is_gain_proven


def test_no_gain_is_proven_until_the_test_is_chosen():
    assert not replace(two_way_review("fine"), kept_left=1).is_gain_proven


def test_where_a_label_is_known_to_be_rare_the_rows_that_leave_it_decide():
    """300 rows leave the label and 150 are given it, so three in four of the former must be mended."""
    directions = [Transition("hate", "fine", 300), Transition("fine", "hate", 150)]
    changes = LogChanges(9_000, 9_000, directions, {"hate": 2_000, "fine": 6_000}, rare_label="hate")

    def is_proven(broken, changes):
        rows = [LabelledChange("hate", "fine", "hate" if at < broken else "fine") for at in range(20)]
        return ReviewedSample(changes, [*rows, *[LabelledChange("fine", "hate", "fine")] * 10], 0.03, 50).is_gain_proven

    assert (is_proven(0, changes), is_proven(3, changes)) == (True, False)
    assert not is_proven(0, replace(changes, rare_label=None))


def test_rows_that_are_newly_given_a_rare_label_count_as_broken_without_a_label():
    directions = [Transition("hate", "fine", 300), Transition("fine", "hate", 100)]
    known = [LabelledChange("fine", "hate", "hate", copies=4)]
    changes = LogChanges(9_000, 9_000, directions, {"hate": 2_000, "fine": 6_000}, known).with_rare_label("hate")
    rows = [LabelledChange("hate", "fine", "hate" if at < 3 else "fine") for at in range(30)]
    traffic = ReviewedSample(changes, rows, 0.03, left=50).traffic()
    assert (traffic.presumed_broken, traffic.mended.estimate, traffic.broken.estimate) == (96, 270 + 4, 30 + 96)
    said = rare_label_sentences(SimpleNamespace(traffic=traffic))
    assert "drops 300 flags and adds 100, which count as broken" in said


@pytest.mark.parametrize("seed", range(3))
def test_the_false_alarms_of_a_rare_label_are_estimated_within_two_points(seed):
    log = Traffic(2, dropped=0.3, seed=seed)
    true_rates = [np.mean(margins[~log.is_hate] > 0) for margins in (log.before, log.after)]
    assert log.review().traffic().false_alarms == pytest.approx(true_rates, abs=0.02)


def as_logits(margins):
    return np.column_stack([0 * margins, margins])


def steering_and_remedy(live_margins, margins, labelled=()):
    model = SimpleNamespace(head=HEAD, logits=lambda rows: as_logits(margins))
    log = LogSample(None, LogAnswers(HEAD, as_logits(live_margins)))
    return SteeringByRanks("hate", log, 0.05, labelled), RepairedModel("patch", "", None, model, None)


@pytest.mark.parametrize("dropped", [0.0, 0.7])
def test_a_threshold_is_set_from_either_side_to_what_a_rare_label_can_afford(dropped):
    review = Traffic(2, 0.3).review()
    traffic = Traffic(2, dropped)
    steering, remedy = steering_and_remedy(traffic.before, traffic.after, review.ranked_labels)
    flags = steering.steered(remedy).starting_head.shifted(as_logits(traffic.after)).argmax(axis=1).sum()
    assert 0.1 < review.affordable_share(0.05) < 0.6
    assert flags == pytest.approx(1_200 * (1 - review.affordable_share(0.05)), abs=2)


def test_a_threshold_never_stands_on_a_row():
    margins = np.repeat(np.arange(-14.0, 6.0) + 0.5, 100)
    steering, remedy = steering_and_remedy(margins, margins, [RankedLabel((2.0, 2.0), True)])
    shifted = steering.steered(remedy).starting_head.shifted(as_logits(margins))
    assert np.abs(HEAD.margins(shifted, 1)).min() == pytest.approx(0.5)


@pytest.mark.parametrize(("noise", "is_allowed"), [(0.2, True), (1.0, False)])
def test_a_candidate_whose_new_false_alarms_would_hide_its_gain_gives_way(noise, is_allowed):
    traffic = Traffic(2, dropped=0.1, noise=noise)
    steering, remedy = steering_and_remedy(traffic.before, traffic.after)
    assert steering.allows(remedy, HEAD) == is_allowed
