"""Word pieces: their batches, their way back to tokens, and the loss of a patch on them."""

import numpy as np
import pytest
import torch
import transformers

from despur.core.arrays import offsets_of
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.models.heads import Head, PairsHead, SeveralLabelsHead
from despur.core.models.pretrained_heads import OpenHead
from despur.core.models.transformer.losses import loss_of
from despur.core.models.transformer.pieces import NOT_FOUND, Pieces
from despur.core.models.tuning import LossKind, LossTerm
from despur.ext.pieces import share_among_tokens
from tests.support.tiny_bert import PIECES
from tests.support.twins import pieces as twin

TOKENIZER = transformers.BertTokenizer({piece: number for number, piece in enumerate(PIECES)})


@pytest.mark.parametrize("seed", range(20))
def test_the_kernel_equals_its_twin(seed):
    rng = np.random.default_rng(seed)
    tokens = [np.sort(rng.choice(40, 2 * rng.integers(8), replace=False)).reshape(-1, 2) for _ in range(5)]
    # Pieces may overlap, be empty, begin before their cell, and belong to none.
    starts = rng.integers(-5, 40, 30)
    pieces = np.column_stack([starts, starts + rng.integers(8, size=30)])
    cells = rng.integers(-1, 4, 30)
    values = rng.normal(size=30).astype(np.float32)
    offsets = offsets_of(np.array(list(map(len, tokens))))
    sums, is_covered = share_among_tokens(pieces, cells, values, np.concatenate(tokens), offsets)
    for cell, spans in enumerate(tokens):
        expected = twin.share_among_tokens(pieces[cells == cell].tolist(), values[cells == cell], spans.tolist())
        assert sums[offsets[cell] : offsets[cell + 1]] == pytest.approx(expected[0], abs=1e-5)
        assert is_covered[offsets[cell] : offsets[cell + 1]].tolist() == expected[1]


def test_a_batch_is_what_the_tokenizer_would_pad():
    columns = [["zorp", "balam dorix , a", "", "b"], ["cuegood a b", "c", "d", ""]]
    batch = Pieces(columns, TOKENIZER, 20).batch(np.array([3, 0, 1]), "cpu")
    expected = TOKENIZER(*([column[row] for row in (3, 0, 1)] for column in columns), padding=True)
    assert {name: values.tolist() for name, values in batch.items()} == dict(expected)


def test_values_of_batches_in_any_order_reach_the_tokens_of_each_field():
    pieces = Pieces([["zorp a", "b"], ["c", "d e f"]], TOKENIZER, 20)
    batches = [np.array([1]), np.array([0])]
    values = pieces.unpadded((batch, pieces.batch(batch, "cpu")["input_ids"].float()) for batch in batches)
    sums, is_read = pieces.onto_tokens(values, Tokenizer())
    assert [PIECES[int(number)] for number in sums] == ["zorp", "a", "c", "b", "d", "e", "f"]
    assert is_read.all()


def test_only_an_answer_gets_values_and_what_is_cut_off_is_unread():
    pieces = Pieces([["a b c d", "a b c d e f g", "a b"]], TOKENIZER, 6, keeps_end=True)
    answers = ["c d", "b c d e f g", "x"], np.array([4, 2, NOT_FOUND])
    sums, is_read = pieces.onto_tokens(pieces.ids.astype(np.float32), Tokenizer(), answers)
    assert [PIECES[int(number)] if number else None for number in sums] == [*"cd", None, None, *"defg", None]
    assert is_read.tolist() == [True, True, False, False, True, True, True, True, True]


HEADS = [
    Head(("a", "b"), "sigmoid"),
    Head(("a", "b", "c"), shifts=(0.5, 0.0, -1.0)),
    SeveralLabelsHead(("a", "b", "c"), "apart"),
    PairsHead(("a", "b"), "sigmoid"),
    OpenHead(("a", "b"), other_labels=("c",)),
]


@pytest.mark.parametrize("head", HEADS, ids=lambda head: type(head).__name__)
@pytest.mark.parametrize(
    ("is_against", "kind"),
    [
        (False, LossKind.CROSS_ENTROPY),
        (True, LossKind.CROSS_ENTROPY),
        (True, LossKind.CONSISTENCY),
        (False, LossKind.SQUARED_ERROR),
    ],
)
def test_the_loss_in_torch_has_the_gradient_of_the_loss_in_numpy(head, is_against, kind):
    rng = np.random.default_rng(0)
    shape = 5, len(head.classes)
    targets = rng.integers(2, size=shape) if kind == LossKind.CONSISTENCY else rng.dirichlet(np.ones(shape[1]), 5)
    term = LossTerm(np.arange(5), np.arange(5) if is_against else None, targets, rng.random(5), 5, kind, 1.5)
    logits = torch.randn(5 * len(term.sides), shape[1], generator=torch.Generator().manual_seed(0), requires_grad=True)
    loss = loss_of(term, head, logits)
    loss.backward()
    value, gradient = term.value_and_gradient(head, logits.detach().numpy())
    assert loss.item() == pytest.approx(value, rel=1e-4)
    assert logits.grad.numpy() == pytest.approx(gradient, abs=1e-4)
