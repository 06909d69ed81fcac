"""A frozen encoder that gives each text one vector, at unit length."""

from collections.abc import Hashable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.models.batches import by_length, half_precision_on_a_gpu, in_row_order, to_device
from despur.core.progress import Progress, silent
from despur.core.threads import thread_count

from .attribution import by_piece, methods_for, tokens_a_second
from .copying import copy_files, files_in, stale_among
from .loading import Checkpoint
from .pieces import SENTENCES, Pieces, most_pieces
from .pooling import Pooling

# An encoder that states no length of its own reads so many pieces.
_MOST_PIECES = 256
_REMEMBERED_ANSWERS = 4
_BATCH_PIECES = {"cpu": 2_048, "cuda": 131_072}


class Embedder:
    """A sentence encoder, pooled as sentence-transformers would pool it."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.network = checkpoint.encoder()
        self.tokenizer = checkpoint.tokenizer()
        self.device = checkpoint.device
        self.pooling = Pooling(checkpoint).to(self.device)
        self._checkpoint = checkpoint

        limit = most_pieces(self.network, self.tokenizer)
        usual_limit = limit if self.pooling.has_modules else _MOST_PIECES
        self.most_pieces = min(limit, self.pooling.most_pieces or usual_limit)
        prompt_ids = self.tokenizer(self.pooling.prompt)["input_ids"] if self.pooling.prompt else []
        if prompt_ids and prompt_ids[-1] in self.tokenizer.all_special_ids:
            prompt_ids.pop()
        self._prompt_pieces = len(prompt_ids)
        self.batch_pieces = _BATCH_PIECES[torch.device(self.device).type]
        self._explained: dict[Hashable, tuple[Array, Array]] = {}
        torch.set_num_threads(thread_count())

    def save(self, folder: Path) -> None:
        """Copy the checkpoint, without further copies of its weights."""
        files = list(files_in(self._checkpoint.folder))
        unused = stale_among(files, [*self._checkpoint.weight_files, *self.pooling.weight_files])
        copy_files(self._checkpoint.folder, folder, [name for name in files if name not in unused])

    @torch.no_grad()
    def embed(self, texts: Sequence[str], progress: Progress = silent) -> Array:
        """Return texts × dimensions. A GPU computes them in 16 bits, as the vectors are stored."""
        pieces = self._pieces(texts)
        results = []
        done = 0
        with half_precision_on_a_gpu(self.device):
            for batch, vectors in by_length(pieces.lengths, self.batch_pieces, partial(self._vectors, pieces)):
                progress("Encoding", done / len(texts))
                results.append((batch, vectors))
                done += len(batch)
        return in_row_order(results).float().numpy()

    def relevance(self, texts: list[str], directions: Array, method: str, tokenizer: Tokenizer) -> tuple[Array, Array]:
        """Return each token's relevance for the product of its text's vector with a direction, and which were read."""
        # The seeds of an arm mostly have the same head, and ask the same.
        key = (tuple(texts), directions.tobytes(), method)
        if key not in self._explained:
            if len(self._explained) == _REMEMBERED_ANSWERS:
                del self._explained[next(iter(self._explained))]
            self._explained[key] = self._relevance(texts, directions, method, tokenizer)
        return self._explained[key]

    def facts(self) -> dict[str, Any]:
        """Return what a model on top of it stores, so that the encoder need not be loaded to know it."""
        sentence = Pieces([[SENTENCES[0]]], self.tokenizer, self.most_pieces)
        return {
            "methods": methods_for(self.network, partial(self._vectors, sentence, np.arange(1))),
            "pooling": self.pooling.modes,
            "reach": self.most_pieces * 2 // 3,
            "tokens_a_second": tokens_a_second(self.network, self.device),
        }

    def _pieces(self, texts: Sequence[str]) -> Pieces:
        return Pieces([list(texts)], self.tokenizer, self.most_pieces, prompt=self.pooling.prompt)

    def _vectors(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        """Return the vectors of a batch."""
        inputs = pieces.batch(batch, self.device)
        states = self.network(**inputs).last_hidden_state.float()
        pooled = self.pooling(states, inputs["attention_mask"], self._prompt_pieces)
        # The length is held constant, so that relevance passes through it.
        return pooled / pooled.detach().norm(dim=1, keepdim=True).clamp(min=1e-9)

    def _relevance(self, texts: list[str], directions: Array, method: str, tokenizer: Tokenizer) -> tuple[Array, Array]:
        """Compute what `relevance` gives."""
        pieces = self._pieces(texts)

        def explain(batch: Array) -> torch.Tensor:
            score = to_device(directions[batch], self.device).mul
            return by_piece(self.network, partial(self._vectors, pieces, batch), score, method, len(batch))[1]

        by_pieces = pieces.unpadded(by_length(pieces.lengths, self.batch_pieces // 2, explain))
        return pieces.onto_tokens(by_pieces, tokenizer)
