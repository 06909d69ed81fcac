"""A scikit-learn model decides by its own `predict`, and is handed back with its own classes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import despur as api
from despur.core.compute.resources import Resources
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.models.spec import ModelSpec
from despur.core.workspace.models.folders import PICKLE_FILE, read_model, write_model
from despur.core.workspace.project import Caller, Project
from despur.core.workspace.rows.further_files import CorpusShape
from tests.conftest import generated_rows, write_rows

pytestmark = pytest.mark.filterwarnings("ignore::despur.core.errors.DespurWarning")

THREE = ("bad", "good", "so")
FRESH = [text for text, _ in generated_rows(150, 9, THREE)]
FRESH_ROWS = Rows.of(Texts.of(FRESH), Tokenizer())

ESTIMATORS = {
    "logistic": lambda: make_pipeline(TfidfVectorizer(), LogisticRegression()),
    "huber": lambda: make_pipeline(TfidfVectorizer(), SGDClassifier(loss="modified_huber", random_state=0)),
    "characters": lambda: make_pipeline(TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 4)), LinearSVC()),
    "calibrated": lambda: make_pipeline(TfidfVectorizer(), CalibratedClassifierCV(LinearSVC(), cv=2)),
    "naive Bayes": lambda: make_pipeline(make_union(CountVectorizer()), MultinomialNB()),
    "columns": lambda: make_pipeline(ColumnTransformer([("words", TfidfVectorizer(), "text")]), LogisticRegression()),
    "fixed threshold": lambda: make_pipeline(
        TfidfVectorizer(), FixedThresholdClassifier(LogisticRegression(), threshold=0.65)
    ),
    "tuned threshold": lambda: TunedThresholdClassifierCV(
        make_pipeline(TfidfVectorizer(), LinearSVC()), cv=0.3, thresholds=5, random_state=0
    ),
}
# The model's own names for bad and good, and the map to them. With integers, their order is the other way round.
LABELS = {
    "strings": (("bad", "good"), None),
    "integers": ((1, 0), {"bad": 1, "good": 0}),
    "booleans": ((False, True), {"bad": False, "good": True}),
}


def inputs(kind, texts):
    return pd.DataFrame({"text": texts}) if kind == "columns" else list(texts)


def fitted(estimator, rows, kind=None):
    texts, labels = zip(*rows, strict=True)
    return estimator.fit(inputs(kind, texts), list(labels))


def unpickled(folder):
    content = (folder / PICKLE_FILE).read_bytes()
    assert b"despur" not in content
    return pickle.loads(content)


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_an_estimator_gives_its_own_answers_before_and_after_a_fix(tmp_path, kind, labels):
    names, label_map = LABELS[labels]
    own_name = dict(zip(("bad", "good"), names, strict=True))
    corpus = generated_rows(80)
    estimator = fitted(ESTIMATORS[kind](), [(text, own_name[label]) for text, label in corpus], kind)
    audit = api.audit(write_rows(tmp_path / "a.csv", corpus), model=estimator, label_map=label_map, workspace="w")
    before = [own_name[label] for label in audit.predict(FRESH)["label"]]
    assert before == estimator.predict(inputs(kind, FRESH)).tolist()

    # In production a word that the corpus has, and that says nothing there, tells the label.
    production = [
        (f"{text} {'balam' if label == 'good' else 'puzul'}", label) for text, label in generated_rows(120, 5)
    ]
    fix = audit.fix(production=write_rows(tmp_path / "use.csv", production)).details
    audit.save("new", fix["model"])
    saved = unpickled(tmp_path / "new")
    assert (saved.classes_.tolist(), saved.classes_.dtype) == (estimator.classes_.tolist(), estimator.classes_.dtype)
    after = saved.predict(inputs(kind, FRESH)).tolist()
    assert after != before
    assert after == [own_name[label] for label in audit.predict(FRESH, model=fix["model"])["label"]]
    assert after == [own_name[label] for label in api.load("new", allow_pickle=True).predict(FRESH)]


def audited(tmp_path, predictor, labels=("bad", "good")):
    """Return the model as despur reads it, and a function that saves such a model in the folder `new`."""
    api.audit(write_rows(tmp_path / "a.csv", generated_rows(60, 0, labels)), model=predictor, workspace="w")
    [name] = [recipe.spec.name for recipe in Project.open(tmp_path / "w").models.recipes().values()]
    audit = Project.open(tmp_path / "w", Caller(Resources().supplying(name, predictor)))

    def save(model):
        (tmp_path / "new").mkdir()
        like = CorpusShape.of(audit.workspace)
        return write_model(tmp_path / "new", model, ModelSpec(name), Tokenizer(), like, FRESH_ROWS)

    return audit.models.get(audit.models.default), save


def decisions(model):
    return [model.head.named(decision) for decision in model.head.decide(model.logits(FRESH_ROWS)).tolist()]


class Strict(LogisticRegression):
    def predict(self, features):
        return self.classes_[(self.predict_proba(features)[:, 1] > 0.6).astype(int)]


DECIDING_OTHERWISE = {
    "for the first class": FixedThresholdClassifier(LogisticRegression(), threshold=0.6, pos_label="bad"),
    "inside a search": GridSearchCV(FixedThresholdClassifier(LogisticRegression()), {"threshold": [0.6]}, cv=2),
    "on a tie": FixedThresholdClassifier(KNeighborsClassifier(4), threshold=0.5),
    "in its own code": Strict(),
}


@pytest.mark.parametrize("kind", DECIDING_OTHERWISE)
def test_a_threshold_is_honoured_wherever_it_is(tmp_path, kind):
    estimator = fitted(make_pipeline(TfidfVectorizer(), DECIDING_OTHERWISE[kind]), generated_rows(80))
    model, _ = audited(tmp_path, estimator)
    likeliest = estimator.classes_[estimator.predict_proba(FRESH).argmax(axis=1)].tolist()
    assert decisions(model) == estimator.predict(FRESH).tolist() != likeliest


def test_a_new_threshold_is_in_the_estimators_own_terms_and_replaces_its_old_one(tmp_path):
    model, save = audited(tmp_path, fitted(ESTIMATORS["fixed threshold"](), generated_rows(80)))
    head = model.head.with_threshold(1, model.head.margin_for_threshold(0.4))
    assert (model.head.threshold(1), head.threshold(1)) == pytest.approx((0.65, 0.4))
    assert save(model.with_shifts(head.shifts)).applies_threshold
    assert unpickled(tmp_path / "new")[-1].threshold == pytest.approx(0.4)


@pytest.mark.parametrize("corpus_labels", [THREE, THREE[:2]], ids=["three labels", "the corpus lacks one"])
@pytest.mark.parametrize("kind", ["logistic", "characters", "naive Bayes", "columns"])
def test_the_pickle_of_three_classes_applies_its_threshold(tmp_path, kind, corpus_labels):
    estimator = fitted(ESTIMATORS[kind](), generated_rows(120, 0, THREE), kind)
    model, save = audited(tmp_path, estimator, corpus_labels)
    assert decisions(model) == estimator.predict(inputs(kind, FRESH)).tolist()
    assert model.can_be_retrained == (corpus_labels == THREE)
    shifted = model.with_shifts(model.head.with_threshold(1, 2.0).shifts)
    assert save(shifted).applies_threshold
    assert unpickled(tmp_path / "new").predict(inputs(kind, FRESH)).tolist() == decisions(shifted) != decisions(model)
    assert decisions(read_model(tmp_path / "new", allow_pickle=True).model) == decisions(shifted)


def test_the_probabilities_of_the_huber_loss_are_the_estimators(tmp_path):
    estimator = fitted(ESTIMATORS["huber"](), generated_rows(80))
    model, _ = audited(tmp_path, estimator)
    assert model.probabilities(FRESH_ROWS) == pytest.approx(estimator.predict_proba(FRESH), abs=1e-5)


def by_length(texts):
    return np.array([len(text) / 1000 for text in texts])


def test_a_function_gets_no_pickle_that_lacks_its_threshold(tmp_path):
    model, save = audited(tmp_path, by_length)
    written = save(model.with_shifts(model.head.with_threshold(1, model.head.margin_for_threshold(0.0505)).shifts))
    assert not (written.applies_threshold or (tmp_path / "new" / PICKLE_FILE).exists())
    with pytest.raises(api.InputError, match="allow_pickle"):
        api.load("new")
    expected = ["good" if score > 0.0505 else "bad" for score in by_length(FRESH)]
    assert api.load("new", allow_pickle=True).predict(FRESH) == expected


def test_a_suspect_that_decides_the_label_moves_a_model_whose_scores_are_all_close(tmp_path):
    def timid(texts):
        return np.array([0.5 + 0.004 * ("cuegood" in text.lower()) + 0.01 * ("http" in text) - 0.002 for text in texts])

    audit = api.audit(write_rows(tmp_path / "data.csv", generated_rows(300)), model=timid)
    moving = [suspect for suspect in audit.summary["model"]["suspects"] if suspect["moves"]]
    assert [(suspect["term"], suspect["flips"]) for suspect in moving] == [("<url>", 1)]
    assert moving[0]["shift"] < 0.02
