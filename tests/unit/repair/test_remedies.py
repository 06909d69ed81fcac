import numpy as np
import pytest

from tests.support.remedies import case_of, repaired


def test_dropout_drops_a_row_by_its_occurrences():
    case = case_of(["y", "x", "x x", "x x x"] * 2_000, [0, 1] * 4_000, rate=0.4)
    assert repaired("dropout", case).weights.reshape(-1, 4).mean(axis=0) == pytest.approx(
        [1, 0.6, 0.36, 0.216], abs=0.03
    )


@pytest.mark.parametrize(("keep", "kept", "warns"), [(0.87, 87, False), (0.2, 50, True)])
def test_dropout_keeps_the_share_asked_for_or_warns(keep, kept, warns):
    repair = repaired("dropout", case_of(["y", "x"] * 50, [0, 0, 1, 1] * 25, keep=keep))
    assert (repair.weights.sum(), repair.weights[::2].all(), bool(repair.warnings)) == (kept, True, warns)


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
    assert (repair.apply(case.rows).texts.cells(), repair.weights.tolist(), repair.edits_input) == (
        texts,
        weights,
        edits_input,
    )


def test_scatter_moves_the_term_into_every_label():
    case = case_of(["y", "y", "y x"] * 600, [0, 1, 2] * 600)
    has_term = np.array(["x" in text for text in repaired("scatter", case).apply(case.rows).texts.cells()])
    assert has_term.sum() == 600
    assert has_term.reshape(-1, 3).mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.05)


def test_reweight_makes_each_term_independent_and_keeps_the_balance():
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 3_000, p=[0.5, 0.3, 0.2])
    holds = rng.random((2, 3_000)) < np.array([[0.1, 0.4, 0.1], [0.1, 0.2, 0.4]])[:, labels]
    weights = repaired(
        "reweight", case_of(["x " * one + "y" * other for one, other in holds.T.tolist()], labels, ("x", "y"))
    ).weights
    for rows in (*holds, labels >= 0):
        assert np.bincount(labels[rows], weights[rows]) / weights[rows].sum() == pytest.approx(
            np.bincount(labels) / 3_000, abs=1e-3
        )
    assert 0.1 <= weights.min() < weights.max() <= 10


def test_reweight_gives_no_weight_to_a_term_of_one_label():
    repair = repaired("reweight", case_of(["x", "y", "y", "y"], [1, 1, 0, 0]))
    assert repair.weights.tolist() == [0, 1.5, 0.75, 0.75]
    assert "one label only" in repair.warnings[0]


def test_a_control_makes_the_same_change_at_random():
    case = case_of(["x", "y", "y", "y"] * 100, [1, 1, 0, 0] * 100)
    by_balance, by_size = (repaired("drop", case).at_random(case, keep).weights for keep in (True, False))
    assert np.bincount(case.task.targets, by_balance).tolist() == [200, 100]
    assert 30 < by_balance[::4].sum() < 70
    assert (by_size.sum(), by_size[case.task.targets == 0].all()) == (300, False)
