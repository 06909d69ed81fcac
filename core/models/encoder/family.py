"""Opens a checkpoint as a model, and trains it where that is needed."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from ...arrays import sample
from ...corpus.corpus import Corpus
from ...corpus.label_pairs import renamed_labels
from ...display import listed
from ...errors import InputError, Option, warn
from ...formats.cells import label_key
from ...progress import Progress, silent
from ..label_map import match_labels
from ..model import State
from ..spec import ModelSpec, Resources, TrainingData
from .loading import Checkpoint
from .model import Encoder
from .top import PatchableEncoder
from .tuning import BATCH_SIZE, EPOCHS, fine_tune


def train(spec: ModelSpec, data: TrainingData, resources: Resources, progress: Progress) -> Encoder:
    progress(f"Loading {spec.location}", None)
    checkpoint = Checkpoint(spec.name, resources)
    torch.manual_seed(data.seed)
    facts = {"classes": data.classes, "loss": data.task.loss, "new_head": not checkpoint.has_head}
    model = _open(checkpoint, spec, facts | {"pretrained": checkpoint.has_head and not data.retrain}, resources)
    if not model.methods:
        warn(
            f"Relevance by LRP does not sum to the logit for {checkpoint.config.model_type}, so occlusion is used. "
            f"It is slower."
        )
    if not model.pretrained:
        fine_tune(model, spec, data, progress)
    return model


def restore(spec: ModelSpec, state: State, resources: Resources) -> Encoder:
    model = _open(Checkpoint(spec.name, resources), spec, state.facts, resources)
    if state.arrays:
        weights = {name: torch.tensor(array) for name, array in state.arrays.items()}
        model.network.load_state_dict(weights, strict=not model.pretrained)
    return model


def estimate_seconds(spec: ModelSpec, corpus: Corpus, resources: Resources) -> float:
    """For one model, from the time that a few batches take on this machine."""
    model = restore(
        spec, State(facts={"classes": corpus.classes, "loss": corpus.task.loss, "pretrained": False}), resources
    )
    data, size = TrainingData.of(corpus, 0), spec.batch_size or BATCH_SIZE
    few = sample(data.fit.reshape(-1, data.task.width), 4 * size // data.task.width).ravel()
    trial = replace(
        data, rows=data.rows.take(few), task=data.task.take(few), weights=data.weights[few], held_out=data.held_out[few]
    )
    started = time.perf_counter()
    fine_tune(model, replace(spec, epochs=1), trial, silent)
    # Measuring the model takes about as long as one more epoch.
    return (time.perf_counter() - started) * len(data.fit) / len(few) * ((spec.epochs or EPOCHS) + 1)


def _open(checkpoint: Checkpoint, spec: ModelSpec, facts: dict[str, Any], resources: Resources) -> Encoder:
    classes, loss = facts["classes"], facts.get("loss", "one")
    network = checkpoint.classifier(
        None if checkpoint.has_head else ["reward"] if loss == "pairs" else classes
    ).requires_grad_(False)
    if loss == "each" and not checkpoint.has_head:
        network.config.problem_type = "multi_label_classification"
    names = [name for _, name in sorted(network.config.id2label.items())]
    outputs = _outputs(classes, names, loss, spec.label_map if checkpoint.has_head else None)
    model = PatchableEncoder(network, checkpoint.tokenizer(), outputs, facts, resources.devices[0])
    if model.head.link == "log":
        facts["other_labels"] = [name for at, name in enumerate(names) if at not in outputs]
        warn(
            f"The model also has the label {listed(facts['other_labels'])}, which the corpus lacks. "
            f"The label shown for a row is the likeliest of the corpus's."
        )
    return model


def _outputs(classes: Sequence[str], names: Sequence[str], loss: str, label_map: str | None) -> list[int]:
    if len(names) > 1 and loss == "pairs":
        raise InputError(
            f"A reward model has one output, and this has {len(names)}. Name one that has, or a bare encoder."
        )
    if len(names) > 1:
        return match_labels(classes, names, label_map)
    if len(classes) > 2 or loss == "each":
        raise InputError(
            "This model has one output, which can tell only two labels apart. Choose one with ", Option("positive"), "."
        )
    is_first = label_key(renamed_labels(names, classes, label_map)[0]) == label_key(classes[0])
    return [0, 1] if is_first and loss == "one" else [1, 0]
