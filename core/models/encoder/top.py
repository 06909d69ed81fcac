"""The top of a transformer.

Fine-tuning squeezes the last layer's input onto the label, so tuning that layer alone does little. A patch tunes the
values of the last attention, which still sees every word. Where each head looks stays as it is, and the model is read
at one position, so a text of any length has a state of fixed size: what each head saw from there.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...arrays import Array, RowNumbers
from ...corpus.rows import Rows
from ...errors import DespurError, warn
from ..deep_top import DeepTop
from ..model import Model
from ..tops import LinearTop, States, Top
from ..vector_store import VectorStore
from .attribution import rounding_of
from .folding import folded
from .last_block import Attention, LastAttention, find_attention, linear_layers, watching
from .model import Encoder, sharing_weights
from .pieces import SENTENCES, Pieces
from .values import TunedValues, matrix_of, tuned_values

Reader = Callable[[Pieces, Array], torch.Tensor]
"""Gives the states of a batch."""
_PART = 1_000
_COMPARED_ROWS = 4


class PatchableEncoder(Encoder):
    def top(self, store: Path | None) -> Top | None:
        """A family that is built otherwise, as ALBERT and T5 are, has its last layer tuned."""
        # An earlier release kept states under the plain name, in 16 bits, and for some decoders of the wrong place.
        store = store and store.with_name(f"{store.name}-32")
        if (top := _attention_top(self, store)) is not None:
            return top
        if (last_layer := _last_layer(self, store)) is not None:
            warn(f"Of this {self.network.config.model_type}, only the last layer can be patched, which does less.")
        return last_layer

    def folded(self, rows: Rows) -> Model:
        top = _last_layer(self, None) if any(self.head.shifts) else None
        return self if top is None else folded(self, top, rows)


@torch.no_grad()
def _attention_top(model: Encoder, store: Path | None) -> Top | None:
    eager, pieces = sharing_weights(model.network), Pieces([list(SENTENCES)], model.tokenizer, model.most_pieces)
    precision = model.precision
    with model.in_full_precision(), suppress(AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        eager.set_attn_implementation("eager")
        attention = find_attention(eager, pieces.batch([0], model.device))
        if attention is None:
            return None
        values = tuned_values(model, attention)
        for reads_last in (False, True):
            top = AttentionTop(model, eager, attention, values, reads_last, store, precision)
            if top.gives_the_models_answers(pieces):
                return top
    return None


class AttentionTop(DeepTop):
    def __init__(
        self,
        model: Encoder,
        eager: Any,
        attention: Attention,
        values: TunedValues,
        reads_last: bool,
        store: Path | None,
        precision: torch.dtype,
    ) -> None:
        """`precision` is that of the tuning."""
        self.head, self.device = model.head, model.device
        self._store = VectorStore(store, np.float32)
        self._model, self._eager, self._attention = model, eager, attention
        self._values, self._reads_last = values, reads_last
        self.inputs, self.weight_size = values.inputs, values.weight_size
        self.shape = attention.value_heads, attention.head_size, self.inputs
        self._exact_tail = _Tail(model, attention, model.network.dtype)
        self._tuning_tail = _Tail(model, attention, precision)
        self._is_checked = False
        self._largest_logit = 0.01

    def states(self, rows: Rows) -> Array:
        if not self._is_checked:
            compared = self._model.pieces(rows.take(np.arange(min(len(rows), _COMPARED_ROWS))))
            if not self.gives_the_models_answers(compared):
                raise DespurError("A patch would not give this model's own answers on your rows. Try a trial instead.")
            self._is_checked = True
        return _states(self._model, self._store, self._read, rows)

    def logits(self, states: States, patches: Array | None = None) -> Array:
        """Of the weights as they would be saved."""
        if patches is None:
            return super().logits(states)
        rounded = [self._values.as_saved(self._tensor(patch).flatten(0, 1)) for patch in patches]
        return super().logits(states, torch.stack(rounded).reshape(patches.shape).cpu().numpy())

    def forward(self, states: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
        tail = self._tuning_tail if patches.requires_grad else self._exact_tail
        (value_heads, size, inputs), heads = self.shape, self._attention.heads
        patches = self._values.effect(patches.flatten(1, 2)).view(patches.shape)
        hidden, mixed, seen = states.split([inputs, heads * size, heads * inputs], dim=1)
        seen = seen.to(tail.precision).view(len(states), value_heads, -1, inputs)
        changes = torch.einsum("rvgw,pvsw->prvgs", seen, patches.to(tail.precision)).flatten(2)
        outputs = tail(hidden.repeat(len(patches), 1), (mixed + changes).flatten(0, 1))
        return self._model.as_logits(outputs.float()).unflatten(0, (len(patches), -1))

    def patched(self, patch: Array) -> Encoder:
        return self._model.with_weights(self._values.weights(self._tensor(patch).flatten(0, 1)))

    @torch.no_grad()
    def gives_the_models_answers(self, pieces: Pieces) -> bool:
        """With a patch in place, which changes every position, while the top computes only one."""
        patch = np.random.default_rng(0).normal(size=self.shape).astype(np.float32) * 0.1 / self.inputs**0.5
        model, rows = self.patched(patch), np.arange(len(pieces.ids))[:, None]
        with model.in_full_precision(), self._model.in_full_precision():
            wanted = torch.cat([model.as_logits(model.forward(pieces, row)) for row in rows]).cpu().numpy()
            states = torch.cat([self._read(pieces, row) for row in rows]).cpu().numpy()
        self._largest_logit = max(self._largest_logit, float(np.abs(wanted).max()))
        tolerance = max(2e-3, rounding_of(model.network)) * self._largest_logit
        return bool(np.abs(self.logits(states, patch[None])[0] - wanted).max() <= tolerance)

    def _read(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        names = [self._attention.block, self._attention.values, self._attention.output]
        rows = np.arange(len(batch))
        places = self._model.last_places(pieces, batch) if self._reads_last else np.zeros_like(rows)
        with watching(self._eager, names) as seen, LastAttention(places) as attention:
            self._model.run(self._eager, pieces, batch)
        hidden, words, mixed = (seen[name][0].float() for name in names)
        looked_at = attention.weights.float() @ words
        return torch.cat([hidden[rows, places], mixed[rows, places], looked_at.flatten(1)], dim=1)


class _Tail:
    """The network from its last attention on. It runs that block alone on one piece, with the states put in."""

    def __init__(self, model: Encoder, attention: Attention, kind: torch.dtype) -> None:
        self.precision = kind
        self._network = network = sharing_weights(model.network)
        block, self._given = network.get_submodule(attention.block), (torch.empty(0), torch.empty(0))
        for name in linear_layers(network, f"{attention.block}."):
            is_idle = name != attention.output and name.startswith(attention.values.rpartition(".")[0] + ".")
            if not hasattr(layer := network.get_submodule(name), "base_layer"):
                network.set_submodule(name, _Cast(layer, kind, is_idle))
        block.register_forward_pre_hook(self._with_hidden, with_kwargs=True)
        network.get_submodule(attention.output).register_forward_pre_hook(lambda *_: self._given[1][:, None])
        network.set_submodule(attention.block.rpartition(".")[0], torch.nn.ModuleList([block]))
        config = network.config.get_text_config()
        config.use_cache = False
        if getattr(config, "pad_token_id", None) is None:
            config.pad_token_id = 0
        self._piece = next(piece for piece in (1, 2) if piece != config.pad_token_id)

    def __call__(self, hidden: torch.Tensor, mixed: torch.Tensor) -> torch.Tensor:
        self._given = hidden.to(self._network.dtype), mixed.to(self._network.dtype)
        return self._network(input_ids=torch.full((len(hidden), 1), self._piece, device=hidden.device)).logits

    def _with_hidden(self, _: Any, given: tuple[Any, ...], named: Mapping[str, Any]) -> Any:
        hidden = self._given[0][:, None]
        return ((hidden, *given[1:]), named) if given else ((), {**named, next(iter(named)): hidden})


class _Cast(torch.nn.Module):
    """A linear layer in sixteen bits where they are faster. One whose result the tail discards is not computed."""

    def __init__(self, layer: Any, kind: torch.dtype, is_idle: bool) -> None:
        super().__init__()
        self._weight, self._is_idle = matrix_of(layer).to(kind).contiguous(), is_idle
        self._bias = None if layer.bias is None else layer.bias.to(kind)

    def forward(self, given: torch.Tensor) -> torch.Tensor:
        if self._is_idle:
            return given.new_zeros(*given.shape[:-1], len(self._weight))
        return torch.nn.functional.linear(given.to(self._weight.dtype), self._weight, self._bias).to(given.dtype)


def _last_layer(model: Encoder, store: Path | None) -> LinearTop | None:
    """None where the model's files have no place for a change to it, as in an adapter that has no head."""
    network, vectors = model.network, VectorStore(store, np.float32)
    name = [name for name in linear_layers(network) if not name.startswith(f"{network.base_model_prefix}.")][-1]
    if f"{name}.weight" not in model.tunable:
        return None
    layer = network.get_submodule(name)
    bias = layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias

    def read(pieces: Pieces, batch: Array) -> torch.Tensor:
        with watching(network, [name]) as seen:
            model.forward(pieces, batch)
        states = seen[name][0].float()
        return states if states.ndim == 2 else states[np.arange(len(batch)), model.last_places(pieces, batch)]

    def with_weights(weights: Array) -> Model:
        matrix = torch.tensor(weights)
        biases = {} if layer.bias is None else {f"{name}.bias": matrix[-1].clone()}
        return model.with_weights({f"{name}.weight": matrix[:-1].T.contiguous(), **biases})

    return LinearTop(
        model.head,
        partial(_states, model, vectors, read),
        torch.vstack([layer.weight.T, bias]).detach().float().cpu().numpy(),
        model.by_label(torch.eye(len(bias))).numpy(),
        with_weights,
        layer.bias is not None,
        np.array(model.other_outputs, int),
        lambda weights: model.origin.rounded(f"{name}.weight", torch.tensor(weights)).float().numpy(),
    )


@torch.no_grad()
def _states(model: Encoder, store: VectorStore, read: Reader, rows: Rows) -> Array:
    """In the precision of the weights, so that the top decides close calls as the model does."""

    def compute(missing: RowNumbers) -> Iterator[tuple[RowNumbers, Array]]:
        for part in np.split(missing, np.arange(_PART, len(missing), _PART)):
            pieces = model.pieces(rows.take(part))
            with model.in_full_precision():
                batches, states = zip(*model.batches(pieces, np.arange(len(part)), partial(read, pieces)), strict=True)
            yield part[np.concatenate(batches)], torch.cat(states).cpu().numpy()

    columns = [*rows.texts.columns(), *([rows.pairs.prompt_texts] if rows.pairs else [])]
    return store.of(["\0".join(cells) for cells in zip(*columns, strict=True)], compute)
