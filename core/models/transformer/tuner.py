"""Patches a transformer: every block, or on a CPU as many top blocks as the budget allows. The embeddings stay."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch

from despur.core.arrays import RowNumbers
from despur.core.corpus.rows import Rows
from despur.core.models.batches import out_of_memory
from despur.core.models.tuning import (
    MOST_OPERATIONS,
    Loss,
    LossTerm,
    ReportShare,
    Tuner,
    minibatches,
    rate_factor,
    tokens_a_step,
)
from despur.core.threads import thread_count

from .adversarial import backward_adversarially
from .layers import block_names, linear_layers, parameters_from, sharing_weights
from .losses import loss_of
from .model import Encoder
from .pieces import Pieces
from .placement import LARGE_MODEL

_STEPS = 70
# Where even the top block alone is over the budget, steps are given up, down to this many.
_LEAST_STEPS = 30
# Batches are made so many times smaller, in turn, until half of the blocks can be tuned. Depth is worth more: at equal
# cost, five blocks of MiniLM with a quarter of the rows gain about 10 points of AUC over the top block alone.
_BATCH_DIVISORS = (1, 2, 4)
# The adversarial pass may take a patch to so many times the budget. A small model then gains 1 to 3 points of AUC.
_OVERRUN_FOR_TWO_PASSES = 1.5
# The rate is for this width and every block. Wider models take proportionally less, and fewer blocks more.
_LEARNING_RATE = 2e-4
_USUAL_WIDTH = 384
_ADAPTER_RATE = 5e-4
_LORA_RANK = 8
_REPORT_SECONDS = 0.2

Weights = dict[str, torch.Tensor]


@dataclass(frozen=True)
class _Plan:
    """How much of the network is tuned, and for how long."""

    blocks: int
    steps: int
    batch_divisor: int = 1
    """Each term's batches are so many times smaller than it asks for."""
    is_adversarial: bool = False
    """Whether each step is taken again on perturbed embeddings."""


