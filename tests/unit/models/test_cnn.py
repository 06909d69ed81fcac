"""Both back ends against the twin. Needs only NumPy and torch; with a GPU, the torch back end also runs there."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from despur.core import threads
from despur.core.arrays import gather, offsets_of, row_sums
from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus
from despur.core.errors import DespurError
from despur.core.models import batches
from despur.core.models.cnn import family as cnn
from despur.core.models.cnn import packed_network, torch_network
from despur.core.models.cnn.network import CnnSettings, Learner, Weights
from despur.core.models.cnn.packed_network import PackedNetwork
from despur.core.models.cnn.packed_trainer import PackedTrainer
from despur.core.models.cnn.stack_trainer import NO_ROW, StackTrainer
from despur.core.models.cnn.torch_network import TorchNetwork
from despur.core.models.cnn.training import Fitted
from despur.core.models.heads import Head
from despur.core.models.model import Rule, two_sided
from despur.core.models.spec import ModelSpec, TrainingData
from despur.core.models.words import Encoded
from despur.core.progress import silent
from despur.ext import dense
from tests.conftest import generated_rows
from tests.support.twins import network as twin

GPU = pytest.param("cuda:0", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no CUDA GPU"))
LENGTHS = [5, 0, 1, 2, 17, 3, 9]
# Dimensions, width, filters, hidden units and labels.
SHAPES = [(50, 3, 70, 30, 2), (7, 1, 20, 0, 4), (130, 2, 66, 0, 2), (9, 4, 10, 65, 3), (6, 10, 12, 8, 2)]


class Case:
    def __init__(self, dimensions, width, filters, hidden, labels, seed=0, words=60):
        rng = np.random.default_rng([width, seed] if seed else width)
        self.seed = seed
        self.settings = CnnSettings(
            dimensions, width, filters, hidden, 0, 0, 0.01, 0.02, batch_size=4, epochs=1, patience=1
        )
        self.weights = Weights.initial(self.settings, words, labels if labels > 2 else 1, rng)
        self.weights.embedding *= 20
        for bias in (self.weights.kernel_bias, self.weights.hidden_bias, self.weights.output_bias):
            bias += rng.normal(0, 0.2, bias.shape).astype(np.float32)
        self.lists = [rng.choice(np.arange(1, words, dtype=np.int32), length, replace=False) for length in LENGTHS]
        self.rows = Encoded(np.concatenate(self.lists), offsets_of(np.array(LENGTHS)))
        self.targets = rng.integers(labels, size=len(LENGTHS)).astype(np.int32)
        self.row_weights = rng.uniform(0.5, 2, len(LENGTHS)).astype(np.float32)

    def network(self, back_end):
        return PackedNetwork(self.weights) if back_end == "packed" else TorchNetwork(self.weights, back_end)

    @property
    def learner(self):
        return Learner(self.weights, self.rows, self.targets, self.row_weights, self.seed)

    def twin_gradients(self, batch):
        return twin.gradients(
            self.weights, [self.lists[row] for row in batch], self.targets[batch], self.row_weights[batch]
        )

    def twin_relevance(self, **rule):
        return np.concatenate(
            [
                twin.relevance(self.weights, ids, target, **rule)
                for ids, target in zip(self.lists, self.targets, strict=True)
            ]
        )


@pytest.fixture(params=SHAPES, ids=str)
def case(request):
    return Case(*request.param)


@pytest.fixture(params=["packed", "cpu", GPU])
def back_end(request):
    return request.param


def test_logits_equal_the_twin(case, back_end):
    expected = np.array([twin.logits(case.weights, ids) for ids in case.lists])
    assert case.network(back_end).logits(case.rows) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("delta", [0, 1])
def test_lrp_equals_the_equation(case, back_end, delta):
    network, expected = case.network(back_end), case.twin_relevance(delta=delta)
    assert network.relevance(case.rows, Rule(delta=delta), case.targets)[1] == pytest.approx(
        expected.sum(axis=1), abs=1e-4
    )
    blocks = [block for _, block in network.by_dimension(case.rows, Rule(delta=delta), case.targets)]
    assert np.concatenate(blocks) == pytest.approx(expected, abs=1e-4)


def test_lrp_sums_to_the_logit_at_delta_one(case, back_end):
    logits, relevance = case.network(back_end).relevance(case.rows, Rule(delta=1), None)
    filled = np.array(LENGTHS) > 0
    assert row_sums(relevance, case.rows.offsets)[filled] == pytest.approx(
        two_sided(logits).max(axis=1)[filled], abs=1e-4
    )


def test_lrp_tends_to_gradient_times_input_and_sa_is_the_squared_gradient(case, back_end):
    ids, target, step = case.lists[0], case.targets[0], 1e-6
    exact = replace(case.weights, embedding=case.weights.embedding.astype(np.float64))
    gradient = np.zeros((len(ids), exact.embedding.shape[1]))
    for at, dimension in np.ndindex(gradient.shape):
        moved = replace(exact, embedding=exact.embedding.copy())
        moved.embedding[ids[at], dimension] += step
        gradient[at, dimension] = two_sided((twin.logits(moved, ids) - twin.logits(exact, ids))[None])[0, target] / step
    lrp, sa = (
        case.network(back_end).relevance(case.rows, rule, case.targets)[1][: len(ids)]
        for rule in (Rule(epsilon=1e-9), Rule("sa"))
    )
    assert lrp == pytest.approx((gradient * exact.embedding[ids]).sum(axis=1), abs=1e-4)
    assert sa == pytest.approx((gradient**2).sum(axis=1), abs=1e-4)


def test_the_first_of_equal_windows_wins(back_end):
    case = Case(7, 1, 20, 0, 4)
    relevance = case.network(back_end).relevance(Encoded(np.array([3, 3], np.int32), np.array([0, 2])), Rule(), None)[1]
    assert relevance[0] != 0 == relevance[1]


def stack_of(cases, device, **changes):
    return StackTrainer([case.learner for case in cases], replace(cases[0].settings, **changes), Head(), device)


def test_the_kernels_gradients_equal_the_twin(case):
    batch = np.array([4, 1, 0, 6, 2])
    gradients = PackedTrainer(case.learner, case.settings, Head()).gradients(batch)
    for name, expected in case.twin_gradients(batch).items():
        assert getattr(gradients, name) == pytest.approx(expected, abs=1e-5), name


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("device", ["cpu", GPU])
def test_a_stacks_gradients_equal_the_twin(shape, device):
    cases = [Case(*shape, seed, words) for seed, words in enumerate((60, 25, 90))]
    batches = np.array([[4, 1, 0, 6, 2], [3, 4, NO_ROW, NO_ROW, NO_ROW], [1, 5, 5, 2, 0]])
    for case, batch, gradients in zip(cases, batches, stack_of(cases, device).gradients(batches), strict=True):
        for name, expected in case.twin_gradients(batch[batch != NO_ROW]).items():
            assert getattr(gradients, name) == pytest.approx(expected, abs=1e-5), name


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_a_stack_takes_the_same_steps_as_the_kernels(case, device):
    packed, stack = PackedTrainer(case.learner, case.settings, Head()), stack_of([case], device)
    packed.train(np.array([4, 1, 0, 6, 2, 3, 5, 0, 4, 6]))
    stack.train(np.array([[[4, 1, 0, 6]], [[2, 3, 5, 0]], [[4, 6, NO_ROW, NO_ROW]]]))
    for name, expected in packed.weights().named().items():
        assert getattr(stack.weights(0), name) == pytest.approx(expected, abs=2e-3), name
    assert np.abs(packed.weights().embedding - case.weights.embedding).max() > 0.02
    assert not stack.weights(0).embedding[0].any()


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_with_dropout_a_model_is_the_same_in_any_stack_and_in_every_run(device):
    cases = [Case(*SHAPES[0], seed, words) for seed, words in enumerate((60, 25, 90))]
    batches = np.random.default_rng(0).integers(len(LENGTHS), size=(5, 3, 4))

    def last_model(models, rate=0.3):
        stack = stack_of(cases[models], device, dropout=rate, embedding_dropout=rate, word_dropout=rate)
        stack.train(batches[:, models])
        return stack.weights(len(cases[models]) - 1).embedding

    together = last_model(slice(0, 3))
    assert np.array_equal(together, last_model(slice(0, 3)))
    assert together == pytest.approx(last_model(slice(2, 3)), abs=1e-3)
    assert together != pytest.approx(last_model(slice(0, 3), rate=0), abs=1e-2)


def test_a_stacks_masks_keep_their_share_and_differ_by_model_step_and_word():
    stack = stack_of([Case(*SHAPES[1], seed) for seed in range(2)], "cpu")
    words = torch.arange(200)[None]
    masks = stack._is_kept(0, words, 100, 0.2).float()
    stack._steps += 1
    others = masks[1], masks[0].roll(1, 0), masks[0].roll(1, 1), stack._is_kept(0, words, 100, 0.2)[0].float()
    assert masks.mean().item() == pytest.approx(0.8, abs=0.01)
    assert [(masks[0] == other).float().mean().item() for other in others] == pytest.approx([0.68] * 4, abs=0.02)


def test_only_the_words_of_a_batch_move(case, back_end):
    if back_end == "packed":
        trainer = PackedTrainer(case.learner, replace(case.settings, embedding_dropout=0.2, dropout=0.2), Head())
        trainer.train(np.array([0]))
        weights = trainer.weights()
    else:
        stack = stack_of([case], back_end, embedding_dropout=0.2, dropout=0.2)
        stack.train(np.array([[[0, NO_ROW]]]))
        weights = stack.weights(0)
    moved = np.flatnonzero((weights.embedding != case.weights.embedding).any(axis=1))
    assert set() < set(moved) <= set(case.lists[0])


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_relevance_in_torch_is_the_same_in_small_blocks(case, device, monkeypatch):
    monkeypatch.setattr(torch_network, "_BLOCK_ACTIVATIONS", 6 * case.settings.filters)
    relevance = case.network(device).relevance(case.rows, Rule(delta=1), case.targets)[1]
    assert relevance == pytest.approx(case.twin_relevance(delta=1).sum(axis=1), abs=1e-4)


def test_a_row_is_predicted_the_same_alone_and_in_any_batch(case, monkeypatch):
    network = case.network("packed")
    together = network.logits(case.rows)
    for row, ids in enumerate(case.lists):
        assert np.array_equal(network.logits(Encoded(ids, np.array([0, len(ids)])))[0], together[row])
    monkeypatch.setattr(packed_network, "_TABLE_BYTES", 30_000)
    monkeypatch.setattr(packed_network, "_BLOCK_TOKENS", 16)
    order = np.random.default_rng(0).integers(len(LENGTHS), size=50)
    positions, offsets = gather(case.rows.offsets, order)
    assert np.array_equal(network.logits(Encoded(case.rows.ids[positions], offsets)), together[order])


@pytest.mark.parametrize("lanes", [4, 8, 16])
@pytest.mark.parametrize("transposed", [False, True])
def test_the_matrix_product_at_every_vector_width(lanes, transposed):
    rng = np.random.default_rng(0)
    left, right, bias = (rng.normal(size=shape).astype(np.float32) for shape in ((13, 601), (601, 128), (128,)))
    out = np.empty((13, 128), np.float32)
    dense.matmul(*(np.asfortranarray(side) if transposed else side for side in (left, right)), bias, out, lanes)
    assert out == pytest.approx(left.astype(np.float64) @ right + bias, abs=1e-3)


def test_dropout_draws_the_same_mask_for_a_seed():
    first, again, other = np.ones((3, 200, 100), np.float32)
    for values, seed in ((first, 1), (again, 1), (other, 2)):
        dense.dropout(values, 0.2, seed)
    assert set(first.ravel().tolist()) == {0, 1.25}
    assert first.mean() == pytest.approx(1, abs=0.02)
    assert np.array_equal(first, again)
    assert (first == other).mean() == pytest.approx(0.68, abs=0.02)


def trained(device="cpu", seed=0, rows=None, **spec):
    corpus = Corpus.from_lists(*zip(*(rows or generated_rows(900)), strict=True), style=spec.get("preset") or "default")
    return corpus, cnn.train(ModelSpec(**spec), TrainingData.of(corpus, seed), Resources(device), silent)


def test_a_seed_gives_one_model_on_any_number_of_threads(monkeypatch):
    kernels = []
    for count, seed in ((1, 0), (3, 0), (1, 1)):
        monkeypatch.setattr(threads, "_limit", count)
        kernels.append(trained(seed=seed, name="cnn2", epochs=1)[1].weights.kernel)
    assert np.array_equal(kernels[0], kernels[1])
    assert not np.array_equal(kernels[0], kernels[2])


def test_the_thesis_preset_has_the_thesis_parameters():
    rows = [(" ".join(f"w{row * 30 + at}" for at in range(100)), row % 2) for row in range(400)]
    model = trained(rows=rows, preset="thesis", epochs=1)[1]
    assert (model.parameters, model.reach) == (350_751, 75)


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_models_of_a_stack_learn_their_own_rows_and_load_on_the_kernels(device):
    corpus = Corpus.from_lists(*zip(*generated_rows(900), strict=True))
    whole = TrainingData.of(corpus, 0)
    opposite = [(text, "good" if label == "bad" else "bad") for text, label in generated_rows(700, 1)]
    flipped = TrainingData.of(Corpus.from_lists(*zip(*opposite, strict=True)), 1)
    half = replace(whole, weights=(np.arange(len(whole.weights)) % 2).astype(np.float32))
    test = corpus.rows.take(corpus.test)
    accuracies = []
    for model in cnn.train_together(ModelSpec(epochs=3), [whole, flipped, half], Resources("cpu"), device, silent):
        on_kernels = cnn.restore(ModelSpec(), model.stored(), Resources("cpu"))
        accuracies.append((on_kernels.predict(test) == corpus.task.targets[corpus.test]).mean())
        in_torch = TorchNetwork(model.weights, device).logits(model.words.encode(test.tokens))
        assert two_sided(in_torch) == pytest.approx(on_kernels.logits(test), abs=1e-4)
    assert accuracies[0] > 0.8 and accuracies[1] < 0.25 and accuracies[2] > 0.75


def test_a_stack_that_does_not_fit_is_halved(monkeypatch):
    sizes = []

    def fit_as_stack(learners, *_):
        if len(learners) > 2:
            raise torch.cuda.OutOfMemoryError
        sizes.append(len(learners))
        return [Fitted(learner.weights, learner.seed, None) for learner in learners]

    monkeypatch.setattr(cnn, "fit_as_stack", fit_as_stack)
    corpus = Corpus.from_lists(*zip(*generated_rows(60), strict=True))
    datas = [TrainingData.of(corpus, seed) for seed in range(5)]
    models = cnn.train_together(ModelSpec(), datas, Resources("cpu"), "cpu", silent)
    assert (sizes, [model.state().facts["epochs"] for model in models]) == ([2, 1, 2], [0, 1, 2, 3, 4])


def test_running_out_of_memory_halves_the_batch():
    def work(batch, room):
        if len(batch) > room:
            raise torch.cuda.OutOfMemoryError
        return len(batch)

    assert [size for _, size in batches.by_length(np.full(10, 5), 50, lambda batch: work(batch, 3))] == [2] * 5
    with pytest.raises(DespurError, match="device='cpu'"):
        list(batches.by_length(np.full(10, 5), 50, lambda batch: work(batch, 0)))
