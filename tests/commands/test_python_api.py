import doctest
import pickle
from importlib import import_module

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import despur as api
from tests.conftest import generated_rows, write_rows

TEXTS, LABELS = map(list, zip(*generated_rows(600), strict=True))
COLUMNS = {"text": TEXTS, "label": LABELS}


def leans_on_zorp(texts):
    return np.array([[0.1, 0.9] if "zorp" in text else [0.6, 0.4] for text in texts])


@pytest.mark.parametrize("module", ["api.functions", "term_filter", "weights"])
def test_the_examples_in_the_docstrings(module):
    result = doctest.testmod(import_module(f"despur.{module}"))
    assert result.attempted > 0 == result.failed


@pytest.mark.parametrize(
    "arguments",
    [
        (TEXTS, LABELS),
        (np.array(TEXTS), pd.Series(LABELS, dtype="category")),
        (COLUMNS,),
        (pd.DataFrame(COLUMNS),),
        (pl.DataFrame(COLUMNS),),
        (pa.table(COLUMNS),),
        (pa.table(COLUMNS).to_pylist(),),
    ],
    ids=["lists", "arrays", "columns", "pandas", "polars", "arrow", "records"],
)
def test_every_kind_of_data_gives_what_its_file_gives(tmp_path, arguments):
    from_file = api.audit(write_rows(tmp_path / "a.csv", generated_rows(600)), model=None, workspace="file")
    assert list(api.audit(*arguments, model=None).scan()) == list(from_file.scan()) != []


def test_a_hugging_face_dataset_gives_the_names_of_its_labels():
    import datasets

    data = datasets.Dataset.from_dict(COLUMNS).class_encode_column("label").select(range(300))
    assert api.audit(data, model=None).summary["corpus"]["labels"] == {
        name: LABELS[:300].count(name) for name in ("bad", "good")
    }


def test_tables_convert_and_draw_themselves(audited):
    audit = api.open(audited.workspace)
    table = audit.scan(top=3)
    assert (
        table["term"]
        == list(table.to_pandas()["term"])
        == list(table.to_polars()["term"])
        == table.to_arrow()["term"].to_pylist()
    )
    assert all(
        "zorp" in shown
        for shown in (repr(table), table._repr_html_(), audit._repr_html_(), repr(audit.explain("zorp")))
    )
    assert "<b>" not in audit.explain("<b>zorp</b>")._repr_html_()
    audit.mark("zorp")
    assert audited.verdicts() == {"zorp": "spurious"}
    assert audit.predict(["zorp cuegood", "cuebad"])["label"] == ["good", "bad"]


def test_a_linear_pipeline_gets_exact_relevance():
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression()).fit(TEXTS, LABELS)
    heat = api.audit(TEXTS, LABELS, model=pipeline).explain(text := "É! Zorp balam cuebad unseen", target="good")
    assert heat.score == pytest.approx(pipeline.decision_function([text])[0], abs=1e-5) == sum(heat.tokens["relevance"])
    assert [bool(value) for value in heat.tokens["relevance"]] == [False, False, True, True, True, False]


def test_a_function_gets_occlusion_and_cannot_be_retrained():
    audit = api.audit(TEXTS, LABELS, model=leans_on_zorp)
    assert audit.explain("balam zorp").tokens["relevance"] == pytest.approx([0, np.log(9 * 1.5)], abs=1e-5)
    assert audit.evidence("zorp")["flips"]["inserted"] == 1
    audit.mark("zorp")
    with pytest.raises(api.InputError, match="cannot be retrained"):
        audit.trial("delete")


@pytest.mark.parametrize("last", [LogisticRegression(C=10), RandomForestClassifier(10)], ids=["linear", "forest"])
def test_an_estimator_can_be_in_a_trial(last):
    audit = api.audit(TEXTS, LABELS, model=make_pipeline(CountVectorizer(), last))
    audit.mark("zorp")
    table = audit.trial("drop", "reweight", seeds=1)
    reliance = dict(zip(table["arm"], table["reliance"], strict=True))
    assert reliance["baseline"] > 0.05 > reliance["drop"]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda texts: np.ones((len(texts), 3)), "the shape"),
        (lambda texts: [{"good": 1}] * len(texts), "not an array"),
        (lambda texts: 5 * leans_on_zorp(texts), "not logits"),
    ],
)
def test_a_function_that_returns_something_else_is_told_what_to_return(function, cause):
    with pytest.raises(api.InputError, match=cause):
        api.audit(TEXTS, LABELS, model=function)


def test_a_python_model_is_imported_only_when_the_command_names_it(despur, tmp_path):
    name = f"py:{__name__}:leans_on_zorp"
    assert (
        despur("audit", write_rows(tmp_path / "a.csv", generated_rows(600)), "--model", name)["model"]["scored_rows"]
        == 600
    )
    assert despur("show", "zorp")["relevance"] > 2
    assert f"add --model {name}" in despur.refusal("explain", "zorp")
    assert despur("explain", "zorp", "--model", name)["label"] == "good"
    assert "Cannot load" in despur.refusal("train", "--model", "py:absent:model")


def test_the_filter_in_a_pipeline_needs_its_file_only_to_fit(tmp_path):
    (path := tmp_path / "verdicts.csv").write_text("term,verdict\nzorp,spurious\ncuebad,genuine\n")
    pipeline = clone(make_pipeline(api.TermFilter(path), CountVectorizer(), LogisticRegression())).fit(TEXTS, LABELS)
    assert api.keep_mask(TEXTS, path).tolist() == ["zorp" not in text for text in TEXTS]
    assert api.TermFilter(path, "mask").transform(pd.Series(["a Zorp", None])) == ["a xxmask", ""]
    path.unlink()
    assert {"zorp", "cuebad"} & set(pipeline[1].vocabulary_) == {"cuebad"}
    assert list(pickle.loads(pickle.dumps(pipeline)).predict(["zorp cuebad"])) == ["bad"]


def test_lists_and_numpy_numbers_are_taken_as_meant(audited):
    audit = api.open(audited.workspace)
    audit.mark(["zorp", "balam"], "dorix")
    assert audit.verdicts["term"] == ["zorp", "balam", "dorix"]
    assert audit.explain(np.int64(3)).text == audit.explain(3).text


def test_an_estimator_that_wants_numbers_is_told_so():
    with pytest.raises(api.InputError, match="vectoriser"):
        api.audit(*zip(*generated_rows(50), strict=True), model=LogisticRegression())
