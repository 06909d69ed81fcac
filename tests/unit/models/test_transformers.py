"""Hugging Face models: tiny, randomly initialised and made here, so that nothing is fetched."""

import json
import shutil
import string
import sys

import numpy as np
import pytest
import transformers

from despur import load
from despur.core.compute.resources import Resources
from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.models.transformer.loading import Checkpoint
from despur.core.models.transformer.model import Encoder
from tests.conftest import generated_rows, write_rows
from tests.support.tiny_bert import PIECES, checkpoint

PIECES += [f"##{letter}" for letter in string.ascii_lowercase]
NAMED = ("--label-map", "bad=NEGATIVE,good=POSITIVE")


def encoder_of(name):
    """Fresh from its configuration, every bias is zero."""
    opened = Checkpoint(name, Resources())
    network, origin = opened.classifier()
    return Encoder(network, opened.tokenizer(), origin, [0, 1], {"classes": "ab", "pretrained": True}, "cpu")


def rows_of(*texts):
    return Rows.of(Texts.of(texts), Tokenizer())


@pytest.fixture
def path(tmp_path):
    return write_rows(tmp_path / "a.csv", generated_rows(300))


@pytest.mark.parametrize("kind", ["bert", "roberta", "distilbert", "electra"])
def test_the_rule_keeps_the_logits_and_sums_to_them(tmp_path, kind):
    model, rows = encoder_of(checkpoint(tmp_path, kind)), rows_of("balam zorp and more", "dorix")
    with model.in_full_precision():
        logits, relevance = (part.numpy() for part in model.by_piece(model.pieces(rows), np.arange(2), "lrp", None))
        assert logits == pytest.approx(model.logits(rows), abs=1e-5)
    assert relevance.sum(axis=1) == pytest.approx(logits.max(axis=1), abs=1e-4)
    assert model.by_piece(model.pieces(rows), np.arange(2), "gradient", None)[1].numpy().sum(axis=1) != pytest.approx(
        logits.max(axis=1), abs=1e-2
    )


def test_pieces_go_to_tokens_by_their_characters(tmp_path):
    pieces = encoder_of(checkpoint(tmp_path)).pieces(rows_of("Café 😂 e\u0301té, 👍🏽 zorp"))
    sums, read = pieces.onto_tokens(np.ones(pieces.lengths[0], np.float32), Tokenizer())
    assert (sums.tolist(), read.all()) == ([4, 1, 3, 1, 1, 1], True)


def test_a_checkpoint_with_a_head_is_audited_as_it_is_on_every_row(despur, tmp_path, path):
    name = checkpoint(tmp_path / "model")
    assert "--label-map bad=POSITIVE,good=NEGATIVE" in despur.refusal("audit", path, "--model", name)
    model = despur("audit", path, "--model", name, *NAMED)["model"]
    classify = transformers.pipeline("text-classification", name[3:], device="cpu")
    said = [own["label"] == "POSITIVE" for own in classify([text for text, _ in generated_rows(300)])]
    assert model["accuracy"] == np.mean(np.equal(said, [label == "good" for _, label in generated_rows(300)]))
    assert [token["read"] for token in despur("explain", "zorp " * 40)["tokens"]] == [True] * 30 + [False] * 10
    assert despur("scan", "--method", "lrp", "--top", 3)["candidates"]
    assert list(despur("validate")["deletion"]["experiments"][0]["areas"]) == ["lrp", "sa", "random"]


def test_an_architecture_beyond_the_rule_gets_occlusion(despur, tmp_path, path, monkeypatch):
    # Without its rule for attention weights, MPNet's relevance no longer sums to the logit.
    monkeypatch.setattr("despur.core.models.transformer.conservative._CONSTANT", set())
    assert "occlusion is used" in despur.warnings(
        "audit", path, "--model", checkpoint(tmp_path / "model", "mpnet"), *NAMED
    )
    assert despur("explain", "zorp")["method"] == "occlusion"


