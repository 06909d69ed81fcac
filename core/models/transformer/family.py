"""Opens a checkpoint as a model, and trains it where that is needed."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch

from despur.core.arrays import sample
from despur.core.corpus.corpus import Corpus
from despur.core.display import listed
from despur.core.errors import Command, InputError, Option, warn
from despur.core.models.label_map import label_of_single_output, match_labels
from despur.core.models.model import State
from despur.core.models.pretrained_heads import OpenHead
from despur.core.models.relabelled import widened
from despur.core.models.spec import ModelResources, ModelSpec, TrainingData
from despur.core.progress import Progress, silent

from .classifier import RepairableEncoder
from .fine_tuning import BATCH_SIZE, EPOCHS, fine_tune
from .loading import Checkpoint
from .model import Encoder

# So many of the corpus's rows must get the same answers in a batch as alone.
_COMPARED_ROWS = 12
_TIMED_BATCHES = 4


def train(spec: ModelSpec, data: TrainingData, resources: ModelResources, progress: Progress) -> Encoder:
    """Open a checkpoint, and fine-tune it if it has no head or is to be retrained."""
    progress(f"Loading {spec.location}", None)
    checkpoint = Checkpoint(spec.name, resources)
    torch.manual_seed(data.seed)
    facts: dict[str, Any] = {"classes": data.classes, "loss": data.task.loss, "new_head": not checkpoint.has_head}
    facts["pretrained"] = checkpoint.has_head and not data.retrain
    model = _open(checkpoint, spec, facts)
    compared = data.rows.take(sample(np.arange(len(data.rows)), _COMPARED_ROWS))
    model.hold_to_own_answers(model.pieces(compared))
    if not model.methods:
        warn(
            f"Relevance by LRP does not sum to the logit for {checkpoint.config.model_type}, so occlusion is used. "
            f"It is slower."
        )
    if not model.pretrained:
        fine_tune(model, spec, data, progress)
    return model


def restore(spec: ModelSpec, state: State, resources: ModelResources) -> Encoder:
    """Open the checkpoint again, and put the stored weights in place of its own."""
    model = _reopened(spec, state.facts, resources)
    weights = {name: torch.tensor(array) for name, array in state.arrays.items()}
    if model.origin.adapted is not None and not set(weights) <= set(model.tunable):
        # An earlier release merged an adapter, and changed the merged weights.
        model.origin = model.origin.merged()
    parameters = dict(model.network.named_parameters())
    changed = {name: values for name, values in weights.items() if name in parameters}
    if changed and model.pretrained:
        return model.with_weights(changed)
    for name, values in changed.items():
        parameters[name].data = model.origin.rounded(name, values).to(parameters[name])
    return model


def _reopened(spec: ModelSpec, facts: dict[str, Any], resources: ModelResources) -> Encoder:
    """Open the checkpoint with its own labels, and give it an output for each that a fix added."""
    added = facts.get("added_labels", [])
    if not added:
        return _open(Checkpoint(spec.name, resources), spec, facts)
    original_facts: dict[str, Any] = facts | {"classes": facts["classes"][: -len(added)], "added_labels": []}
    return cast(Encoder, widened(_open(Checkpoint(spec.name, resources), spec, original_facts), added))


def own_labels(spec: ModelSpec, resources: ModelResources) -> list[str]:
    """Return the labels of a checkpoint that picks one a row."""
    checkpoint = Checkpoint(spec.name, resources)
    config = checkpoint.config
    if not checkpoint.has_head:
        raise InputError(f"{spec.location} has no head that classifies. Give a model that comes trained.")
    if config.num_labels == 1 or config.problem_type == "multi_label_classification":
        raise InputError(
            f"{spec.location} gives a score, or several labels a row. Such a model needs labelled rows first: ",
            Command("audit", "FILE"),
        )
    return [name for _, name in sorted(config.id2label.items())]


def estimate_seconds(spec: ModelSpec, corpus: Corpus, resources: ModelResources) -> float:
    """Return how long one model takes to train and measure, from the time that a few batches take on this machine."""
    model = restore(
        spec, State(facts={"classes": corpus.classes, "loss": corpus.task.loss, "pretrained": False}), resources
    )
    data = TrainingData.of(corpus, 0)
    record_count = _TIMED_BATCHES * (spec.batch_size or BATCH_SIZE) // data.task.width
    rows = sample(data.fit.reshape(-1, data.task.width), record_count).ravel()
    timed = replace(
        data,
        rows=data.rows.take(rows),
        task=data.task.take(rows),
        weights=data.weights[rows],
        held_out=data.held_out[rows],
    )
    started = time.perf_counter()
    fine_tune(model, replace(spec, epochs=1), timed, silent)
    # A GPU may still be at work. Asking it for an answer waits for that.
    model.logits(timed.rows.take(np.arange(1)))
    seconds_an_epoch = (time.perf_counter() - started) * len(data.fit) / len(rows)
    # Measuring the model takes about as long as one more epoch.
    return seconds_an_epoch * ((spec.epochs or EPOCHS) + 1)


def _open(checkpoint: Checkpoint, spec: ModelSpec, facts: dict[str, Any]) -> Encoder:
    """Load the network, with a new head if it has none, and pair its outputs with the corpus's labels."""
    classes = facts["classes"]
    loss = facts.get("loss", "one")
    new_labels = None
    if not checkpoint.has_head:
        new_labels = ["reward"] if loss == "pairs" else classes
    network, origin = checkpoint.classifier(new_labels, is_trained=not facts["pretrained"])
    tokenizer = checkpoint.tokenizer()
    not_fetched = checkpoint.fetch_side_files()
    if not_fetched is not None:
        facts["not_fetched"] = not_fetched
    if new_labels is not None:
        _set_up_new_head(network.config, tokenizer, loss)
    names = [name for _, name in sorted(network.config.id2label.items())]
    outputs = _outputs(classes, names, loss, spec.label_map if checkpoint.has_head else None)
    model = RepairableEncoder(network.requires_grad_(False), tokenizer, origin, outputs, facts, checkpoint.device)
    if isinstance(model.head, OpenHead):
        facts["other_labels"] = list(model.head.other_labels)
        warn(
            f"The model also has the label {listed(model.head.other_labels)}, which the corpus lacks. "
            "A row that gets it counts as wrong."
        )
    return model


def _set_up_new_head(config: Any, tokenizer: Any, loss: str) -> None:
    """Set what the saved model needs in order to load and to batch as it does here."""
    if loss == "each":
        config.problem_type = "multi_label_classification"
    text_config = config.get_text_config()
    # Without a pad token, the saved model would take only single rows.
    if getattr(text_config, "pad_token_id", None) is None:
        text_config.pad_token_id = tokenizer.eos_token_id if tokenizer.pad_token_id is None else tokenizer.pad_token_id


def _outputs(classes: Sequence[str], names: Sequence[str], loss: str, label_map: str | None) -> list[int]:
    """Return the network's output for each of the corpus's labels. `names` are those of the outputs."""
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
    is_first = label_of_single_output(classes, names[0], label_map) == 0
    return [0, 1] if is_first and loss == "one" else [1, 0]
