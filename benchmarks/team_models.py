"""The models that a team would bring, and how it would train them: with plain transformers and scikit-learn.

Nothing here uses despur, so these models and their scores are independent of it.
"""

import math
import pickle
import random
from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

from .cases import Case, Row

BASE = "sentence-transformers/all-MiniLM-L6-v2"
Scores = NDArray[np.float32]
"""Rows × labels of log-probabilities."""
_BATCH = 32
_EPOCHS = 2
# A small corpus is trained on for more epochs, up to this many steps.
_LEAST_STEPS = 200
# Longer texts are cut to this many word pieces.
_MOST_PIECES = 128
# The rows of one step of tuning.
_NEW_ROWS_A_STEP = 12
_REPLAYED_ROWS_A_STEP = 24


class TeamModel(ABC):
    """A classifier as its team uses it."""

    @property
    @abstractmethod
    def labels(self) -> list[str]:
        """The labels, in the order of the scores' columns."""

    @abstractmethod
    def scores(self, texts: Sequence[str]) -> Scores:
        """Return the log-probability of each label for each text."""

    @abstractmethod
    def tuned(self, new: Sequence[Row], replayed: Sequence[Row], steps: int, rate: float) -> "TeamModel":
        """Return a copy after more steps of training, on the new rows and on twice as many replayed ones."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the model as a folder that `loaded` opens."""

    def margins(self, texts: Sequence[str]) -> Scores:
        """Return the log-odds of the second of two labels."""
        scores = self.scores(texts)
        return np.asarray(scores[:, 1] - scores[:, 0])


