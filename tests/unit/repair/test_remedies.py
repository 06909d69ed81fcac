"""Each remedy changes the weights or the text of a few literal rows as it promises."""

import numpy as np
import pytest

from tests.support.remedies import case_of, repaired


def test_dropout_drops_a_row_by_its_occurrences():
    case = case_of(["y", "x", "x x", "x x x"] * 2_000, [0, 1] * 4_000, rate=0.4)
    kept_by_occurrences = repaired("dropout", case).weights.reshape(-1, 4).mean(axis=0)
    assert kept_by_occurrences == pytest.approx([1, 0.6, 0.36, 0.216], abs=0.03)


@pytest.mark.parametrize(("keep", "kept_rows", "warns"), [(0.87, 87, False), (0.2, 50, True)])
def test_dropout_keeps_the_share_asked_for_or_warns(keep, kept_rows, warns):
    repair = repaired("dropout", case_of(["y", "x"] * 50, [0, 0, 1, 1] * 25, keep=keep))
    weights_without_the_term = repair.weights[::2]
    assert repair.weights.sum() == kept_rows
    assert weights_without_the_term.all()
    assert bool(repair.warnings) == warns


@pytest.mark.parametrize(
    ("name", "texts", "weights", "edits_input"),
    [
        ("drop", ["A x", "b http://c.d e", "f"], [0, 0, 1], False),
        ("delete", ["A", "b e", "f"], [1, 1, 1], True),
        ("mask", ["A xxmask", "b xxmask e", "f"], [1, 1, 1], True),
    ],
)
def test_drop_delete_and_mask(name, texts, weights, edits_input):
    case = case_of(["A x", "b http://c.d e", "f"], [0, 1, 2], ("x", "<url>"))
    repair = repaired(name, case)
    assert repair.apply(case.rows).texts.cells() == texts
    assert repair.weights.tolist() == weights
    assert repair.edits_input == edits_input


def test_scatter_moves_the_term_into_every_label():
    case = case_of(["y", "y", "y x"] * 600, [0, 1, 2] * 600)
    texts = repaired("scatter", case).apply(case.rows).texts.cells()
    has_term = np.array(["x" in text for text in texts])
    share_by_label = has_term.reshape(-1, 3).mean(axis=0)
    assert has_term.sum() == 600
    assert share_by_label == pytest.approx([1 / 3] * 3, abs=0.05)


def test_reweight_makes_each_term_independent_and_keeps_the_balance():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 3_000, p=[0.5, 0.3, 0.2])
    rates_by_term_and_label = np.array([[0.1, 0.4, 0.1], [0.1, 0.2, 0.4]])
    has_x, has_y = rng.random((2, 3_000)) < rates_by_term_and_label[:, labels]
    texts = np.char.add(np.where(has_x, "x ", ""), np.where(has_y, "y", "")).tolist()

    weights = repaired("reweight", case_of(texts, labels, ("x", "y"))).weights

    priors = np.bincount(labels) / 3_000
    every_row = np.ones(3_000, bool)
    for rows in (has_x, has_y, every_row):
        label_shares = np.bincount(labels[rows], weights[rows]) / weights[rows].sum()
        assert label_shares == pytest.approx(priors, abs=1e-3)
    assert 0.1 <= weights.min() < weights.max() <= 10


def test_reweight_gives_no_weight_to_a_term_of_one_label():
    repair = repaired("reweight", case_of(["x", "y", "y", "y"], [1, 1, 0, 0]))
    assert repair.weights.tolist() == [0, 1.5, 0.75, 0.75]
    assert "one label only" in repair.warnings[0]


def test_a_control_makes_the_same_change_at_random():
    case = case_of(["x", "y", "y", "y"] * 100, [1, 1, 0, 0] * 100)
    repair = repaired("drop", case)

    same_balance = repair.at_random(case, keep_balance=True).weights
    kept_rows_with_the_term = same_balance[::4].sum()
    assert np.bincount(case.task.targets, same_balance).tolist() == [200, 100]
    assert 30 < kept_rows_with_the_term < 70

    same_size = repair.at_random(case, keep_balance=False).weights
    assert same_size.sum() == 300
    assert not same_size[case.task.targets == 0].all()
