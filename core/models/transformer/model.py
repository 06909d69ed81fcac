"""A Hugging Face sequence classifier, or reward model, as a Model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from despur.core.arrays import Array, RowNumbers
from despur.core.corpus.rows import Rows
from despur.core.display import shortened
from despur.core.errors import DespurError, InputError, warn
from despur.core.files.chat import answer_messages, is_chat, plain_prompt, prompt_messages
from despur.core.models.batches import Result, by_length, has_bfloat16, moved
from despur.core.models.heads import Head, stored_head
from despur.core.models.model import Explanation, Model, Rule, State
from despur.core.models.pretrained_heads import OpenHead
from despur.core.threads import thread_count

from .attribution import by_piece, methods_for, rounding_of, tokens_a_second
from .copying import summarised
from .layers import sharing_weights
from .loading import IN_A_FUNCTION
from .origin import Origin
from .pieces import SENTENCES, Pieces, most_pieces

_BATCH_PIECES = {"cpu": 2_048, "cuda": 16_384}
# Where the two likeliest labels' logits are closer than this, sixteen bits could put them in the wrong order.
_CLOSE = 0.25


class Encoder(Model):
    runs_without_despur = True
    rounds_logits = True

    def __init__(
        self, network: Any, tokenizer: Any, origin: Origin, outputs: list[int], facts: dict[str, Any], device: str
    ) -> None:
        """`outputs` is the network's output for each label. One output alone speaks for the label whose entry is 0."""
        self.network = moved(network, device)
        self.tokenizer = tokenizer
        self.origin = origin
        self.outputs = outputs
        self.device = device
        self._facts = facts
        self._kind = torch.device(device).type
        self.batch_pieces = _BATCH_PIECES[self._kind]
        self.head = _head_of(network.config, outputs, facts)
        self.pretrained = facts["pretrained"]
        self.parameters = sum(weight.numel() for weight in network.parameters())
        self.most_pieces = most_pieces(network, tokenizer)
        self.tokens_a_second = tokens_a_second(network, device)
        self.reach = self.most_pieces * 2 // 3
        # A network that is loaded in 16 bits computes in those, and needs no casting.
        self._sixteen_bits = has_bfloat16(device) and network.dtype == torch.float32
        self._rewards: dict[tuple[int, bool], Array] = {}
        self.is_padded = facts.get("is_padded", True)
        torch.set_num_threads(thread_count())
        self.hold_to_own_answers(Pieces([list(SENTENCES)], tokenizer, self.most_pieces))

    @cached_property
    def methods(self) -> tuple[str, ...]:  # type: ignore[override]
        with self.in_full_precision():
            return methods_for(
                self.network,
                partial(self.forward, Pieces([[SENTENCES[0]]], self.tokenizer, self.most_pieces), np.arange(1)),
            )

    @property
    def tunable(self) -> list[str]:
        """The names of the parameters that may be changed. Of an adapter, those are its own."""
        return self.origin.tunable(self.network)

    @property
    def patched_names(self) -> list[str]:
        """The names of the parameters that patches have changed."""
        return list(self._facts.get("patched", ()))

    def state(self) -> State:
        """Of a model that came trained, only the weights that a patch changed."""
        weights = self.network.state_dict()
        names = self.patched_names if self.pretrained else self.tunable
        return State({name: weights[name].float().cpu().numpy() for name in names}, dict(self._facts))

    def with_weights(self, weights: dict[str, torch.Tensor]) -> Self:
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
        self.origin.save(self.network, self.tokenizer, folder)
        if self.origin.is_from_the_hub and "not_fetched" not in self._facts and not (folder / "README.md").exists():
            warn("The model's card and licence were never fetched, so the folder lacks them. Copy them from the hub.")
        facts = self.stored().facts
        return State(
            facts={name: value for name, value in facts.items() if name not in ("not_fetched", "added_labels")}
        )

    def left_out(self) -> list[str]:
        return sorted({*self.origin.left_out(self.network), *summarised(self._facts.get("not_fetched", ()), ())})

    @contextmanager
    def in_full_precision(self) -> Iterator[None]:
        before, self._sixteen_bits = self._sixteen_bits, False
        try:
            yield
        finally:
            self._sixteen_bits = before

    def pieces(self, rows: Rows) -> Pieces:
        pieces = self._pieces(rows)
        highest = max((max(ids) for ids in pieces.ids if ids), default=0)
        if highest >= len(self.network.get_input_embeddings().weight):
            raise InputError(
                f"The tokenizer gives '{self.tokenizer.convert_ids_to_tokens(highest)}', which the model has no "
                "embedding for. Save the model with the embeddings that it was trained with."
            )
        return pieces

    def _pieces(self, rows: Rows) -> Pieces:
        """An answer follows its prompt as in TRL's RewardTrainer. A cross-encoder has its own form for two texts."""
        columns, tokenizer = rows.texts.columns(), self.tokenizer
        encode = partial(Pieces, tokenizer=tokenizer, most=self.most_pieces, prompt=self.origin.prompt)
        if rows.pairs is None:
            return encode(columns)
        prompts, end = rows.pairs.prompt_texts, tokenizer.eos_token or ""
        if tokenizer.chat_template and any(map(is_chat, prompts)):
            return encode([list(map(self._chat, prompts, columns[0]))], marked=False, keeps_end=True)
        prompts = list(map(plain_prompt, prompts))
        if not tokenizer.chat_template and (not end or (tokenizer.cls_token and tokenizer.sep_token)):
            return encode([prompts, *columns] if any(prompts) else columns)
        texts = [(prompt + answer).removesuffix(end) + end for prompt, answer in zip(prompts, columns[0], strict=True)]
        return encode([texts], keeps_end=True)

    def forward(self, pieces: Pieces, batch: Array) -> torch.Tensor:
        """All of the network's own outputs."""
        return self.run(self.network, pieces, batch).logits.float()

    def run(self, network: Any, pieces: Pieces, batch: Array, **options: Any) -> Any:
        """A decoder is read at its last piece that is not padding, and without a pad token takes only single rows.

        For one batch it is then lent a pad token that no row ends in, so that it is still read where it would be alone.
        """
        config = network.config.get_text_config()
        own_pad = pad = getattr(config, "pad_token_id", None)
        if own_pad is None:
            endings = {piece for row in batch for piece in pieces.ids[row][-1:]}
            pad = config.pad_token_id = next(piece for piece in count() if piece not in endings)
        try:
            with torch.autocast(self._kind, torch.bfloat16, enabled=self._sixteen_bits):
                return network(**pieces.batch(batch, self.device, pad), **options)
        finally:
            config.pad_token_id = own_pad

    def last_places(self, pieces: Pieces, batch: Array) -> Array:
        """Return the place at which a decoder is read in each row. A row may end in the pad token, as an EOS."""
        pad = getattr(self.network.config.get_text_config(), "pad_token_id", None)
        return np.array([np.flatnonzero(np.array(pieces.ids[row]) != pad).max(initial=0) for row in batch])

    def batch_groups(self, pieces: Pieces) -> Array:
        """Return a number for each row, such that rows with the same number can share a batch."""
        groups = np.zeros_like(pieces.lengths) if self.is_padded else pieces.lengths
        if not self.network.config.is_encoder_decoder:
            return groups
        # BART and T5 want as many ends of text in every row, and a text may have "</s>" in it.
        ends = [ids.count(self.network.config.eos_token_id) for ids in pieces.ids]
        return groups + (self.most_pieces + 1) * np.array(ends)

    def batches(
        self, pieces: Pieces, rows: RowNumbers, work: Callable[[Array], Result], share: float = 1.0
    ) -> Iterator[tuple[Array, Result]]:
        """Run `work` on batches of the rows, each with that share of the usual number of pieces."""
        groups, size = self.batch_groups(pieces)[rows], int(share * self.batch_pieces)
        for group in np.unique(groups):
            yield from by_length(pieces.lengths, size, work, rows[groups == group])

    def as_logits(self, outputs: torch.Tensor) -> torch.Tensor:
        """Return the logits that the head decides by, from all of the network's outputs."""
        if not isinstance(self.head, OpenHead):
            return self.by_label(outputs)
        return self.by_label(outputs) - outputs[:, self.other_outputs].amax(dim=1, keepdim=True)

    @property
    def other_outputs(self) -> list[int]:
        """Those that compete with the corpus's labels, though the corpus lacks them."""
        outputs = range(self.network.config.num_labels) if isinstance(self.head, OpenHead) else ()
        return [output for output in outputs if output not in self.outputs]

    def by_label(self, outputs: torch.Tensor) -> torch.Tensor:
        return (torch.cat([outputs, -outputs], dim=1) if outputs.shape[1] == 1 else outputs)[:, self.outputs]

    def read_tokens(self, rows: Rows) -> Array:
        pieces = self.pieces(rows) if len(rows) else None
        found = (
            [self._onto_tokens(rows, pieces, row, np.zeros(size))[1] for row, size in enumerate(pieces.lengths)]
            if pieces
            else []
        )
        return np.concatenate([np.empty(0, bool), *found])

    def by_piece(self, pieces: Pieces, batch: Array, method: str, targets: Array | None) -> tuple[Array, Array]:
        """The logits, and rows × pieces of relevance: by `lrp`, `sa`, or else plain gradient × input."""

        def score(outputs: torch.Tensor) -> torch.Tensor:
            logits = self.by_label(outputs)
            chosen = logits.argmax(dim=1) if targets is None else torch.tensor(targets[batch].astype(np.int64))
            return logits.gather(1, chosen.to(self.device)[:, None])

        outputs, values = by_piece(self.network, partial(self.forward, pieces, batch), score, method, len(batch))
        return self._reported(torch.from_numpy(outputs)), values

    def _reported(self, outputs: torch.Tensor) -> Array:
        return self.as_logits(outputs).cpu().numpy()

    def logits(self, rows: Rows) -> Array:
        """Close calls, between labels or between two answers, are made again in 32 bits."""
        logits = super().logits(rows)
        if self._sixteen_bits and len(close := np.flatnonzero(self.head.closest_call(logits) < _CLOSE)):
            with self.in_full_precision():
                logits[close] = super().logits(rows.take(close))
        return logits

    @torch.no_grad()
    def _logits(self, rows: Rows) -> Array:
        pieces = self.pieces(rows)
        return self._remembered(pieces) if rows.pairs and self.pretrained else self._run(pieces, np.arange(len(rows)))

    def _remembered(self, pieces: Pieces) -> Array:
        """An answer is scored again each time that it is a rival, so its reward is kept."""
        keys = [(hash(tuple(ids)), self._sixteen_bits) for ids in pieces.ids]
        missing = np.array(
            list({key: at for at, key in enumerate(keys) if key not in self._rewards}.values()), np.int64
        )
        self._rewards.update(zip((keys[at] for at in missing), self._run(pieces, missing), strict=True))
        return np.array([self._rewards[key] for key in keys])

    def _run(self, pieces: Pieces, rows: RowNumbers) -> Array:
        logits = np.empty((len(pieces.ids), len(self.classes)), np.float32)
        for batch, outputs in self.batches(pieces, rows, partial(self.forward, pieces)):
            logits[batch] = self._reported(outputs)
        return logits[rows]

    def _explain(self, rows: Rows, rule: Rule, targets: Array | None) -> Explanation:
        pieces, offsets = self.pieces(rows), rows.tokens.offsets
        logits = np.empty((len(rows), len(self.classes)), np.float32)
        relevance, read = np.zeros(offsets[-1], np.float32), np.zeros(offsets[-1], bool)
        work = partial(self.by_piece, pieces, method=rule.method, targets=targets)
        # These logits are the audit's predictions too.
        with self.in_full_precision():
            for batch, (logits[batch], values) in self.batches(pieces, np.arange(len(rows)), work, share=0.5):
                for row, own in zip(batch.tolist(), values, strict=True):
                    span = slice(offsets[row], offsets[row + 1])
                    relevance[span], read[span] = self._onto_tokens(rows, pieces, row, own)
        return Explanation(logits, logits.argmax(axis=1) if targets is None else targets, relevance, read)

    def _onto_tokens(self, rows: Rows, pieces: Pieces, row: int, values: Array) -> tuple[Array, Array]:
        within = None
        if rows.pairs:
            answer, whole = rows.texts.cell(row), pieces.columns[-1][row]
            if (start := whole.rfind(answer.strip())) < 0:
                # The template has put its own marks between the answer's turns.
                return np.zeros(size := rows.tokens.lengths[row]), np.ones(size, bool)
            within = slice(start, start + len(answer.strip()))
        return pieces.onto_tokens(row, values, rows.tokens.vocabulary.tokenizer, within)

    def _chat(self, prompt: str, answer: str) -> str:
        turns = [{"role": role, "content": text} for role, text in (*prompt_messages(prompt), *answer_messages(answer))]
        return str(self.tokenizer.apply_chat_template(turns, tokenize=False))

    @torch.no_grad()
    def hold_to_own_answers(self, pieces: Pieces) -> None:
        """Require that batches give what the model gives each row alone. Failing that, they go unpadded."""
        model, rows = self.origin.adapted or self.network, np.arange(len(pieces.ids))
        rows = rows[pieces.lengths > 0]
        if not len(rows):
            return
        try:
            outputs = torch.cat([model(**pieces.alone(row, self.device)).logits for row in rows.tolist()]).float()
            expected = self._reported(outputs)
            tolerance = max(1e-3, rounding_of(self.network)) * max(float(outputs.abs().max()), 1.0)
            for is_padded in (True, False) if self.is_padded else (False,):
                self.is_padded = is_padded
                with self.in_full_precision():
                    # Each row twice, so that even unpadded it is in a batch.
                    logits = self._run(pieces, np.tile(rows, 2))[: len(rows)]
                if np.allclose(logits, expected, rtol=0, atol=2 * tolerance):
                    if not is_padded:
                        self._facts["is_padded"] = False
                    return
        except (DespurError, torch.cuda.OutOfMemoryError):
            raise
        except Exception as error:  # The model's own code may raise anything.
            cause = shortened(" ".join(str(error).split()), 200)
            raise InputError(f"This model fails on a text ({cause}). {IN_A_FUNCTION}") from error
        raise InputError(f"This model answers otherwise in a batch than on single rows. {IN_A_FUNCTION}")


def _head_of(config: Any, outputs: Sequence[int], facts: dict[str, Any]) -> Head:
    if config.num_labels == 1:
        return stored_head(facts, "sigmoid")
    if config.problem_type == "multi_label_classification" or facts.get("loss") == "each":
        return stored_head(facts, "apart")
    others = tuple(name for output, name in sorted(config.id2label.items()) if output not in outputs)
    return OpenHead(tuple(facts["classes"]), other_labels=others) if others else stored_head(facts)
