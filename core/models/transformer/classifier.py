"""A transformer with all that a repair does to it: a patch, a blend, more labels, and a threshold in its weights."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.corpus.rows import Rows
from despur.core.files.cells import label_key
from despur.core.models.batches import in_row_order
from despur.core.models.last_layer import LastLayer
from despur.core.models.model import Model
from despur.core.models.tuning import Tuner

from .fine_tuning import EPOCHS
from .folding import folded
from .layers import inputs_to, output_layer, sharing_weights
from .model import Encoder
from .origin import Origin
from .pieces import Pieces
from .tuner import EncoderTuner


class RepairableEncoder(Encoder):
    """A transformer that can be repaired. Each change gives a new model, which shares the weights that stay."""

    can_be_patched = True

    def tuner(self, rows: Sequence[Rows]) -> Tuner:
        """Return what patches the model on those rows."""
        return EncoderTuner(self, rows)

    def refit_operations(self, tokens: int) -> float:
        """Return the operations of fine-tuning again. A model that came trained cannot be: its start is unknown."""
        if self.pretrained:
            return float("inf")
        weights = self.parameters or 0
        return 6.0 * (weights - self.network.get_input_embeddings().weight.numel()) * tokens * EPOCHS

    def blended(self, new: Model, share: float) -> Model | None:
        """Return a model part of the way to a patch of this one."""
        if not (isinstance(new, Encoder) and new.patched_names):
            return None
        old = self.network.get_parameter
        tuned = new.network.get_parameter
        return new.with_weights({name: torch.lerp(old(name), tuned(name), share) for name in new.patched_names})

    def _widened(self, labels: Sequence[str], logit: float) -> Model | None:
        """Give each label an output, unless it has one. An adapter's files have no room for another."""
        names = [name for _, name in sorted(self.network.config.id2label.items())]
        added = [label for label in labels if label_key(label) not in map(label_key, names)]
        if added and (len(names) == 1 or self.origin.adapted is not None):
            return None
        keys = [label_key(name) for name in (*names, *added)]
        outputs = [*self.outputs, *(keys.index(label_key(label)) for label in labels)]
        facts = self._facts | {"classes": [*self.classes, *labels], "patched": self.patched_names}
        facts["added_labels"] = [*facts.get("added_labels", ()), *labels]
        facts.pop("other_labels", None)
        if not added:
            return self._rebuilt(self.network, self.origin, outputs, facts)
        network = sharing_weights(self.network)
        layer_name = output_layer(network)
        layer = network.get_submodule(layer_name)
        layer.out_features += len(added)
        layer.weight = _padded(layer.weight, len(added), 0.0)
        if layer.bias is None:
            # A decoder's head has no bias, so an output cannot be constant. It starts as the mean of the others.
            layer.weight[len(names) :] = layer.weight[: len(names)].mean(dim=0)
        else:
            layer.bias = _padded(layer.bias, len(added), logit)
        facts["patched"] += [f"{layer_name}.{name}" for name, _ in layer.named_parameters()]
        network.num_labels = len(keys)
        network.config.id2label = dict(enumerate([*names, *added]))
        network.config.label2id = {name: output for output, name in network.config.id2label.items()}
        return self._rebuilt(network, replace(self.origin, tensors=None), outputs, facts)

    def _rebuilt(self, network: Any, origin: Origin, outputs: list[int], facts: dict[str, Any]) -> Self:
        return type(self)(network, self.tokenizer, origin, outputs, facts, self.device)

    def folded(self, rows: Rows) -> Model:
        """Return the model with its threshold in its last layer, where that can hold it."""
        layer = self._last_layer() if any(self.head.shifts) else None
        return self if layer is None else folded(self, layer, rows)

    def _last_layer(self) -> LastLayer | None:
        """Return the last layer, unless the files have no place for a change to it, as in an adapter without a head."""
        name = output_layer(self.network)
        if f"{name}.weight" not in self.tunable:
            return None
        layer = self.network.get_submodule(name)
        bias = layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias

        def with_weights(weights: Array) -> Model:
            matrix = torch.tensor(weights)
            biases = {} if layer.bias is None else {f"{name}.bias": matrix[-1].clone()}
            return self.with_weights({f"{name}.weight": matrix[:-1].T.contiguous(), **biases})

        return LastLayer(
            self.head,
            partial(self._features, layer),
            torch.vstack([layer.weight.T, bias]).detach().float().cpu().numpy(),
            self.by_label(torch.eye(len(bias))).numpy(),
            with_weights,
            layer.bias is not None,
            np.array(self.other_outputs, int),
            lambda weights: self.origin.rounded(f"{name}.weight", torch.tensor(weights)).float().numpy(),
        )

    @torch.no_grad()
    def _features(self, layer: torch.nn.Linear, rows: Rows) -> Array:
        """Return what the last layer reads of each row."""

        def read(pieces: Pieces, batch: Array) -> torch.Tensor:
            with inputs_to(layer) as seen:
                self.forward(pieces, batch)
            [states, *_] = seen
            # A decoder's head scores every place, and one of them is then picked.
            if states.ndim == 3:
                states = states[np.arange(len(batch)), self.last_places(pieces, batch)]
            # A view would keep all the states of its batch in memory.
            return states.clone()

        pieces = self.pieces(rows)
        with self.in_full_precision():
            return in_row_order(self.batches(pieces, np.arange(len(rows)), partial(read, pieces))).float().numpy()


def _padded(weights: torch.Tensor, count: int, value: float) -> torch.nn.Parameter:
    """Return the weights with so many more outputs."""
    more = weights.new_full((count, *weights.shape[1:]), value)
    return torch.nn.Parameter(torch.cat([weights, more]), requires_grad=False)
