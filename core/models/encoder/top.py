"""The top of a transformer.

Fine-tuning squeezes the last layer's input onto the label, so tuning that layer alone does little. A patch tunes the
values of the last attention, which still sees every word. Where each head looks stays as it is, and the model is read
at one position, so a text of any length has a state of fixed size: what each head saw from there.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.pytorch_utils import Conv1D

from ...arrays import Array, RowNumbers
from ...corpus.rows import Rows
from ...errors import warn
from ..deep_top import DeepTop
from ..heads import Head
from ..model import Model
from ..tops import LinearTop, Top
from ..vector_store import VectorStore
from .last_block import Attention, find_attention, linear_layers, watching
from .model import Encoder, sharing_weights
from .pieces import SENTENCES, Pieces

Reader = Callable[[Pieces, Array], torch.Tensor]
"""Gives the states of a batch."""
_PART = 1_000


class PatchableEncoder(Encoder):
    def top(self, store: Path | None) -> Top:
        return _top_of(self, store)

    def folded(self, rows: Rows) -> Model:
        return _with_shifts_in_weights(self, rows) if self.head.shifts else self


@torch.no_grad()
def _top_of(model: Encoder, store: Path | None) -> Top:
    """A family that is built otherwise, as ALBERT and T5 are, has its last layer tuned."""
    eager, pieces = sharing_weights(model.network), Pieces([list(SENTENCES)], model.tokenizer, model.most_pieces)
    precision = model.precision
    with model.in_full_precision(), suppress(AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        eager.set_attn_implementation("eager")
        attention = find_attention(eager, pieces.batch([0], model.device))
        for reads_last in (False, True) if attention else ():
            assert attention is not None
            top = AttentionTop(model, eager, attention, reads_last, store, precision)
            if top.gives_the_models_answers(pieces):
                return top
    return _last_layer(model, store)


class AttentionTop(DeepTop):
    def __init__(
        self, model: Encoder, eager: Any, attention: Attention, reads_last: bool, store: Path | None, kind: torch.dtype
    ) -> None:
        self.head, self.device, self._store = _head(model), model.device, VectorStore(store)
        self._model, self._eager, self._attention, self._reads_last = model, eager, attention, reads_last
        self._width = _matrix(eager.get_submodule(attention.values)).shape[1]
        self.shape = attention.value_heads, attention.head_size, self._width
        values = _matrix(eager.get_submodule(attention.values))[-attention.value_heads * attention.head_size :]
        self.inputs, self.weight_size = self._width, float(values.float().square().mean().sqrt())
        self._type, self._tail = kind, _Tail(model, attention, kind)

    def states(self, rows: Rows) -> Array:
        return _states(self._model, self._store, self._read, rows)

    def forward(self, states: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
        value_heads, size, width = self.shape
        hidden, mixed, seen = states.split([width, self._attention.heads * size, self._attention.heads * width], dim=1)
        seen = seen.to(self._type).view(len(states), value_heads, -1, width)
        changes = torch.einsum("rvgw,pvsw->prvgs", seen, patches.to(self._type)).flatten(2)
        outputs = self._tail(hidden.repeat(len(patches), 1), (mixed + changes).flatten(0, 1))
        return self._model.by_label(outputs).unflatten(0, (len(patches), -1))

    def patched(self, patch: Array) -> Model:
        layer, change = self._eager.get_submodule(self._attention.values), self._tensor(patch).flatten(0, 1)
        matrix = _matrix(layer).clone()
        matrix[-len(change) :] += change
        weights = matrix.T if isinstance(layer, Conv1D) else matrix
        return self._model.with_weights({f"{self._attention.values}.weight": weights.contiguous()})

    def gives_the_models_answers(self, pieces: Pieces) -> bool:
        """With a patch in place, which changes every position, while the top computes only one."""
        patch = np.random.default_rng(0).normal(size=self.shape).astype(np.float32) * 0.1 / self._width**0.5
        model, rows = self.patched(patch), np.arange(len(pieces.ids))[:, None]
        assert isinstance(model, Encoder)
        wanted = torch.cat([model.by_label(model.forward(pieces, row)) for row in rows])
        found = self.forward(torch.cat([self._read(pieces, row) for row in rows]), self._tensor(patch[None]))[0]
        return bool((found - wanted).abs().max() <= 0.03 * wanted.std(dim=0).max() + 0.01 * wanted.abs().max())

    def _read(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        names = [self._attention.block, self._attention.values, self._attention.output]
        with watching(self._eager, names) as seen:
            weights = self._model.run(self._eager, pieces, batch, output_attentions=True).attentions[-1]
        hidden, words, mixed = (seen[name][0].float() for name in names)
        rows, places = np.arange(len(batch)), (pieces.lengths[batch] - 1) * self._reads_last
        looked_at = weights[rows, :, places].float() @ words
        return torch.cat([hidden[rows, places], mixed[rows, places], looked_at.flatten(1)], dim=1)


class _Tail:
    """The network from its last attention on. It runs that block alone on one piece, with the states put in."""

    def __init__(self, model: Encoder, attention: Attention, kind: torch.dtype) -> None:
        self._network = network = sharing_weights(model.network)
        block, self._given = network.get_submodule(attention.block), (torch.empty(0), torch.empty(0))
        for name in linear_layers(network, f"{attention.block}."):
            is_idle = name != attention.output and name.startswith(attention.values.rpartition(".")[0] + ".")
            network.set_submodule(name, _Cast(network.get_submodule(name), kind, is_idle))
        block.register_forward_pre_hook(self._with_hidden, with_kwargs=True)
        network.get_submodule(attention.output).register_forward_pre_hook(lambda *_: self._given[1][:, None])
        network.set_submodule(attention.block.rpartition(".")[0], torch.nn.ModuleList([block]))
        network.config.use_cache = False
        self._piece = next(piece for piece in (1, 2) if piece != network.config.pad_token_id)

    def __call__(self, hidden: torch.Tensor, mixed: torch.Tensor) -> torch.Tensor:
        self._given = hidden, mixed
        return self._network(input_ids=torch.full((len(hidden), 1), self._piece, device=hidden.device)).logits

    def _with_hidden(self, _: Any, given: tuple[Any, ...], named: Mapping[str, Any]) -> Any:
        hidden = self._given[0][:, None]
        return ((hidden, *given[1:]), named) if given else ((), {**named, next(iter(named)): hidden})


class _Cast(torch.nn.Module):
    """A linear layer in sixteen bits where they are faster. One whose result the tail discards is not computed."""

    def __init__(self, layer: Any, kind: torch.dtype, is_idle: bool) -> None:
        super().__init__()
        self._weight, self._is_idle = _matrix(layer).to(kind).contiguous(), is_idle
        self._bias = None if layer.bias is None else layer.bias.to(kind)

    def forward(self, given: torch.Tensor) -> torch.Tensor:
        if self._is_idle:
            return given.new_zeros(*given.shape[:-1], len(self._weight))
        return torch.nn.functional.linear(given.to(self._weight.dtype), self._weight, self._bias).float()


def _with_shifts_in_weights(model: Encoder, rows: Rows) -> Model:
    """A decoder's head has no bias. There the shift goes along the direction in which all states agree."""
    top = _last_layer(model, None)
    shifts, patch = np.array(model.head.shifts) @ np.linalg.pinv(top.to_labels), np.zeros_like(top.weights)
    if top.has_bias:
        patch[-1] = shifts
    else:
        states = top.states(rows).astype(np.float64)
        gram = states.T @ states
        direction = np.linalg.solve(gram + 1e-4 * np.trace(gram) / len(gram) * np.eye(len(gram)), states.sum(axis=0))
        patch[:-1] = np.outer(direction, shifts)
        if (states @ direction).std() > 0.1:
            warn("This model's head has no bias, so its threshold could be put into its weights only roughly.")
    return top.patched(patch).with_shifts(())


