"""A Hugging Face sequence classifier, or reward model, as a Model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cache, cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.rows import Rows
from despur.core.display import shortened
from despur.core.errors import DespurError, InputError, warn
from despur.core.models.batches import Result, by_length, has_bfloat16, in_row_order, to_device
from despur.core.models.heads import Head, stored_head
from despur.core.models.model import Explanation, Model, Rule, State
from despur.core.models.pretrained_heads import OpenHead
from despur.core.threads import thread_count

from .attribution import by_piece, methods_for, rounding_of, tokens_a_second
from .checkpoint_files import IN_A_FUNCTION
from .copying import summarised
from .inner_states import inner_outputs, mean_state
from .inputs import onto_tokens_of, pieces_of
from .layers import block_names, sharing_weights
from .origin import Origin
from .pieces import SENTENCES, Pieces, most_pieces

# The pieces in a batch of a network of the usual width. A narrower one takes more, for as many activations.
_BATCH_PIECES = {"cpu": 2_048, "cuda": 16_384}
_USUAL_WIDTH = 384
# Where the two likeliest labels' logits are closer than this, sixteen bits could put them in the wrong order.
_CLOSE = 0.25


class Encoder(Model):
    """A network with its tokenizer. Whatever it computes stays on its device until all batches are done."""

    runs_without_despur = True
    rounds_logits = True

    def __init__(
        self, network: Any, tokenizer: Any, origin: Origin, outputs: list[int], facts: dict[str, Any], device: str
    ) -> None:
        """Wrap a network. `outputs` is its output for each label; one output alone is for the label with entry 0."""
        self.network = network
        self.tokenizer = tokenizer
        self.origin = origin
        self.outputs = outputs
        self.device = device
        """Where its inputs go and its outputs arrive. A large network may have layers on further cards."""
        self._facts = facts
        self._device_type = torch.device(device).type
        width = network.get_input_embeddings().weight.shape[1]
        width = getattr(network.config.get_text_config(), "hidden_size", width)
        self.batch_pieces = _BATCH_PIECES[self._device_type] * max(_USUAL_WIDTH // width, 1)
        self.head = _head_of(network.config, outputs, facts)
        self.pretrained = facts["pretrained"]
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.most_pieces = most_pieces(network, tokenizer)
        self.tokens_a_second = tokens_a_second(network, device)
        # A token is about one and a half pieces.
        self.reach = self.most_pieces * 2 // 3
        # A network that is loaded in 16 bits computes in those, and needs no casting.
        self._casts_to_16_bits = has_bfloat16(device) and network.dtype == torch.float32
        self._rewards: dict[tuple[int, bool], Array] = {}
        self.is_padded = facts.get("is_padded", True)
        torch.set_num_threads(thread_count())
        self.hold_to_own_answers(Pieces([list(SENTENCES)], tokenizer, self.most_pieces))

    @cached_property
    def methods(self) -> tuple[str, ...]:  # type: ignore[override]
        """The rules of relevance that are found to hold for this architecture."""
        sentence = Pieces([[SENTENCES[0]]], self.tokenizer, self.most_pieces)
        with self.in_full_precision():
            return methods_for(self.network, partial(self.forward, sentence, np.arange(1)))

    # Weights

    @property
    def tunable(self) -> list[str]:
        """The names of the parameters that may be changed. Of an adapter, those are its own."""
        return self.origin.tunable(self.network)

    @property
    def patched_names(self) -> list[str]:
        """The names of the parameters that patches have changed."""
        return list(self._facts.get("patched", ()))

    def state(self) -> State:
        """Return the weights to store. Of a model that came trained, those are only what a patch changed."""
        weights = self.network.state_dict()
        names = self.patched_names if self.pretrained else self.tunable
        return State({name: weights[name].cpu().float().numpy() for name in names}, dict(self._facts))

    def with_weights(self, weights: dict[str, Tensor]) -> Self:
        """Return a copy that shares all other weights with this one.

        The new ones are rounded as the files will hold them, so that the model that is tested is the one that is saved.
        """
        replacements = {}
        for name, values in weights.items():
            old = self.network.get_parameter(name)
            new = self.origin.rounded(name, values.detach()).to(old.device, old.dtype)
            replacements[id(old)] = torch.nn.Parameter(new, requires_grad=False)
        model = self.with_network(sharing_weights(self.network, replacements))
        model._facts = self._facts | {"patched": sorted({*weights, *self.patched_names})}
        return model

    def with_network(self, network: Any) -> Self:
        """Return a copy around another network of the same shape."""
        model = copy(self)
        model._rewards = {}
        model.network = network
        return model

    def save(self, folder: Path) -> State:
        """Write the checkpoint with these weights into a folder, and return the facts that go beside it."""
        self.origin.save(self.network, self.tokenizer, folder)
        if self.origin.is_from_the_hub and "not_fetched" not in self._facts and not (folder / "README.md").exists():
            warn("The model's card and licence were never fetched, so the folder lacks them. Copy them from the hub.")
        facts = self.stored().facts
        for name in ("not_fetched", "added_labels"):
            facts.pop(name, None)
        return State(facts=facts)

    def left_out(self) -> list[str]:
        """Return the original's files that a saved folder lacks, because they are stale or were never fetched."""
        return sorted({*self.origin.left_out(self.network), *summarised(self._facts.get("not_fetched", ()), ())})

    # Running the network

    @contextmanager
    def in_full_precision(self) -> Iterator[None]:
        """Compute in the precision of the weights, for as long as the context lasts."""
        before = self._casts_to_16_bits
        self._casts_to_16_bits = False
        try:
            yield
        finally:
            self._casts_to_16_bits = before

    def pieces(self, rows: Rows) -> Pieces:
        """Tokenise rows. A piece without an embedding is refused here, since on a GPU it would end the process."""
        pieces = pieces_of(rows, self.tokenizer, self.most_pieces, self.origin.prompt)
        highest = int(pieces.ids.max(initial=0))
        if highest >= len(self.network.get_input_embeddings().weight):
            raise InputError(
                f"The tokenizer gives '{self.tokenizer.convert_ids_to_tokens(highest)}', which the model has no "
                "embedding for. Save the model with the embeddings that it was trained with."
            )
        return pieces

    def forward(self, pieces: Pieces, batch: Array) -> Tensor:
        """Return all of the network's own outputs for a batch.

        A decoder is read at its last piece that is not padding, and without a pad token takes only single rows. For
        one batch it is then lent a pad token that no row ends in, so that it is still read where it would be alone.
        """
        config = self.network.config.get_text_config()
        own_pad = pad = getattr(config, "pad_token_id", None)
        if own_pad is None:
            filled = batch[pieces.lengths[batch] > 0]
            endings = set(pieces.ids[pieces.offsets[filled + 1] - 1].tolist())
            pad = config.pad_token_id = next(piece for piece in count() if piece not in endings)
        try:
            with torch.autocast(self._device_type, torch.bfloat16, enabled=self._casts_to_16_bits):
                return self.network(**pieces.batch(batch, self.device, pad)).logits.float()
        finally:
            config.pad_token_id = own_pad

    def forward_by_group(self, pieces: Pieces, batch: Array, groups: Array) -> Tensor:
        """Return the outputs for any rows. Unless all can share a batch, by `batch_groups`, each is run alone."""
        parts = batch[:, None] if np.ptp(groups[batch]) else [batch]
        return torch.cat([self.forward(pieces, part) for part in parts])

    def last_places(self, pieces: Pieces, batch: Array) -> Array:
        """Return the place at which a decoder is read in each row. A row may end in the pad token, as an EOS."""
        pad = getattr(self.network.config.get_text_config(), "pad_token_id", None)
        return np.array([np.flatnonzero(pieces.ids_of(row) != pad).max(initial=0) for row in batch])

    def batch_groups(self, pieces: Pieces) -> Array:
        """Return a number for each row, such that rows with the same number can share a batch."""
        groups = np.zeros_like(pieces.lengths) if self.is_padded else pieces.lengths
        if not self.network.config.is_encoder_decoder:
            return groups
        # BART and T5 want as many ends of text in every row, and a text may have "</s>" in it.
        return groups + (self.most_pieces + 1) * pieces.count_by_row(self.network.config.eos_token_id)

    def batches(
        self, pieces: Pieces, rows: RowNumbers, work: Callable[[Array], Result], share: float = 1.0
    ) -> Iterator[tuple[Array, Result]]:
        """Run `work` on batches of the rows, each with that share of the usual number of pieces."""
        groups = self.batch_groups(pieces)[rows]
        for group in np.unique(groups):
            yield from by_length(pieces.lengths, int(share * self.batch_pieces), work, rows[groups == group])

    # From outputs to labels

    @property
    def other_outputs(self) -> list[int]:
        """The outputs that compete with the corpus's labels, though the corpus lacks them."""
        outputs = range(self.network.config.num_labels) if isinstance(self.head, OpenHead) else ()
        return [output for output in outputs if output not in self.outputs]

    def by_label(self, outputs: Tensor) -> Tensor:
        """Return the network's outputs in the order of the corpus's labels."""
        if outputs.shape[1] == 1:
            outputs = torch.cat([outputs, -outputs], dim=1)
        return _columns(outputs, self.outputs)

    def as_logits(self, outputs: Tensor) -> Tensor:
        """Return the logits that the head decides by, from all of the network's outputs."""
        if not isinstance(self.head, OpenHead):
            return self.by_label(outputs)
        return self.by_label(outputs) - _columns(outputs, self.other_outputs).amax(dim=1, keepdim=True)

    # Predictions

    def logits(self, rows: Rows) -> Array:
        """Return rows × labels. Close calls, between labels or between two answers, are made again in 32 bits."""
        logits = super().logits(rows)
        if not self._casts_to_16_bits:
            return logits
        close = np.flatnonzero(self.head.min_flip_margin(logits) < _CLOSE)
        if len(close):
            with self.in_full_precision():
                logits[close] = super().logits(rows.take(close))
        return logits

    @torch.no_grad()
    def _logits(self, rows: Rows) -> Array:
        pieces = self.pieces(rows)
        if rows.pairs and self.pretrained:
            return self._remembered(pieces)
        return self._run(pieces, np.arange(len(rows)))

    def _remembered(self, pieces: Pieces) -> Array:
        """Return rewards, each computed once. An answer is scored again each time that it is a rival."""
        keys = [(hash(pieces.ids_of(row).tobytes()), self._casts_to_16_bits) for row in range(len(pieces))]
        new_rows = {key: row for row, key in enumerate(keys) if key not in self._rewards}
        if new_rows:
            missing = np.array(sorted(new_rows.values()))
            self._rewards.update(zip((keys[row] for row in missing), self._run(pieces, missing), strict=True))
        return np.array([self._rewards[key] for key in keys])

    def _run(self, pieces: Pieces, rows: RowNumbers) -> Array:
        """Return the logits of some rows, which are in ascending order."""
        outputs = in_row_order(self.batches(pieces, rows, partial(self.forward, pieces)))
        return self.as_logits(outputs).numpy()

    @cached_property
    def has_inner_states(self) -> bool:  # type: ignore[override]
        """Whether a block gives rows × pieces × dimensions. A few architectures order or pool them otherwise."""
        if not block_names(self.network):
            return False
        sentence = Pieces([[SENTENCES[0]]], self.tokenizer, self.most_pieces)
        with torch.no_grad(), inner_outputs(self.network) as states:
            self.forward(sentence, np.arange(1))
        return bool(states) and states[-1].ndim == 3 and states[-1].shape[:2] == (1, sentence.lengths[0])

    @torch.no_grad()
    def logits_and_states(self, rows: Rows) -> tuple[Array, Array]:
        """Return the logits, and the mean state of each row's pieces two thirds of the way up the blocks."""
        pieces = self.pieces(self.prepare(rows))

        def run(batch: Array) -> tuple[Tensor, Tensor]:
            with inner_outputs(self.network) as states:
                outputs = self.forward(pieces, batch)
            return outputs, mean_state(states[-1], to_device(pieces.lengths[batch], self.device))

        results = list(self.batches(pieces, np.arange(len(rows)), run))
        outputs = in_row_order((batch, outputs) for batch, (outputs, _) in results)
        states = in_row_order((batch, states) for batch, (_, states) in results)
        return self.head.shifted(self.as_logits(outputs).numpy()), states.numpy()

    # Relevance

    def read_tokens(self, rows: Rows) -> Array:
        """Mark the tokens that are not cut off."""
        if not len(rows):
            return np.empty(0, bool)
        pieces = self.pieces(rows)
        return onto_tokens_of(rows, pieces, np.zeros(len(pieces.ids), np.float32))[1]

    def by_piece(self, pieces: Pieces, batch: Array, method: str, targets: Array | None) -> tuple[Tensor, Tensor]:
        """Return a batch's outputs, and rows × pieces of relevance for its targets, or else for its predictions."""

        def score(outputs: Tensor) -> Tensor:
            logits = self.by_label(outputs)
            chosen = (
                logits.argmax(dim=1) if targets is None else to_device(targets[batch].astype(np.int64), self.device)
            )
            return logits.gather(1, chosen[:, None])

        return by_piece(self.network, partial(self.forward, pieces, batch), score, method, len(batch))

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        pieces = self.pieces(rows)
        work = partial(self.by_piece, pieces, method=rule.method, targets=targets)
        # These logits are the audit's predictions too. The backward pass needs more memory, so the batches are smaller.
        with self.in_full_precision():
            results = list(self.batches(pieces, np.arange(len(rows)), work, share=0.5))
        logits = self.as_logits(in_row_order((batch, outputs) for batch, (outputs, _) in results)).numpy()
        piece_relevance = pieces.unpadded((batch, relevance) for batch, (_, relevance) in results)
        relevance, is_read = onto_tokens_of(rows, pieces, piece_relevance)
        return Explanation(logits, logits.argmax(axis=1) if targets is None else targets, relevance, is_read)

    @torch.no_grad()
    def hold_to_own_answers(self, pieces: Pieces) -> None:
        """Require that batches give what the model gives each row alone. Failing that, they go unpadded."""
        rows = np.flatnonzero(pieces.lengths > 0)
        if not len(rows):
            return
        network = self.origin.adapted or self.network
        try:
            outputs = (
                torch.cat([network(**pieces.alone(row, self.device)).logits for row in rows.tolist()]).float().cpu()
            )
            expected = self.as_logits(outputs).numpy()
            tolerance = 2 * max(1e-3, rounding_of(self.network)) * max(float(outputs.abs().max()), 1.0)
            for is_padded in (True, False) if self.is_padded else (False,):
                self.is_padded = is_padded
                with self.in_full_precision():
                    # Each row twice, so that even unpadded it is in a batch.
                    logits = self._run(pieces, np.repeat(rows, 2))[::2]
                if np.allclose(logits, expected, rtol=0, atol=tolerance):
                    if not is_padded:
                        self._facts["is_padded"] = False
                    return
        except (DespurError, torch.cuda.OutOfMemoryError):
            raise
        except Exception as error:  # The model's own code may raise anything.
            cause = shortened(" ".join(str(error).split()), 200)
            raise InputError(f"This model fails on a text ({cause}). {IN_A_FUNCTION}") from error
        raise InputError(f"This model answers otherwise in a batch than on single rows. {IN_A_FUNCTION}")


def _columns(values: Tensor, numbers: Sequence[int]) -> Tensor:
    """Return some columns. To index with a list would copy it to the device and wait, in every step."""
    return values.index_select(1, _on_device(tuple(numbers), values.device))


@cache
def _on_device(numbers: tuple[int, ...], device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor(numbers, device=device)


def _head_of(config: Any, outputs: Sequence[int], facts: dict[str, Any]) -> Head:
    """Return the head that decides as the checkpoint's own pipeline does."""
    if config.num_labels == 1:
        return stored_head(facts, "sigmoid")
    if config.problem_type == "multi_label_classification" or facts.get("loss") == "each":
        return stored_head(facts, "apart")
    others = tuple(name for output, name in sorted(config.id2label.items()) if output not in outputs)
    return OpenHead(tuple(facts["classes"]), other_labels=others) if others else stored_head(facts)
