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
ROWS, STEPS = 150, np.arange(9)


def integrated_gradients(model: Encoder, rows: Rows, labels: Array) -> Array:
    """From padding to each word piece in 50 steps. The steps of a row are one batch, so nothing is padded."""
    pieces, values = model.pieces(rows), []
    method = LayerIntegratedGradients(lambda ids: model.network(ids).logits, model.network.get_input_embeddings())
    for row, label in enumerate(labels.tolist()):
        ids = pieces.batch(np.array([row]), model.device)["input_ids"]
        start = ids.clone()
        start[:, 1:-1] = model.tokenizer.pad_token_id
        found = method.attribute(ids, start, target=model.outputs[label], n_steps=50)
        values.append(found.sum(dim=2)[0].detach().cpu().numpy())
    return pieces.onto_tokens(np.concatenate(values, dtype=np.float32), rows.tokens.vocabulary.tokenizer)[0]


def orders(audit: Project) -> Iterator[list[str]]:
    corpus, name = audit.workspace.corpus, audit.models.resolve(None)
    model, correct = audit.models.get(name), audit.models.analysis(name).predictions == corpus.task.targets
    assert isinstance(model, Encoder)
    chosen = sample(np.flatnonzero(correct & (corpus.tokens.lengths >= 2 * STEPS[-1])), ROWS)
    rows, labels = corpus.rows.take(chosen), corpus.task.targets[chosen]
    methods: dict[str, Callable[[], Array]] = {
        "despur": lambda: model.explain(rows, Rule("lrp"), labels).relevance,
        "Integrated gradients": partial(integrated_gradients, model, rows, labels),
        "Gradient × input": lambda: model.explain(rows, Rule("gradient"), labels).relevance,
        "Random": lambda: np.random.default_rng(0).random(len(rows.tokens.ids)),
    }
    for title, method in methods.items():
        started, scores, ended = time.perf_counter(), method(), time.perf_counter()
        curve = deletion_curve(model, rows, labels, scores, STEPS)
        yield [
            title,
            f"{ended - started:.1f}",
            *(f"{curve[step]:.0%}" for step in (1, 2, 4, 8)),
            f"{area(curve, STEPS):.3f}",
        ]


def repair(scratch: str) -> None:
    """The CNN chooses the remedy, and the encoder confirms it, as `trial --choose-with-cnn` does."""
    corpus = load("disaster")
    changed, [word] = relabelled(corpus, 1, 0.01)
    audit = audit_of(changed, scratch)
    mark(audit, MarkRequest.of(terms=[word]))
    audit.models.resources = audit.models.resources.naming(BARE)
    trial = run_trial(audit, TrialRequest(seeds=1, model=BARE, choose_with_cnn=True))
    names = ("reliance", "accuracy_with_terms", "accuracy")
    rows = ([arm.name, *(f"{arm.metrics[name].mean:.1%}" for name in names)] for arm in trial.arms)
    print_table(
        f"{trial.model} on disaster, '{word}' relabelled", ["Arm", "Reliance", "With the word", "Accuracy"], rows
    )


def main() -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        request = AuditPlan([Input(SST2_DEV)], spec=ModelSpec(SENTIMENT, label_map="0=NEGATIVE,1=POSITIVE"))
        audit = start_audit(Path(scratch, "sst2"), request, Caller(Resources().naming(SENTIMENT)))
        accuracy = audit_summary(audit)["model"]["accuracy"]
        title = f"{hardware()}. Accuracy {accuracy:.1%}; {ROWS} correct rows, words deleted"
        print_table(title, ["Order", "Seconds", "1", "2", "4", "8", "Area"], orders(audit))
        repair(scratch)


if __name__ == "__main__":
    main()
