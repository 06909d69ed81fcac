"""A Hugging Face sequence classifier as a Model."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ...arrays import Array
from ...corpus.rows import Rows
from ...threads import thread_count
from ..batches import by_length
from ..model import Explanation, Model, Rule, State
from .conservative import Conservative
from .pieces import Pieces, most_pieces

# Multiplications a second that a sample is sized by.
_RATES = {"cpu": 4e10, "cuda": 1e13}
_BATCH_PIECES = {"cpu": 2_048, "cuda": 16_384}


class Encoder(Model):
    def __init__(self, network: Any, tokenizer: Any, outputs: list[int], facts: dict[str, Any], device: str) -> None:
        self.network, self.tokenizer, self.outputs, self.device = network.to(device), tokenizer, outputs, device
        self._facts, self._kind = facts, torch.device(device).type
        self.classes, self.pretrained = tuple(facts["classes"]), facts["pretrained"]
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.most_pieces = most_pieces(network, tokenizer)
        self.reach = self.most_pieces * 2 // 3
        layers = self.parameters - network.get_input_embeddings().weight.numel()
        self.tokens_a_second = int(min(_RATES[self._kind] / max(layers, 1), 100_000))
        if network.config.pad_token_id is None:
            network.config.pad_token_id = tokenizer.pad_token_id
        torch.set_num_threads(thread_count())

    @cached_property
    def methods(self) -> tuple[str, ...]:  # type: ignore[override]
        with Conservative() as rule, torch.no_grad():
            self.network(**self.tokenizer(["a"], return_tensors="pt").to(self.device))
        return ("lrp", "sa") if rule.attentions else ()

    def state(self) -> State:
        weights = {} if self.pretrained else self.network.state_dict()
        return State({name: tensor.cpu().numpy() for name, tensor in weights.items()}, dict(self._facts))

    def save(self, folder: Path) -> None:
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def precision(self) -> AbstractContextManager[Any]:
        mixed = self._kind == "cuda" and torch.cuda.is_bf16_supported()
        return torch.autocast("cuda", torch.bfloat16) if mixed else nullcontext()

    def pieces(self, rows: Rows) -> Pieces:
        return Pieces(rows.texts.columns(), self.tokenizer, self.most_pieces)

    def forward(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        with self.precision():
            return self.network(**pieces.batch(batch, self.device)).logits[:, self.outputs].float()

    def read_tokens(self, rows: Rows) -> Array:
        if not len(rows):
            return np.empty(0, bool)
        pieces = self.pieces(rows)
        return np.concatenate(
            [
                pieces.onto_tokens(row, np.zeros(length), rows.tokens.vocabulary.tokenizer)[1]
                for row, length in enumerate(pieces.lengths)
            ]
        )

    def by_piece(self, pieces: Pieces, batch: Array, method: str, targets: Array | None) -> tuple[Array, Array]:
        """The logits, and rows × pieces of relevance: by `lrp`, `sa`, or else plain gradient × input."""
        inputs: list[torch.Tensor] = []

        def watch(module: Any, ids: Any, vectors: torch.Tensor) -> torch.Tensor:
            # Positions are embedded once for the whole batch, but each row needs a gradient of its own.
            own = vectors.expand(len(batch), *vectors.shape[-2:]) if vectors.shape[:-2] in ((), (1,)) else vectors
            inputs.append(own.detach().contiguous().requires_grad_())
            return inputs[-1].clone()

        # Under the rule, the embeddings of positions and segments are inputs too, and take their share.
        tables = [module for module in self.network.modules() if isinstance(module, torch.nn.Embedding)]
        hooks = [
            table.register_forward_hook(watch)
            for table in (tables if method == "lrp" else [self.network.get_input_embeddings()])
        ]
        try:
            with torch.enable_grad(), Conservative() if method == "lrp" else nullcontext():
                logits = self.forward(pieces, batch)
        finally:
            for hook in hooks:
                hook.remove()
        chosen = (
            logits.argmax(dim=1)
            if targets is None
            else torch.tensor(targets[batch].astype(np.int64), device=self.device)
        )
        gradients = torch.autograd.grad(logits.gather(1, chosen[:, None]).sum(), inputs, allow_unused=True)
        parts = (
            gradient * (gradient if method == "sa" else vectors)
            for gradient, vectors in zip(gradients, inputs, strict=True)
            if gradient is not None
        )
        return logits.detach().cpu().numpy(), torch.stack([part.sum(dim=-1) for part in parts]).sum(
            dim=0
        ).detach().cpu().numpy()

    @torch.no_grad()
    def _logits(self, rows: Rows) -> Array:
        pieces, logits = self.pieces(rows), np.empty((len(rows), len(self.classes)), np.float32)
        for batch, found in by_length(pieces.lengths, _BATCH_PIECES[self._kind], partial(self.forward, pieces)):
            logits[batch] = found.cpu().numpy()
        return logits

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        pieces, offsets = self.pieces(rows), rows.tokens.offsets
        logits = np.empty((len(rows), len(self.classes)), np.float32)
        relevance, read = np.zeros(offsets[-1], np.float32), np.zeros(offsets[-1], bool)
        work = partial(self.by_piece, pieces, method=rule.method, targets=targets)
        for batch, (logits[batch], values) in by_length(pieces.lengths, _BATCH_PIECES[self._kind] // 2, work):
            for row, own in zip(batch.tolist(), values, strict=True):
                span = slice(offsets[row], offsets[row + 1])
                relevance[span], read[span] = pieces.onto_tokens(row, own, rows.tokens.vocabulary.tokenizer)
        return Explanation(logits, logits.argmax(axis=1) if targets is None else targets, relevance, read)
