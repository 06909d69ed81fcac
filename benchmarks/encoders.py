"""Relevance for a Hugging Face model beside integrated gradients, and the repair of a fine-tuned one."""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from captum.attr import LayerIntegratedGradients

from despur.core.arrays import Array, sample
from despur.core.commands.audit.start import AuditPlan, start_audit
from despur.core.commands.audit.summary import audit_summary
from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.trial.command import run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.compute.resources import Resources
from despur.core.corpus.rows import Rows
from despur.core.explain.deletion import area, deletion_curve
from despur.core.files.options import Input
from despur.core.models.model import Rule
from despur.core.models.spec import ModelSpec
from despur.core.models.transformer.model import Encoder
from despur.core.workspace.project import Caller, Project

from .audits import audit_of, relabelled
from .corpora import SST2_DEV, load
from .measuring import hardware, print_table

SENTIMENT = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BARE = "hf:sentence-transformers/all-MiniLM-L6-v2"
# How many rows are explained.
ROWS = 150
# The numbers of words that are deleted from each.
STEPS = np.arange(9)


def integrated_gradients(model: Encoder, rows: Rows, labels: Array) -> Array:
    """Return Captum's relevance of each token, integrated from padding to each word piece in 50 steps.

    The steps of a row are one batch, so nothing is padded.
    """
    pieces = model.pieces(rows)
    method = LayerIntegratedGradients(lambda ids: model.network(ids).logits, model.network.get_input_embeddings())
    relevance_by_row = []
    for row, label in enumerate(labels.tolist()):
        ids = pieces.batch(np.array([row]), model.device)["input_ids"]
        baseline = ids.clone()
        baseline[:, 1:-1] = model.tokenizer.pad_token_id
        attributions = method.attribute(ids, baseline, target=model.outputs[label], n_steps=50)
        relevance_by_row.append(attributions.sum(dim=2)[0].detach().cpu().numpy())
    piece_relevance = np.concatenate(relevance_by_row, dtype=np.float32)
    return pieces.onto_tokens(piece_relevance, rows.tokens.vocabulary.tokenizer)[0]


def deletion_lines(project: Project) -> Iterator[list[str]]:
    """Yield each method's time, and the accuracy that is left as the words that it ranks highest are deleted."""
    corpus = project.workspace.corpus
    model_id = project.models.resolve(None)
    model = project.models.get(model_id)
    assert isinstance(model, Encoder)
    is_correct = project.models.analysis(model_id).predictions == corpus.task.targets
    is_long_enough = corpus.tokens.lengths >= 2 * STEPS[-1]
    chosen = sample(np.flatnonzero(is_correct & is_long_enough), ROWS)
    rows = corpus.rows.take(chosen)
    labels = corpus.task.targets[chosen]
    methods: dict[str, Callable[[], Array]] = {
        "despur": lambda: model.explain(rows, Rule("lrp"), labels).relevance,
        "Integrated gradients": partial(integrated_gradients, model, rows, labels),
        "Gradient × input": lambda: model.explain(rows, Rule("gradient"), labels).relevance,
        "Random": lambda: np.random.default_rng(0).random(len(rows.tokens.ids)),
    }
    for title, method in methods.items():
        started = time.perf_counter()
        relevance = method()
        seconds = time.perf_counter() - started
        curve = deletion_curve(model, rows, labels, relevance, STEPS)
        accuracies = [f"{curve[step]:.0%}" for step in (1, 2, 4, 8)]
        yield [title, f"{seconds:.1f}", *accuracies, f"{area(curve, STEPS):.3f}"]


def print_repair(scratch: str) -> None:
    """Print a trial of a planted word, in which the CNN chooses the remedy and the encoder confirms it."""
    changed, [word] = relabelled(load("disaster"), 1, 0.01)
    project = audit_of(changed, scratch)
    mark(project, MarkRequest.of(terms=[word]))
    project.models.resources = project.models.resources.naming(BARE)
    trial = run_trial(project, TrialRequest(seeds=1, model=BARE, choose_with_cnn=True))
    metrics = ("reliance", "accuracy_with_terms", "accuracy")
    lines = ([arm.name, *(f"{arm.metrics[name].mean:.1%}" for name in metrics)] for arm in trial.arms)
    title = f"{trial.model} on disaster, '{word}' relabelled"
    print_table(title, ["Arm", "Reliance", "With the word", "Accuracy"], lines)


def main() -> None:
    """Print the table of explanations, and that of the repair."""
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        plan = AuditPlan([Input(SST2_DEV)], spec=ModelSpec(SENTIMENT, label_map="0=NEGATIVE,1=POSITIVE"))
        project = start_audit(Path(scratch, "sst2"), plan, Caller(Resources().naming(SENTIMENT)))
        accuracy = audit_summary(project).to_json()["model"]["accuracy"]
        title = f"{hardware()}. Accuracy {accuracy:.1%}; {ROWS} correct rows, words deleted"
        print_table(title, ["Order", "Seconds", "1", "2", "4", "8", "Area"], deletion_lines(project))
        print_repair(scratch)


if __name__ == "__main__":
    main()