class EncoderTuner(Tuner):
    """Runs AdamW without dropout. On a CPU several losses are tuned side by side, which uses its cores best."""

    def __init__(self, model: Encoder, rows: Sequence[Rows]) -> None:
        self._model = model
        self._pieces = Pieces.joined([model.pieces(part) for part in rows])
        self._groups = model.batch_groups(self._pieces)
        network = model.network
        self._blocks = block_names(network)
        self._block_sizes = [
            sum(weight.numel() for weight in network.get_submodule(name).parameters()) for name in self._blocks
        ]
        self._has_adapter = model.origin.adapted is not None
        is_large = sum(self._block_sizes) > LARGE_MODEL or network.dtype != torch.float32
        self._needs_lora = is_large and not self._has_adapter

    def extent(self, loss: Loss) -> str:
        """Return in words which blocks are tuned, and how."""
        count = self._plan(loss).blocks
        total = len(self._blocks)
        blocks = "every block" if count == total else f"the top {count} of {total} blocks"
        if self._has_adapter:
            return f"the adapter in {blocks}"
        return f"{blocks}, through LoRA" if self._needs_lora else blocks

    def tuned(self, losses: Sequence[Loss], progress: ReportShare) -> Iterator[Encoder]:
        """Give one model for each loss. All are tuned to the same depth, for as many steps."""
        plan = self._plan(losses[-1])
        at_once = 1 if self._model.device != "cpu" or self._needs_lora else thread_count()
        steps_done = 0

        def count_step() -> None:
            nonlocal steps_done
            steps_done += 1

        for start in range(0, len(losses), at_once):
            group = losses[start : start + at_once]
            tuned = self._side_by_side(group, plan, count_step, lambda: progress(steps_done / plan.steps / len(losses)))
            for weights in tuned:
                yield self._model.with_weights(weights).with_shifts(())

    def _plan(self, loss: Loss) -> _Plan:
        """Fit the patch into a CPU's budget.

        It gives up the adversarial pass, then half of the depth, rows a step, more depth, and steps. A block costs 2
        operations a weight and a token, and 4 more if it is tuned.
        """
        by_depth = 2 * sum(self._block_sizes) + 4 * np.cumsum(self._block_sizes[::-1])
        cost_of_two_passes = 2 * by_depth[-1] * tokens_a_step(loss, self._pieces.lengths) * _STEPS
        if self._model.device != "cpu" or cost_of_two_passes <= _OVERRUN_FOR_TWO_PASSES * MOST_OPERATIONS:
            return _Plan(len(self._blocks), _STEPS, is_adversarial=any(term.is_adversarial for term in loss))
        for divisor in _BATCH_DIVISORS:
            step_costs = by_depth * tokens_a_step(_with_smaller_batches(loss, divisor), self._pieces.lengths)
            blocks = max(int((step_costs * _STEPS <= MOST_OPERATIONS).sum()), 1)
            if 2 * blocks >= len(self._blocks):
                break
        return _Plan(blocks, int(np.clip(MOST_OPERATIONS / step_costs[blocks - 1], _LEAST_STEPS, _STEPS)), divisor)

    def _side_by_side(
        self, losses: Sequence[Loss], plan: _Plan, count_step: Callable[[], None], report: Callable[[], None]
    ) -> list[Weights]:
        """Tune each loss on a thread of its own. This thread reports, and stops the others if it is interrupted."""
        stop = threading.Event()
        threads_each = max(thread_count() // len(losses), 1)
        students = [self._student(plan) for _ in losses]

        def train(student: Encoder, loss: Loss) -> Weights:
            torch.set_num_threads(threads_each)
            for _ in self._steps(student, loss, plan):
                count_step()
                if stop.is_set():
                    break
            return self._weights_of(student.network)

        try:
            with ThreadPoolExecutor(len(losses), "despur-patch") as pool:
                try:
                    futures = [pool.submit(train, *job) for job in zip(students, losses, strict=True)]
                    while True:
                        done, running = wait(futures, _REPORT_SECONDS, FIRST_EXCEPTION)
                        results = [future.result() for future in futures if future in done]
                        if not running:
                            return results
                        report()
                finally:
                    stop.set()
        except torch.cuda.OutOfMemoryError:
            raise out_of_memory("a step of the patch") from None
        finally:
            torch.set_num_threads(thread_count())

    def _student(self, plan: _Plan) -> Encoder:
        """Return a copy of the model in which just the weights to be tuned are its own, and need a gradient."""
        model = self._model
        tunable = set(model.tunable)
        names = [name for name in parameters_from(model.network, self._blocks[-plan.blocks]) if name in tunable]
        if self._needs_lora:
            network = _with_lora(sharing_weights(model.network), set(names))
        else:
            originals = map(model.network.get_parameter, names)
            copies = {id(weight): torch.nn.Parameter(weight.detach().clone()) for weight in originals}
            network = sharing_weights(model.network, copies)
        if model.device == "cpu":
            # The fused attention of a CPU is slower backward than the plain one.
            with suppress(ValueError):
                network.set_attn_implementation("eager")
        return model.with_network(network)

    def _steps(self, student: Encoder, loss: Loss, plan: _Plan) -> Iterator[None]:
        """Train the student, and yield after each step."""
        parameters = [weight for weight in student.network.parameters() if weight.requires_grad]
        rate = self._learning_rate(plan)
        optimiser = torch.optim.AdamW(parameters, rate, weight_decay=0.0, fused=True)
        batches_by_step = minibatches(_with_smaller_batches(loss, plan.batch_divisor), plan.steps, self._pieces.lengths)
        for step, batches in enumerate(batches_by_step):
            for together in self._passes(batches):
                compute_loss = partial(self._loss, student, together)
                if plan.is_adversarial and together[0].is_adversarial:
                    backward_adversarially(student.network, compute_loss)
                else:
                    compute_loss().backward()
            optimiser.param_groups[0]["lr"] = rate * rate_factor(step, plan.steps)
            optimiser.step()
            optimiser.zero_grad()
            yield

    def _learning_rate(self, plan: _Plan) -> float:
        """Return the peak rate. It is up to twice as high where fewer blocks are tuned."""
        width = self._model.network.config.get_text_config().hidden_size
        rate = _ADAPTER_RATE if self._needs_lora or self._has_adapter else _LEARNING_RATE * _USUAL_WIDTH / width
        return float(min(rate * len(self._blocks) / plan.blocks, 2 * rate))

    def _passes(self, batches: Sequence[LossTerm]) -> Iterator[Sequence[LossTerm]]:
        """Deal a step's batches into passes that each need about as much memory as a batch of predictions.

        A card takes as long for a small batch as for several, so there they share a pass. A CPU would pay for the
        padding.
        """
        for _, group in groupby(batches, lambda batch: batch.is_adversarial):
            alike = list(group)
            if self._model.device != "cpu" and self._passes_for(alike) == 1:
                yield alike
                continue
            for batch in alike:
                parts = np.array_split(np.arange(len(batch)), min(self._passes_for([batch]), len(batch)))
                yield from ([batch.take(examples)] for examples in parts)

    def _passes_for(self, batches: Sequence[LossTerm]) -> int:
        """Return how many batches of predictions hold as many pieces as these rows do, once they are padded."""
        lengths = self._pieces.lengths[_rows_of(batches)]
        return math.ceil(lengths.max() * len(lengths) / self._model.batch_pieces)

    def _loss(self, student: Encoder, batches: Sequence[LossTerm]) -> torch.Tensor:
        """Run the rows of some batches together, and return the sum of their losses."""
        logits = student.as_logits(student.forward_by_group(self._pieces, _rows_of(batches), self._groups))
        logits_by_batch = logits.split([len(batch) * len(batch.sides) for batch in batches])
        losses = [loss_of(batch, student.head, own) for batch, own in zip(batches, logits_by_batch, strict=True)]
        return torch.stack(losses).sum()

    @torch.no_grad()
    def _weights_of(self, network: Any) -> Weights:
        """Return the tuned weights under the model's own names. Those of LoRA are merged into their layers."""
        if not self._needs_lora:
            return {name: weight.detach() for name, weight in network.named_parameters() if weight.requires_grad}
        weights = {}
        for name, layer in network.named_modules():
            if hasattr(layer, "lora_A"):
                original = layer.base_layer.weight
                weights[f"{name}.weight"] = (original + layer.get_delta_weight("default")).to(original.dtype)
        return weights


def _rows_of(batches: Sequence[LossTerm]) -> RowNumbers:
    """Return the rows that the model is run on for some batches, in the order that `loss_of` takes their logits."""
    return np.concatenate([side for batch in batches for side in batch.sides])


def _with_smaller_batches(loss: Loss, divisor: int) -> Loss:
    """Return the loss with each term's batch size divided, and rounded up."""
    return [replace(term, batch_size=math.ceil(term.batch_size / divisor)) for term in loss]


def _with_lora(network: Any, tunable: set[str]) -> Any:
    """Put LoRA on the linear layers that are no larger than the width squared: the attention's, and the head's."""
    import peft

    width = network.config.get_text_config().hidden_size
    layers = [name for name in linear_layers(network) if f"{name}.weight" in tunable]
    targets = [name for name in layers if network.get_submodule(name).weight.numel() <= width**2]
    torch.manual_seed(0)
    peft.inject_adapter_in_model(
        peft.LoraConfig(r=_LORA_RANK, lora_alpha=2 * _LORA_RANK, target_modules=targets), network
    )
    for weight in network.parameters():
        if weight.requires_grad:
            weight.data = weight.data.float()
    return network
