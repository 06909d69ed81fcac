"""A patch of a transformer learns an order of the unlabelled log, which is better than the live model's."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import despur as api
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.repair.patch.labelled_rows import LabelledRows, rows_of_records
from despur.core.repair.patch.log_ranking import feedback_scores, probed_scores, ranking_of, rows_to_rank
from despur.core.repair.patch.settings import SETTINGS
from despur.core.workspace.storage.added_rows import kept_rows
from tests.conftest import Despur, generated_rows, write_rows
from tests.support.biased_reviews import fix
from tests.support.checkpoints import built, opened

pytestmark = pytest.mark.filterwarnings("ignore::despur.core.errors.DespurWarning")

LOG = [(text, "") for text, _ in generated_rows(300, 7)]
FALSE_ALARMS = [(text, "bad") for text, _ in generated_rows(12, 8, marker=None)]


def traffic(seed):
    """A tenth of the rows are positive. The states tell that better than the margins, in one direction of twenty."""
    rng = np.random.default_rng(seed)
    is_positive = rng.random(2_000) < 0.1
    margins = is_positive + rng.normal(size=2_000)
    states = 5 + rng.normal(size=(2_000, 20))
    states[:, 0] += 3 * is_positive
    return is_positive, margins, states


@pytest.mark.parametrize("seed", range(3))
def test_the_surely_flagged_rows_show_what_the_others_of_their_label_are_like(seed):
    is_positive, margins, states = traffic(seed)
    scores = feedback_scores(margins, states, states[:0], is_positive[:0])
    assert roc_auc_score(is_positive, scores) > roc_auc_score(is_positive, margins) + 0.05
    assert scores.std() == pytest.approx(margins.std())


def test_a_shortcut_that_fills_the_top_of_the_log_is_taken_down_by_its_complaints():
    _, margins, states = traffic(0)
    has_shortcut = np.arange(2_000) < 100
    margins[has_shortcut] += 2
    states[has_shortcut, 1] += 6
    alone = feedback_scores(margins, states, states[:0], np.zeros(0, bool))
    told = feedback_scores(margins, states, states[:10], np.zeros(10, bool))
    assert told[has_shortcut].mean() < alone[has_shortcut].mean() - 0.5


def test_rows_that_are_all_alike_get_finite_scores():
    assert np.isfinite(feedback_scores(np.ones(200), np.ones((200, 4)), np.ones((2, 4)), np.zeros(2, bool))).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_probe_of_the_corpus_orders_a_log_whose_states_lie_elsewhere(seed):
    is_positive, margins, states = traffic(seed)
    corpus_labels, _, corpus_states = traffic(seed + 10)
    scores = probed_scores(margins, states, corpus_states - 20, corpus_labels)
    assert roc_auc_score(is_positive, scores) > roc_auc_score(is_positive, margins) + 0.1


def test_a_corpus_of_one_label_leaves_the_order_as_it_is():
    _, margins, states = traffic(0)
    scores = probed_scores(margins, states, states, np.zeros(len(states), bool))
    assert scores == pytest.approx(margins - margins.mean())


@pytest.mark.parametrize("kind", ["bert", "distilbert", "deberta-v2", "modernbert", "gpt2", "llama", "albert", "t5"])
def test_a_row_has_the_same_state_alone_as_in_a_padded_batch(tmp_path, kind):
    built(tmp_path, kind)
    model = opened(tmp_path)
    rows = Rows.of(Texts.of([text for text, _ in LOG[:6]]), Tokenizer())
    assert model.has_inner_states
    with model.in_full_precision():
        logits, states = model.logits_and_states(rows)
        alone = np.vstack([model.logits_and_states(rows.take(np.array([row])))[1] for row in range(6)])
        assert logits == pytest.approx(model.logits(rows), abs=1e-4)
    assert states == pytest.approx(alone, abs=1e-3)
    assert np.ptp(states, axis=0).min() > 0


def test_a_network_that_orders_its_states_otherwise_is_not_read(tmp_path):
    built(tmp_path, "xlnet")
    assert not opened(tmp_path).has_inner_states


@pytest.fixture(scope="module")
def audited_transformer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranked")
    built(folder / "model")
    cli = Despur(folder / "workspace")
    cli("audit", write_rows(folder / "data.csv", generated_rows(120)), "--model", f"hf:{folder / 'model'}")
    return cli


@pytest.fixture
def model_and_corpus(audited_transformer):
    project = api.open(audited_transformer.workspace)._project
    return project.models.get(project.models.resolve(None)), project.workspace.corpus


def test_the_log_is_ranked_only_while_a_label_has_few_taught_rows(model_and_corpus):
    model, corpus = model_and_corpus

    def ranked(good_rows, log=LOG):
        further = [(text, "good") for text, _ in generated_rows(good_rows, 9)]
        return rows_to_rank(model, corpus, LabelledRows.of(corpus, FALSE_ALARMS, (), (), further), log)

    assert len(ranked(9)) > 250
    assert ranked(10) == ranked(0, LOG[:99]) == []


def test_no_complaint_and_no_row_with_a_spurious_term_is_ranked(model_and_corpus):
    model, corpus = model_and_corpus
    log = LOG + [(text, "") for text, _ in FALSE_ALARMS]
    ranked = rows_to_rank(model, corpus, LabelledRows.of(corpus, FALSE_ALARMS, (), ("zorp",)), log)
    assert len(ranked) > 200
    assert set(ranked) <= {record for record in LOG if "zorp" not in record[0]}


def test_the_new_order_is_anchored_to_how_many_rows_the_live_model_flags(model_and_corpus):
    model, corpus = model_and_corpus
    rows, _ = rows_of_records(corpus, [(text, "bad") for text, _ in LOG])
    live = model.with_shifts((0.0, -float(np.quantile(np.diff(model.logits(rows)), 0.7))))
    ranking = ranking_of(live, corpus, LabelledRows.of(corpus, FALSE_ALARMS, (), ()), LOG)
    flagged_before = live.predict(rows) == 1
    flagged_after = np.diff(ranking.logits).ravel() > -SETTINGS.lowering_of_the_log
    assert 0 < flagged_before.sum() < len(LOG)
    assert abs(flagged_after.sum() - (1 - SETTINGS.share_of_flags_to_drop) * flagged_before.sum()) <= 1
    assert (flagged_after != flagged_before).sum() > 1


def test_a_label_that_judges_a_fold_does_not_reach_it_through_the_log(model_and_corpus):
    model, corpus = model_and_corpus

    def logits_with(label):
        production = [(text, label) for text, _ in generated_rows(30, 9)]
        return ranking_of(model, corpus, LabelledRows.of(corpus, FALSE_ALARMS, production, ()), LOG).logits

    assert (logits_with("bad") == logits_with("good")).all()


def test_a_lost_patch_is_made_again_from_the_same_rows_of_the_log(audited_transformer, tmp_path, monkeypatch):
    monkeypatch.setattr("despur.core.models.transformer.tuner._STEPS", 6)
    monkeypatch.setattr("despur.core.models.transformer.tuner._LEAST_STEPS", 3)
    cli = audited_transformer.copied_to(tmp_path / "workspace")
    log = write_rows(Path("log.csv"), [[text] for text, _ in LOG], ["text"])
    answers = [row["label"] for row in cli("predict", log)["predictions"]]
    usual, other = sorted(["bad", "good"], key=answers.count, reverse=True)
    complaints = [(text, other) for (text, _), answer in zip(LOG, answers, strict=True) if answer == usual][:5]
    fix(cli, "--errors", write_rows(Path("wrong.csv"), complaints), "--production", log)

    def patch():
        models = api.open(cli.workspace)._project.models
        name, recipe = next(entry for entry in models.recipes().items() if entry[1].patch and not entry[1].shifts)
        return (
            name,
            recipe.patch,
            models.get(name).logits(Rows.of(Texts.of([text for text, _ in LOG[:20]]), Tokenizer())),
        )

    name, recipe, logits = patch()
    assert len(kept_rows(cli.workspace, recipe.ranked)) > 250
    assert (cli.workspace / "production" / f"{recipe.ranked}.json").exists()
    stored = list((cli.workspace / "derived").glob(f"*/{name}*.safetensors"))
    assert stored
    for path in stored:
        path.unlink()
    assert patch()[2] == pytest.approx(logits, abs=1e-3)
