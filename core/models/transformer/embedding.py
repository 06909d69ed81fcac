"""A frozen encoder that gives each text one vector, at unit length."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from despur.core.arrays import Array
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.models.batches import by_length, half_precision_on_a_gpu, moved
from despur.core.progress import Progress, silent
from despur.core.threads import thread_count

from .attribution import by_piece, methods_for, tokens_a_second
from .copying import copy_files, files_in, stale_among
from .loading import Checkpoint
from .pieces import SENTENCES, Pieces, most_pieces
from .pooling import Pooling

_MOST_PIECES = 256
_BATCH_PIECES = {"cpu": 2_048, "cuda": 131_072}


class Embedder:
    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        self.network, self.tokenizer, self.device = moved(checkpoint.encoder(), device), checkpoint.tokenizer(), device
        self._checkpoint = checkpoint
        self.pooling, limit = Pooling(checkpoint).to(device), most_pieces(self.network, self.tokenizer)
        self.most_pieces = min(limit, self.pooling.most_pieces or (limit if self.pooling.has_modules else _MOST_PIECES))
        opening = self.tokenizer(self.pooling.prompt)["input_ids"] if self.pooling.prompt else []
        self._prompt_pieces = len(opening) - (bool(opening) and opening[-1] in self.tokenizer.all_special_ids)
        self.batch_pieces = _BATCH_PIECES[torch.device(device).type]
        self._explained: dict[Hashable, list[tuple[Array, Array]]] = {}
        torch.set_num_threads(thread_count())

    def save(self, folder: Path) -> None:
        """Copy the checkpoint, without further copies of its weights."""
        files = list(files_in(self._checkpoint.folder))
        unused = stale_among(files, [*self._checkpoint.weight_files, *self.pooling.weight_files])
        copy_files(self._checkpoint.folder, folder, [name for name in files if name not in unused])

    def pooled(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        means = self.pooling(
            self.network(**inputs).last_hidden_state.float(), inputs["attention_mask"], self._prompt_pieces
        )
        # The length is held constant, so that relevance passes through it.
        return means / means.detach().norm(dim=1, keepdim=True).clamp(min=1e-9)

    @torch.no_grad()
    def embed(self, texts: Sequence[str], progress: Progress = silent) -> Array:
        """On a GPU in 16 bits, as the vectors are stored."""
        pieces, vectors = self._pieces(texts), dict[int, Array]()
        with half_precision_on_a_gpu(self.device):
            for batch, found in by_length(
                pieces.lengths, self.batch_pieces, lambda rows: self.pooled(pieces.batch(rows, self.device))
            ):
                progress("Encoding", len(vectors) / len(texts))
                vectors.update(zip(batch.tolist(), found.float().cpu().numpy(), strict=True))
        return np.array([vectors[at] for at in range(len(texts))])

    def _pieces(self, texts: Sequence[str]) -> Pieces:
        return Pieces([[self.pooling.prompt + text for text in texts]], self.tokenizer, self.most_pieces)

    def relevance(
        self, texts: list[str], directions: Array, method: str, tokenizer: Tokenizer
    ) -> list[tuple[Array, Array]]:
        """For each text: its tokens' relevance for its vector's product with its direction, and which were read."""
        # The seeds of an arm mostly have the same head, and ask the same.
        if (key := (tuple(texts), directions.tobytes(), method)) not in self._explained:
            self._explained = dict(list(self._explained.items())[-3:]) | {
                key: self._relevance(texts, directions, method, tokenizer)
            }
        return self._explained[key]

    def _relevance(
        self, texts: list[str], directions: Array, method: str, tokenizer: Tokenizer
    ) -> list[tuple[Array, Array]]:
        pieces, found = self._pieces(texts), dict[int, tuple[Array, Array]]()

        def work(batch: Array) -> Array:
            own = torch.tensor(directions[batch], device=self.device)
            return by_piece(
                self.network, lambda: self.pooled(pieces.batch(batch, self.device)), own.mul, method, len(batch)
            )[1]

        for batch, values in by_length(pieces.lengths, self.batch_pieces // 2, work):
            found |= {
                row: pieces.onto_tokens(row, own, tokenizer, slice(len(self.pooling.prompt), None))
                for row, own in zip(batch.tolist(), values, strict=True)
            }
        return [found[row] for row in range(len(texts))]

    def facts(self) -> dict[str, Any]:
        sentence = Pieces([[SENTENCES[0]]], self.tokenizer, self.most_pieces)
        return {
            "methods": methods_for(self.network, lambda: self.pooled(sentence.batch([0], self.device))),
            "pooling": self.pooling.modes,
            "reach": self.most_pieces * 2 // 3,
            "tokens_a_second": tokens_a_second(self.network, self.device),
        }
