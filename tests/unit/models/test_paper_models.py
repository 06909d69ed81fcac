"""The models, word vectors and tests of explanations from Arras et al."""

import sys

import numpy as np
import pytest
from gensim.models import FastText, KeyedVectors
from gensim.models.fasttext import save_facebook_model
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from benchmarks.contest import Contest
from benchmarks.peers import PaddedRows, captum_relevance
from despur.core.corpus.corpus import Corpus
from despur.core.errors import InputError
from despur.core.explain.explanatory_power import WEIGHTINGS, neighbour_accuracies
from despur.core.files.vector_files import read_vectors
from despur.core.models.cnn.packed_network import PackedNetwork
from despur.core.models.cnn.packed_trainer import PackedTrainer
from despur.core.models.heads import head_for
from despur.core.models.model import Rule
from despur.core.workspace.project import Project
from tests.conftest import FILLER, generated_rows, write_rows

WORDS = [*FILLER, "zorp", "Cuegood"]
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 8)).astype(np.float32)


def write_vectors(path, **form):
    vectors = KeyedVectors(8)
    vectors.add_vectors(WORDS, VECTORS)
    vectors.save_word2vec_format(str(path), **form)
    return path


def test_lrp_equals_captum():
    contest = Contest(Corpus.from_lists(*zip(*generated_rows(300), strict=True)))
    trainer = PackedTrainer(contest.learner(), contest.settings, head_for(contest.corpus.task))
    trainer.train(np.tile(contest.order(0), 10))
    relevance = PackedNetwork(trainer.weights()).relevance(contest.rows, Rule(), np.ones(300, np.int32))[1]
    assert np.abs(relevance).max() > 1
    assert relevance == pytest.approx(
        captum_relevance(trainer.weights(), PaddedRows(contest.rows), 100, False), abs=1e-4
    )


@pytest.mark.parametrize(
    ("name", "shape"), [("cnn1", (1, 600, 300)), ("cnn2", (2, 800, 300)), ("cnn3", (3, 600, 300)), ("svm", None)]
)
def test_each_model_is_scanned_explained_and_tried(despur, tmp_path, name, shape):
    path = write_rows(
        tmp_path / "a.csv", [(f"From: zorp\n\n{text}", label) for text, label in generated_rows(450, labels="abc")]
    )
    model = despur("audit", path, "--preset", "arras", "--model", name, "--epochs", 3)["model"]
    assert shape is None or Project.open(despur.workspace).models.get(model["id"]).weights.kernel.shape == shape
    assert model["accuracy"] > 0.7
    assert "zorp" in [word["term"] for word in despur("words", "--top", 3)["words"]["c"]]
    explained = despur("explain", "balam zorp cuea", "--delta", 1)
    assert sum(token["relevance"] for token in explained["tokens"]) == pytest.approx(explained["score"], abs=1e-3)
    despur("mark", "zorp")
    assert despur("trial", "--remedy", "delete", "--seeds", 1)["recommended"] == "delete"


def test_the_svm_equals_scikit_learn(despur, tmp_path):
    rows = generated_rows(300, labels="abc")
    despur("audit", write_rows(tmp_path / "a.csv", rows), "--test", "a.csv", "--model", "svm")
    text = "zorp balam balam cuea"
    vectorizer = TfidfVectorizer()
    svm = LinearSVC().fit(vectorizer.fit_transform([text for text, _ in rows]), [label for _, label in rows])
    features = vectorizer.transform([text])
    column = vectorizer.vocabulary_["zorp"]
    result = despur("explain", text, "--target", "c")
    assert result["score"] == pytest.approx(svm.decision_function(features)[0, 2], abs=1e-3)
    assert result["tokens"][0]["relevance"] == pytest.approx(
        svm.coef_[2, column] * features[0, column] + svm.intercept_[2] / 3, abs=1e-3
    )


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.vec", {}),
        ("a.bin", {"binary": True}),
        ("glove.txt", {"write_header": False}),
        ("a.bin.gz", {"binary": True}),
    ],
)
def test_vector_files(tmp_path, name, form):
    words, vectors = read_vectors(write_vectors(tmp_path / name, **form), ["cuegood", "absent", "balam"])
    assert (words, vectors) == (["cuegood", "balam"], pytest.approx(VECTORS[[-1, 0]]))


def test_a_fasttext_model_also_gives_vectors_for_new_words(tmp_path):
    model = FastText([text.split() for text, _ in generated_rows(50)], vector_size=8, bucket=100, min_count=1)
    save_facebook_model(model, str(tmp_path / "model.bin"))
    assert read_vectors(tmp_path / "model.bin", ["balam", "balams"])[1] == pytest.approx(model.wv[["balam", "balams"]])


@pytest.mark.parametrize("line", ["c 1", "c 1.5 2.5 3.5", "c one two", "c nan 1"])
def test_a_malformed_vector_file_names_its_line(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"a 1 2\nb 3 4\n{line}\n")
    with pytest.raises(InputError, match="Line 3 of a"):
        read_vectors(tmp_path / "a.txt", ["a"])


