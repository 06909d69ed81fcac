"""The experiments of Möller's thesis, on disaster with --preset thesis."""

import tempfile
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import torch

from despur.core.commands.explain.heat_maps import heat_maps
from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.trial.command import run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.corpus.corpus import Corpus
from despur.core.errors import DespurWarning
from despur.core.models.spec import ModelSpec
from despur.core.terms.parser import term_of
from despur.core.workspace.project import Project

from .audits import audit_of, mean_scores, relabelled, seeded_models
from .contest import Contest
from .corpora import load
from .measuring import print_table

FILTERS, STRENGTHS = ("ncof", "tfidf", "lrp"), (0.92, 0.87, 0.78)
SPEC = ModelSpec(preset="thesis")


def filters(audit: Project) -> Iterator[list[object]]:
    for method, keep in product(FILTERS, STRENGTHS):
        trial = run_trial(
            audit,
            TrialRequest(remedies=("dropout",), filter=method, strengths={"keep": keep}, control="size"),
        )
        metrics = [arm.metrics for arm in trial.arms]
        scores = (
            " / ".join(f"{arm[name].mean:.1%} ±{arm[name].sd:.1%}" for arm in metrics)
            for name in ("accuracy", "accuracy_with_terms")
        )
        yield [f"`{method}`", len(trial.terms), f"{metrics[1]['rows_kept'].mean:.0%}", *scores]


def word_line(title: str, audit: Project, models: list[str], word: str) -> list[str]:
    corpus = audit.workspace.corpus
    rows = np.intersect1d(corpus.test, term_of(corpus.rows, word).rows(corpus.rows))
    maps = (heat for model in models for heat in heat_maps(audit, rows, [word], "1", model=model))
    relevance = np.mean([token.relevance for heat in maps for token in heat.tokens if token.marked])
    scores = mean_scores(audit, models, [word])
    return [
        title,
        f"{relevance:+.2f}",
        f"{scores['accuracy_with_terms']:.1%} of {scores['rows']}",
        f"{scores['accuracy']:.1%}",
    ]


def relabelled_word(clean: Project, planted: Project, word: str) -> Iterator[list[str]]:
    yield word_line("Clean", clean, seeded_models(clean), word)
    mark(planted, MarkRequest.of(terms=[word]))
    marked = run_trial(planted, TrialRequest(remedies=("dropout", "drop"), control="none"))
    yield word_line("Relabelled", planted, marked.baseline.models, word)
    for method in FILTERS:
        trial = run_trial(
            planted,
            TrialRequest(remedies=("dropout",), filter=method, strengths={"keep": STRENGTHS[-1]}, control="none"),
        )
        title = f"`dropout`, `{method}` filter, which {'holds' if word in trial.terms else 'misses'} it"
        yield word_line(title, planted, trial.arm("dropout").models, word)
    for remedy in ("dropout", "drop"):
        yield word_line(f"`{remedy}`, the word marked", planted, marked.arm(remedy).models, word)


def padding(corpus: Corpus) -> Iterator[list[object]]:
    """The padded network, with a learned vector for padding as Keras has, on test rows padded and not."""
    contest = Contest(corpus, "thesis")
    for seed in range(3):
        peer = contest.peer(bucketed=False)
        peer.network[0].padding_idx = None  # type: ignore[assignment]
        torch.manual_seed(seed)
        for epoch in range(2):
            peer.train(contest.order(2 * seed + epoch))
        padded, labels = peer.logits()[corpus.test], corpus.task.targets[corpus.test]
        with torch.no_grad():
            bare = np.array(
                [peer.network(peer.rows.ids[None, row, : max(peer.rows.lengths[row], 1)]).item() for row in corpus.test]
            )
        flips = (f"{((sign * padded > 0) & (sign * bare < 0)).mean():.1%}" for sign in (-1, 1))
        accuracies = " / ".join(f"{((logits > 0) == labels).mean():.1%}" for logits in (padded, bare))
        yield [seed, f"{(padded - bare).mean():+.3f}", *flips, accuracies]


def main() -> None:
    warnings.simplefilter("ignore", DespurWarning)
    corpus = load("disaster", style="thesis")
    changed, [word] = relabelled(corpus, 1, 0.01)
    with tempfile.TemporaryDirectory() as scratch:
        clean, planted = (audit_of(own, scratch, SPEC) for own in (corpus, changed))
        columns = ["Filter", "Words", "Rows kept", "Accuracy", "On rows with a filter word"]
        print_table("Baseline / dropout / random control", columns, filters(clean))
        columns = ["Model", "Its relevance", "Accuracy on its test rows", "Accuracy"]
        print_table(f"The word '{word}'", columns, relabelled_word(clean, planted, word))
    columns = ["Seed", "Mean change in the logit", "Turn negative", "Turn positive", "Accuracy, padded / not"]
    print_table("What padding to 75 does", columns, padding(corpus))


if __name__ == "__main__":
    main()
