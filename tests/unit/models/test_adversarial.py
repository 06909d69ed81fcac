"""The passes of a patch's step: the adversarial one, and the one that a card shares among the terms."""

from copy import copy

import numpy as np
import pytest
import torch

from despur.core.corpus.rows import Rows
from despur.core.corpus.texts import Texts
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.models.transformer.adversarial import backward_adversarially
from despur.core.models.tuning import LossKind, LossTerm
from tests.conftest import generated_rows
from tests.support.checkpoints import built, opened

pytestmark = pytest.mark.filterwarnings("ignore::despur.core.errors.DespurWarning")


def test_the_gradient_is_the_mean_of_the_plain_one_and_that_of_each_row_perturbed_alone(tmp_path):
    network = built(tmp_path).eval().requires_grad_()
    table, weight = network.get_input_embeddings(), network.classifier.weight
    rows = [torch.tensor([[5, 6, 7, 8]]), torch.tensor([[9, 10]])]

    def loss_of(**inputs):
        return -network(**inputs).logits.log_softmax(dim=1)[:, 0].sum()

    expected = torch.zeros_like(weight)
    for ids in rows:
        vectors = table(ids).detach().requires_grad_()
        plain_loss = loss_of(inputs_embeds=vectors)
        direction, plain = torch.autograd.grad(plain_loss, [vectors, weight])
        step = 0.12 * vectors.detach().norm(dim=-1).mean() * direction / direction.norm()
        perturbed_loss = loss_of(inputs_embeds=vectors + step)
        assert perturbed_loss > plain_loss
        expected += (plain + torch.autograd.grad(perturbed_loss, weight)[0]) / 2

    ids = torch.tensor([[5, 6, 7, 8], [9, 10, 0, 0]])
    before = loss_of(input_ids=ids, attention_mask=ids > 0)
    backward_adversarially(network, lambda: loss_of(input_ids=ids, attention_mask=ids > 0))
    assert torch.allclose(weight.grad, expected, atol=1e-5)
    assert loss_of(input_ids=ids, attention_mask=ids > 0) == before


def test_terms_share_a_pass_on_a_card_and_lose_what_they_would_apart(tmp_path):
    built(tmp_path)
    model = opened(tmp_path)
    tuner = model.tuner([Rows.of(Texts.of(text for text, _ in generated_rows(12)), Tokenizer())])
    learn = LossTerm(np.arange(5), None, np.eye(2)[np.arange(5) % 2], np.ones(5), 5)
    steady = LossTerm(np.arange(5, 8), np.arange(8, 11), np.ones((3, 2)), np.ones(3), 3, LossKind.CONSISTENCY)
    with model.in_full_precision():
        apart = sum(tuner._loss(model, [term]) for term in (steady, learn))
        assert tuner._loss(model, [steady, learn]).item() == pytest.approx(apart.item(), rel=1e-4)

    assert [len(together) for together in tuner._passes([steady, learn])] == [1, 1]
    tuner._model = copy(model)
    tuner._model.device = "cuda:0"
    assert [len(together) for together in tuner._passes([steady, learn])] == [2]
    tuner._model.batch_pieces = 1
    assert [len(part) for [part] in tuner._passes([steady, learn])] == [1] * 8