class Transformer(TeamModel):
    """A sequence classifier. It is trained and run in 16 bits where the processor has them."""

    def __init__(self, location: Path | str, **options: Any) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(location, model_max_length=_MOST_PIECES)
        self.network = AutoModelForSequenceClassification.from_pretrained(
            location, attn_implementation="eager", **options
        ).eval()

    @classmethod
    def trained(cls, rows: Sequence[Row]) -> "Transformer":
        """Fine-tune MiniLM for two epochs, or more for a small corpus."""
        torch.manual_seed(0)
        labels = sorted({label for _, label in rows})
        label2id = {label: number for number, label in enumerate(labels)}
        model = cls(BASE, id2label=dict(enumerate(labels)), label2id=label2id)
        steps = max(_EPOCHS * len(rows) // _BATCH, _LEAST_STEPS)
        # A new head for many labels learns too slowly at the usual rate.
        rate = 1e-4 if len(labels) == 2 else 4e-4
        model._train([[batch] for batch in _batches(rows, steps, _BATCH)], rate)
        return model

    @property
    def labels(self) -> list[str]:
        """The labels of the network's configuration."""
        return [label for _, label in sorted(self.network.config.id2label.items())]

    @torch.no_grad()
    def scores(self, texts: Sequence[str]) -> Scores:
        """Return the log-probabilities, from batches of texts of like length."""
        order = np.argsort([len(text) for text in texts])
        scores = np.empty((len(texts), len(self.labels)), np.float32)
        for batch in np.array_split(order, math.ceil(len(texts) / _BATCH)):
            scores[batch] = self._logits([texts[row] for row in batch]).log_softmax(dim=1).numpy()
        return scores

    def tuned(self, new: Sequence[Row], replayed: Sequence[Row], steps: int, rate: float) -> "Transformer":
        """Return a copy that is fine-tuned further, with an output for each label that is new."""
        torch.manual_seed(0)
        model = deepcopy(self)
        model._add_outputs(sorted({label for _, label in new} - set(self.labels)))
        model._train(_tuning_steps(new, replayed, steps), rate)
        return model

    def save(self, folder: Path) -> None:
        """Write the network and its tokenizer."""
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def _add_outputs(self, labels: list[str]) -> None:
        """Widen the last layer by these labels. The old labels keep their weights."""
        old_layer = self.network.classifier
        all_labels = self.labels + labels
        layer = torch.nn.Linear(old_layer.in_features, len(all_labels))
        layer.weight.data[: old_layer.out_features] = old_layer.weight.data
        layer.bias.data[: old_layer.out_features] = old_layer.bias.data
        self.network.classifier = layer
        self.network.config.id2label = dict(enumerate(all_labels))

    def _logits(self, texts: Sequence[str]) -> torch.Tensor:
        inputs = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            return self.network(**inputs).logits.float()

    def _train(self, steps: Sequence[Sequence[list[Row]]], rate: float) -> None:
        """Train with AdamW and a warm-up. Each step has one or more batches, whose rows all weigh the same."""
        optimiser = torch.optim.AdamW(self.network.train().parameters(), rate, fused=True)
        schedule = get_linear_schedule_with_warmup(optimiser, len(steps) // 10, len(steps))
        for batches in steps:
            for batch in batches:
                targets = torch.tensor([self.labels.index(label) for _, label in batch])
                logits = self._logits([text for text, _ in batch])
                losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
                (losses.sum() / sum(map(len, batches))).backward()
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        self.network.eval()


class BagOfWords(TeamModel):
    """TF-IDF and logistic regression."""

    def __init__(self, pipeline: Any) -> None:
        self.pipeline = pipeline

    @classmethod
    def trained(cls, rows: Sequence[Row]) -> "BagOfWords":
        """Fit the pipeline. Where the corpus is small, it counts pairs of words too."""
        vectorizer = TfidfVectorizer(ngram_range=(1, 2 if len(rows) < 2_000 else 1), sublinear_tf=True)
        pipeline = make_pipeline(vectorizer, LogisticRegression(C=20, max_iter=200))
        return cls(pipeline.fit([text for text, _ in rows], [label for _, label in rows]))

    @property
    def labels(self) -> list[str]:
        """The classes of the logistic regression."""
        return list(map(str, self.pipeline.classes_))

    def scores(self, texts: Sequence[str]) -> Scores:
        """Return the log-probabilities, clipped so that none is infinite."""
        return np.log(self.pipeline.predict_proba(list(texts)).clip(1e-12)).astype(np.float32)

    def tuned(self, new: Sequence[Row], replayed: Sequence[Row], steps: int, rate: float) -> "BagOfWords":
        """Run gradient descent on the last layer of a model with three labels or more. Its vocabulary stays."""
        pipeline = deepcopy(self.pipeline)
        layer = pipeline[-1]
        added = sorted({label for _, label in new} - set(self.labels))
        labels = self.labels + added
        layer.classes_ = np.array(labels)
        layer.coef_ = np.pad(layer.coef_, ((0, len(added)), (0, 0)))
        layer.intercept_ = np.pad(layer.intercept_, (0, len(added)))
        for batches in _tuning_steps(new, replayed, steps):
            rows = [row for batch in batches for row in batch]
            features = pipeline[0].transform([text for text, _ in rows])
            errors = np.exp(log_softmax(features @ layer.coef_.T + layer.intercept_, axis=1))
            errors[np.arange(len(rows)), [labels.index(label) for _, label in rows]] -= 1
            layer.coef_ -= rate * (features.T @ errors).T / len(rows)
            layer.intercept_ -= rate * errors.mean(axis=0)
        return BagOfWords(pipeline)

    def save(self, folder: Path) -> None:
        """Write the pipeline as a pickle."""
        folder.mkdir(parents=True)
        (folder / "model.pkl").write_bytes(pickle.dumps(self.pipeline))


def trained(case: Case, rows: Sequence[Row]) -> TeamModel:
    """Train a model of the case's kind from the start."""
    return (Transformer if case.kind == "minilm" else BagOfWords).trained(rows)


def loaded(folder: Path) -> TeamModel:
    """Open a folder that a team, or despur, has saved."""
    for path in (folder / "model.pkl", folder / "despur-model.pickle"):
        if path.exists():
            return BagOfWords(pickle.loads(path.read_bytes()))
    return Transformer(folder)


def live_folder(case: Case, scratch: Path) -> Path:
    """Return the folder of the case's live model, which is trained if it is not there yet."""
    folder = scratch / f"{case.name}-model"
    if not folder.exists():
        trained(case, case.split.train).save(folder)
    return folder


def _tuning_steps(new: Sequence[Row], replayed: Sequence[Row], steps: int) -> list[tuple[list[Row], ...]]:
    """Return the batches of each step: one of new rows, and one of replayed rows if there are any."""
    streams = [_batches(new, steps, _NEW_ROWS_A_STEP)]
    if replayed:
        streams.append(_batches(replayed, steps, _REPLAYED_ROWS_A_STEP))
    return list(zip(*streams, strict=True))


def _batches(rows: Sequence[Row], steps: int, size: int) -> list[list[Row]]:
    """Return a batch for each step. Rows of like length share one."""
    rng = random.Random(0)
    batches: list[list[Row]] = []
    while len(batches) < steps:
        ordered = sorted(rows, key=lambda row: len(row[0]) * rng.uniform(0.7, 1.4))
        epoch = [ordered[start : start + size] for start in range(0, len(ordered), size)]
        batches += rng.sample(epoch, len(epoch))
    return batches[:steps]