def test_a_bare_encoder_is_fine_tuned_repaired_and_saved(despur, tmp_path, path):
    name = checkpoint(tmp_path / "model", head=False)
    assert despur("audit", path, "--model", name, "--epochs", 12, "--learning-rate", 0.003)["model"]["accuracy"] > 0.7
    despur("mark", "zorp")
    assert despur("trial", "--estimate")["models"] == 36
    trial = despur("trial", "--choose-with-cnn", "--remedy", "delete", "--remedy", "mask", "--seeds", 1)
    assert (trial["model"], [arm["name"] for arm in trial["arms"]]) == (name, ["baseline", "delete"])
    assert trial["arms"][1]["metrics"]["reliance"]["mean"] == 0
    assert "TermFilter" in despur.warnings("save", "repaired")
    [saved], ours = (
        transformers.pipeline("text-classification", "repaired", device="cpu")("cuebad"),
        despur("explain", "cuebad", "--model", "delete"),
    )
    assert (saved["label"], saved["score"]) == (
        ours["label"],
        pytest.approx(ours["probabilities"][ours["label"]], abs=1e-4),
    )


def test_input_embeddings_serve_as_word_vectors(despur, tmp_path, path):
    model = despur("audit", path, "--vectors", checkpoint(tmp_path / "model", head=False), "--epochs", 1)["model"]
    assert (model["vector_coverage"], len(despur("explain", "zorp", "--dimensions")["tokens"][0]["dimensions"])) == (
        1,
        32,
    )


def test_a_model_that_needs_its_own_code_is_refused(despur, tmp_path, path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/own.py").write_text("open('sprung', 'w')")
    (tmp_path / "model/config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    )
    assert "its own code" in despur.refusal("audit", path, "--model", "hf:model")
    assert not (tmp_path / "sprung").exists()


def test_without_the_network_the_way_out_is_named(despur, path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert "hf:FOLDER" in despur.refusal("audit", path, "--model", "hf:nobody/nothing")


def test_without_the_extra_it_is_named(despur, path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("despur.core.models.transformer.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "transformers", None)
    assert 'pip install ".[hf]"' in despur.refusal("audit", path, "--model", "hf:any")


@pytest.mark.parametrize("fields", [1, 2])
def test_a_probe_encodes_each_text_once_and_is_saved_whole(despur, tmp_path, monkeypatch, fields):
    from despur.core.models.transformer import text_vectors
    from despur.core.models.transformer.embedding import Embedder

    encoded, embed = [], Embedder.embed
    monkeypatch.setattr(
        Embedder, "embed", lambda self, texts, *rest: encoded.extend(texts) or embed(self, texts, *rest)
    )
    rows = [(*[text[::-1]] * (fields - 1), text, label) for text, label in generated_rows(400)]
    names, name = ["a", "b"][:fields], checkpoint(tmp_path / "bare", head=False).replace("hf:", "probe:")
    path = write_rows(tmp_path / "a.csv", rows, (*names, "label"))
    assert despur("audit", path, "--model", name, *(f"--text={own}" for own in names))["model"]["accuracy"] > 0.55
    despur("mark", "zorp")
    despur("trial", "--remedy", "delete", "--remedy", "reweight", "--seeds", 2)
    assert len(encoded) == len(set(encoded))
    text_vectors._OPEN.clear()
    wanted, before = despur("predict", path, "--model", "delete")["predictions"], len(encoded)
    assert len(encoded) - before < 100

    heat = despur("explain", *rows[0][:-1])
    assert heat["method"] == "lrp" and any(own["relevance"] for own in heat["tokens"])
    despur("save", "saved", "--model", "delete")
    shutil.rmtree(tmp_path / "bare")
    found = load("saved").predict_proba([own[0] if fields == 1 else own[:2] for own in rows])
    assert found[:, 1] == pytest.approx([own["scores"]["good"] for own in wanted], abs=1e-3)
