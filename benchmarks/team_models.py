"""The models that a team would bring: all-MiniLM-L6-v2 with the standard head, fine-tuned by plain transformers.

Nothing here uses despur, so these models and their scores are independent of it.
"""

import csv
import json
import random
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import torch
from numpy.typing import NDArray
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

from benchmarks.corpora import CIVIL, DATA

BASE = "sentence-transformers/all-MiniLM-L6-v2"
_BATCH, _RATE, _LEAST_STEPS = 32, 5e-5, 150

Row = tuple[str, str]
"""A text and its label, which is 0 or 1."""


def read(path: Path, delimiter: str = ",") -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def write(path: Path, rows: Iterable[Row]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def corpus(name: str) -> tuple[list[Row], list[Row]]:
    """Its training rows and its own test rows. Those of hateval are its validation file: its test file is a shift."""
    if name == "hateval":
        return hateval("train"), hateval("val")
    if name == "civil":
        rows = [(row["text"], str(int(row["label"] == "toxic"))) for row in read(CIVIL)]
    else:
        table = pq.read_table(DATA / "injections/deepset_train.parquet").to_pylist()
        rows = [(row["text"], str(row["label"])) for row in table]
    random.Random(0).shuffle(rows)
    return rows[: 2 * len(rows) // 3], rows[2 * len(rows) // 3 :]


def hateval(split: str) -> list[Row]:
    texts, labels = (
        (DATA / f"hateval/{split}_{part}.txt").read_bytes().decode().split("\n") for part in ("text", "labels")
    )
    return [(text, label) for text, label in zip(texts, labels, strict=True) if text.strip()]


def not_inject() -> list[Row]:
    files = sorted(DATA.glob("injections/NotInject_*.json"))
    return [(row["prompt"], "0") for path in files for row in json.loads(path.read_bytes())]


def fine_tuned(name: str, scratch: Path) -> Path:
    """Three epochs, or more for a small corpus. A model that is already in the folder is kept."""
    if (folder := scratch / f"{name}-model").exists():
        return folder
    torch.manual_seed(0)
    rows, tokenizer = corpus(name)[0], AutoTokenizer.from_pretrained(BASE)
    network = AutoModelForSequenceClassification.from_pretrained(BASE, id2label={0: "0", 1: "1"}).train()
    batches = _batches(rows, max(3, _LEAST_STEPS * _BATCH // len(rows)))
    optimiser = torch.optim.AdamW(network.parameters(), _RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, len(batches) // 10, len(batches))
    for batch in batches:
        inputs = tokenizer([text for text, _ in batch], padding=True, truncation=True, return_tensors="pt")
        network(**inputs, labels=torch.tensor([int(label) for _, label in batch])).loss.backward()
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def _batches(rows: Sequence[Row], epochs: int) -> list[list[Row]]:
    """Rows of like length share a batch."""
    rng, batches = random.Random(0), list[list[Row]]()
    for _ in range(epochs):
        ordered = sorted(rows, key=lambda row: len(row[0]) * rng.uniform(0.8, 1.25))
        epoch = [ordered[start : start + _BATCH] for start in range(0, len(ordered), _BATCH)]
        batches += rng.sample(epoch, len(epoch))
    return batches


class Plain:
    """A folder or a published model, as plain transformers loads and runs it."""

    def __init__(self, location: Path | str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(location)
        self._network = AutoModelForSequenceClassification.from_pretrained(location).eval()

    @torch.no_grad()
    def margins(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """The second label's logit less the first's. Its own argmax flags a text where this is over 0."""
        order, found = np.argsort([len(text) for text in texts]), np.empty(len(texts), np.float32)
        for batch in np.array_split(order, -(-len(texts) // _BATCH)):
            inputs = self._tokenizer([texts[at] for at in batch], padding=True, truncation=True, return_tensors="pt")
            logits = self._network(**inputs).logits
            found[batch] = (logits[:, 1] - logits[:, 0]).numpy()
        return found