def test_vectors_are_frozen_or_tuned_and_their_coverage_is_given(audited, tmp_path):
    path = write_vectors(tmp_path / "a.vec")
    options = [["--freeze", "--epochs=1"], ["--freeze", "--epochs=2"], ["--tune", "--epochs=1"]]
    models = [audited("train", "--vectors", path, *flags)["model"] for flags in options]
    tables = [Project.open(audited.workspace).models.get(model["id"]).weights.embedding for model in models]
    assert models[0]["vector_coverage"] == 42 / 43
    assert (np.array_equal(*tables[:2]), np.array_equal(*tables[1:])) == (True, False)


def test_vectors_for_another_language_give_a_warning(audited, tmp_path):
    (tmp_path / "a.txt").write_text("ett 1 2\ntvå 3 4\n")
    assert "cover only 0.0%" in audited.warnings("train", "--vectors", "a.txt", "--epochs", 1)


@pytest.mark.parametrize("kind", ["skipgram", "cbow"])
def test_vectors_are_trained_on_the_corpus_or_the_extra_is_named(audited, monkeypatch, kind):
    assert audited("train", "--vectors", kind, "--epochs", 1)["model"]["vector_coverage"] == 1
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    assert 'pip install ".[vectors]"' in audited.refusal("train", "--vectors", kind)


def test_deleting_by_relevance_beats_random_order(audited):
    deletion = audited("validate", "--deletion")["deletion"]
    correct, *wrong = (experiment["areas"] for experiment in deletion["experiments"])
    assert [experiment["curves"]["lrp"][0] for experiment in deletion["experiments"]] == [1, 0, 0]
    assert max(correct["lrp"], correct["sa"]) < correct["random"]
    assert [areas["lrp"] > areas["random"] for areas in wrong] == [True, True]
    assert "texts are short" in deletion["notes"][0]


def test_the_neighbours_vote_as_in_scikit_learn():
    rng = np.random.default_rng(1)
    labels = rng.integers(3, size=200)
    vectors = rng.normal(size=(200, 5)) + np.eye(5)[labels]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    known, tried = np.array_split(np.random.default_rng(0).permutation(200), 2)
    expected = [
        KNeighborsClassifier(k).fit(vectors[known], labels[known]).score(vectors[tried], labels[tried])
        for k in range(1, 31)
    ]
    assert neighbour_accuracies(vectors, labels)[0] == pytest.approx(expected)


def test_empty_rows_are_not_the_neighbours_of_every_row():
    # Rows of one label share a single word and little else, as bags of words do.
    labels = np.arange(200) % 2
    vectors = np.hstack([0.5 * np.eye(2)[labels], np.sqrt(0.75) * np.eye(200)])
    vectors[:20] = 0
    assert neighbour_accuracies(vectors, labels).mean(axis=0).min() > 0.9


def test_summary_vectors_are_relevance_times_the_word_vectors(audited):
    result = audited("validate", "--epi", "--save-vectors", "vectors.npz")
    assert list(result["epi"]) == WEIGHTINGS
    assert result["epi"]["lrp-ew"]["mean"] == max(result["epi"]["lrp-ew"]["curve"]) > 0.8
    with np.load("vectors.npz") as saved:
        tokens = audited("explain", "--row", saved["rows"][0], "--delta", 1, "--dimensions")["tokens"]
        model = Project.open(audited.workspace).models.get(result["model"])
        words = model.weights.embedding[[2 + model.words.spellings.index(token["text"]) for token in tokens]]
        for name, weights in (
            ("lrp-ew", [token["dimensions"] for token in tokens]),
            ("lrp", [[token["relevance"]] for token in tokens]),
            ("uniform", 1),
        ):
            expected = (words * np.array(weights)).sum(axis=0)
            assert saved[name][0] == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)
    assert "by PCA" in audited.text("validate")


def test_the_svm_has_four_indices(audited):
    audited("train", "--model", "svm")
    assert list(audited("validate", "--epi")["epi"]) == ["lrp", "sa", "tfidf", "uniform"]


@pytest.mark.parametrize("model", ["svm", "cnn"])
def test_a_word_of_every_row_has_no_weight_by_tfidf(despur, tmp_path, model):
    rows = [(f"the {text}", label) for text, label in generated_rows(200)]
    despur("audit", write_rows(tmp_path / "a.csv", rows), "--model", model, "--epochs", 1)
    audit = Project.open(despur.workspace)
    tried = Corpus.from_lists(["the the", "the balam"], ["a", "b"]).rows
    vectors = audit.models.get(audit.models.resolve(None)).summaries(tried, ["tfidf"])["tfidf"]
    assert (abs(vectors).sum(axis=1) > 0).tolist() == [False, True]


def test_with_too_few_rows_validate_says_how_many_it_needs(despur, tmp_path):
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(24)))
    assert "needs 60 test rows" in despur.refusal("validate", "--epi")
    assert "needs 10 test rows" in despur.refusal("validate", "--deletion")