def _last_layer(model: Encoder, store: Path | None) -> LinearTop:
    network, vectors = model.network, VectorStore(store)
    name = [name for name in linear_layers(network) if not name.startswith(f"{network.base_model_prefix}.")][-1]
    layer = network.get_submodule(name)
    bias = layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias

    def read(pieces: Pieces, batch: Array) -> torch.Tensor:
        with watching(network, [name]) as seen:
            model.forward(pieces, batch)
        states = seen[name][0].float()
        return states if states.ndim == 2 else states[np.arange(len(batch)), pieces.lengths[batch] - 1]

    def with_weights(weights: Array) -> Model:
        matrix = torch.tensor(weights, device=model.device, dtype=layer.weight.dtype)
        biases = {} if layer.bias is None else {f"{name}.bias": matrix[-1].clone()}
        return model.with_weights({f"{name}.weight": matrix[:-1].T.contiguous(), **biases})

    return LinearTop(
        _head(model),
        lambda rows: _states(model, vectors, read, rows).astype(np.float32),
        torch.vstack([layer.weight.T, bias]).detach().float().cpu().numpy(),
        model.by_label(torch.eye(len(bias))).numpy(),
        with_weights,
        layer.bias is not None,
    )


@torch.no_grad()
def _states(model: Encoder, store: VectorStore, read: Reader, rows: Rows) -> Array:
    def compute(missing: RowNumbers) -> Iterator[tuple[RowNumbers, Array]]:
        for part in np.split(missing, np.arange(_PART, len(missing), _PART)):
            pieces = model.pieces(rows.take(part))
            batches, states = zip(*model.batches(pieces.lengths, partial(read, pieces)), strict=True)
            yield part[np.concatenate(batches)], torch.cat(states).cpu().numpy()

    columns = [*rows.texts.columns(), *([rows.pairs.prompt_texts] if rows.pairs else [])]
    return store.of(["\0".join(cells) for cells in zip(*columns, strict=True)], compute)


def _head(model: Encoder) -> Head:
    """A top gives the corpus's labels alone, even where the model has more."""
    return replace(model.head, link="softmax") if model.head.link == "log" else model.head


def _matrix(layer: Any) -> torch.Tensor:
    """Outputs × inputs. GPT-2 stores it the other way round."""
    return (layer.weight.T if isinstance(layer, Conv1D) else layer.weight).detach()
