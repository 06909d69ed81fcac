"""A patched transformer is a plain checkpoint: transformers alone gives the patch's answers, and its threshold."""

import numpy as np
import pytest
import torch
import transformers

from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.models.tops import Examples

from .conftest import generated_rows, snapshot, write_rows
from .test_checkpoints import built, opened
from .test_fix import fix, in_production

TEXTS = [text for text, _ in generated_rows(40)]


def margins(folder, texts):
    network = transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        logits = torch.cat([network(**tokenizer([text], return_tensors="pt")).logits for text in texts])
    return (logits[:, 1] - logits[:, 0]).numpy()


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "modernbert", "gpt2", "llama", "t5"])
def test_the_cached_top_answers_as_the_checkpoint_that_is_saved(tmp_path, kind):
    built(tmp_path / "old", kind)
    model, rows, wanted = opened(tmp_path / "old"), Rows.of(Texts.of(TEXTS), Tokenizer()), np.arange(40) % 2
    with model.in_full_precision():
        states = (top := model.top(None)).states(rows)
    [patch] = top.tuned(
        states, [Examples(np.arange(40), None, np.eye(2)[wanted], np.full((1, 40), 1 / 40), 16)], lambda done: None
    )
    before, after = (np.diff(top.logits(states, given)[0]).ravel() for given in (None, patch[None]))
    assert before == pytest.approx(margins(tmp_path / "old", TEXTS), abs=0.02)
    assert np.logaddexp(0, after * (1 - 2 * wanted)).mean() < np.logaddexp(0, before * (1 - 2 * wanted)).mean()
    (tmp_path / "new").mkdir()
    top.patched(patch).save(tmp_path / "new")
    assert margins(tmp_path / "new", TEXTS) == pytest.approx(after, abs=0.02)


@pytest.mark.parametrize("kind", ["bert", "llama"])
def test_plain_argmax_keeps_the_threshold_and_the_original_is_never_written(despur, tmp_path, kind):
    built(tmp_path / "old", kind)
    despur("audit", write_rows(tmp_path / "a.csv", generated_rows(200)), "--model", "hf:old")
    original, path = snapshot(tmp_path / "old"), write_rows(tmp_path / "use.csv", in_production(60, 5))
    assert "never written" in despur.refusal("fix", "--production", path, "--out", "old/fixed")
    found = fix(despur, "--production", path, "--threshold", 0.55, "--out", "proved")
    despur("save", "new", "--model", found["model"])
    texts = [text for text, _ in in_production(60, 5)]
    ours = [row["label"] == "good" for row in despur("predict", path, "--model", found["model"])["predictions"]]
    assert found["threshold"] == pytest.approx(0.55)
    assert np.mean((margins(tmp_path / "new", texts) > 0) == ours) > 0.95
    assert snapshot(tmp_path / "old") == original
