"""The experiments of Möller's thesis, on disaster with --preset thesis."""

import tempfile
import warnings
from collections.abc import Iterator
from itertools import product

import numpy as np
import torch

from despur import core
from despur.core.corpus.corpus import Corpus
from despur.core.features.parser import feature_of

from .audits import audit_of, mean_scores, relabelled, seeded_models
from .contest import Contest
from .corpora import load
from .measuring import print_table

FILTERS, STRENGTHS = ("ncof", "tfidf", "lrp"), (0.92, 0.87, 0.78)
SPEC = core.training.ModelSpec(preset="thesis")


def filters(audit: core.opening.OpenAudit) -> Iterator[list[object]]:
    for method, keep in product(FILTERS, STRENGTHS):
        trial = core.trials.run_trial(
            audit,
            core.trials.TrialRequest(remedies=("dropout",), filter=method, options={"keep": keep}, control="size"),
        )
        metrics = [arm.metrics for arm in trial.arms]
        scores = (
            " / ".join(f"{arm[name].mean:.1%} ±{arm[name].sd:.1%}" for arm in metrics)
            for name in ("accuracy", "accuracy_with_terms")
        )
        yield [f"`{method}`", len(trial.terms), f"{metrics[1]['rows_kept'].mean:.0%}", *scores]


def word_line(title: str, audit: core.opening.OpenAudit, models: list[str], word: str) -> list[str]:
    corpus = audit.workspace.corpus
    rows = np.intersect1d(corpus.test, feature_of(corpus.rows, word).rows(corpus.rows))
    maps = (heat for model in models for heat in core.viewing.heat_maps(audit, rows, [word], "1", model=model))
    relevance = np.mean([token.relevance for heat in maps for token in heat.tokens if token.marked])
    scores = mean_scores(audit, models, [word])
    return [
        title,
        f"{relevance:+.2f}",
        f"{scores['accuracy_with_terms']:.1%} of {scores['rows']}",
        f"{scores['accuracy']:.1%}",
    ]


def relabelled_word(clean: core.opening.OpenAudit, planted: core.opening.OpenAudit, word: str) -> Iterator[list[str]]:
    yield word_line("Clean", clean, seeded_models(clean), word)
    core.judging.mark(planted, [word], "spurious")
    marked = core.trials.run_trial(planted, core.trials.TrialRequest(remedies=("dropout", "drop"), control="none"))
    yield word_line("Relabelled", planted, marked.baseline.models, word)
    for method in FILTERS:
        trial = core.trials.run_trial(
            planted,
            core.trials.TrialRequest(
                remedies=("dropout",), filter=method, options={"keep": STRENGTHS[-1]}, control="none"
            ),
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
    warnings.simplefilter("ignore", core.errors.DespurWarning)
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
