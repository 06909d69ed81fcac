"""Opens a checkpoint as a model, and trains it where that is needed."""

import time
from dataclasses import replace
from typing import Any

import torch

from ...arrays import sample
from ...corpus.corpus import Corpus
from ...errors import warn
from ...progress import Progress, silent
from ..label_map import match_labels
from ..model import State
from ..spec import ModelSpec, Resources, TrainingData
from .loading import Checkpoint
from .model import Encoder
from .tuning import BATCH_SIZE, EPOCHS, fine_tune


def train(spec: ModelSpec, data: TrainingData, resources: Resources, progress: Progress) -> Encoder:
    progress(f"Loading {spec.location}", None)
    checkpoint = Checkpoint(spec.name, resources)
    torch.manual_seed(data.seed)
    model = _open(
        checkpoint, spec, {"classes": data.classes, "pretrained": checkpoint.has_head and not data.retrain}, resources
    )
    if not model.methods:
        warn(
            f"The relevance rule does not reach the attention of {checkpoint.config.model_type}, "
            "so occlusion is used. It is slower."
        )
    if not model.pretrained:
        fine_tune(model, spec, data, progress)
    return model


def restore(spec: ModelSpec, state: State, resources: Resources) -> Encoder:
    model = _open(Checkpoint(spec.name, resources), spec, state.facts, resources)
    if state.arrays:
        model.network.load_state_dict({name: torch.tensor(array) for name, array in state.arrays.items()})
    return model


def estimate_seconds(spec: ModelSpec, corpus: Corpus, resources: Resources) -> float:
    """For one model, from the time that a few batches take on this machine."""
    model = restore(spec, State(facts={"classes": corpus.classes, "pretrained": False}), resources)
    data, size = TrainingData.of(corpus, 0), spec.batch_size or BATCH_SIZE
    few = sample(data.fit, 4 * size)
    trial = replace(
        data, rows=data.rows.take(few), task=data.task.take(few), weights=data.weights[few], held_out=data.held_out[few]
    )
    started = time.perf_counter()
    fine_tune(model, replace(spec, epochs=1), trial, silent)
    # Measuring the model takes about as long as one more epoch.
    return (time.perf_counter() - started) * len(data.fit) / len(few) * ((spec.epochs or EPOCHS) + 1)


def _open(checkpoint: Checkpoint, spec: ModelSpec, facts: dict[str, Any], resources: Resources) -> Encoder:
    classes, names = facts["classes"], checkpoint.config.id2label
    outputs = (
        match_labels(classes, [names[at] for at in sorted(names)], spec.label_map)
        if checkpoint.has_head
        else list(range(len(classes)))
    )
    network = checkpoint.classifier(None if checkpoint.has_head else classes).requires_grad_(False)
    return Encoder(network, checkpoint.tokenizer(), outputs, facts, resources.devices[0])
