"""Whether a trial's outcome can be trusted: on harmless terms, on planted shortcuts, and on labels that are noise.

Give `harmless`, `planted` or `shuffled` to run one part.
"""

import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice

import numpy as np

from despur.core.commands.mark import MarkRequest, mark
from despur.core.commands.trial.command import run_trial
from despur.core.commands.trial.request import TrialRequest
from despur.core.corpus.corpus import Corpus, Dataset
from despur.core.corpus.labels import Categories
from despur.core.corpus.stop_words import is_stop_word
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.errors import DespurWarning, InputError
from despur.core.find.detector_input import DetectorInput
from despur.core.models.spec import ModelSpec
from despur.core.repair.trial.planting import Planted, as_corpus, plant
from despur.core.repair.trial.results import Trial
from despur.core.terms.edits import insert
from despur.core.terms.filter import examples_of
from despur.core.terms.parser import term_of
from despur.core.terms.spans import Insertion
from despur.core.workspace.project import Project

from .audits import audit_of
from .corpora import dataset
from .measuring import print_table
from .planted import WORD_SHAPES

CORPORA = ("disaster", "davidson", "hateval", "sst2", "youtube")
MODELS = ("cnn", "svm")
OUTCOMES = ("repair", "undecided", "leave")
# For each model, the trials of harmless terms and those of planted shortcuts.
TRIALS = 100
PLANTS = 50
# The size of each trial's sample of a corpus.
ROWS = 3_000
# A plant counts as a shortcut only if inserting it changes this share of the other label's predictions.
LEAST_FLIPS = 0.1


def drawn_corpus(number: int, rng: np.random.Generator) -> Corpus:
    """Draw the corpus of one trial, so that each has a sample and a split of its own."""
    data = dataset(CORPORA[number % len(CORPORA)])
    rows = rng.permutation(len(data.labels.codes))[:ROWS]
    labels = replace(data.labels, codes=data.labels.codes[rows])
    return Corpus.build(Dataset(data.texts.take(rows), labels), Tokenizer())


def neutral_words(corpus: Corpus, size: int, rng: np.random.Generator) -> list[str]:
    """Draw real words that are in 8 training rows or more, and whose rows have about the corpus's mix of labels."""
    prior = corpus.task.targets.mean()

    def is_neutral(word: str) -> bool:
        labels = corpus.task.targets[term_of(corpus.rows, word).rows(corpus.rows)]
        standard_error = np.sqrt(prior * (1 - prior) / len(labels))
        return abs(labels.mean() - prior) < 1.5 * standard_error

    word_ids = rng.permutation(np.flatnonzero(corpus.word_counts.rows >= 8))
    words = (corpus.tokens.vocabulary.words[word_id] for word_id in word_ids)
    neutral = (word for word in words if word.isalpha() and not is_stop_word(word) and is_neutral(word))
    return list(islice(neutral, size))


def with_noise_words(corpus: Corpus, size: int, rng: np.random.Generator) -> tuple[Corpus, list[str]]:
    """Put invented words into rows drawn without regard to their labels, and return the corpus and the words."""
    words = [f"zorp{letter}" for letter in "abcdefghij"[:size]]
    targets = [rng.choice(len(corpus), int(rng.uniform(0.005, 0.03) * len(corpus)), replace=False) for _ in words]
    choices = np.repeat(np.arange(size), [len(rows) for rows in targets])
    rows = insert(corpus.rows, [Insertion(word) for word in words], np.concatenate(targets), choices, 0)
    return as_corpus(corpus, Planted(rows, corpus.task, (), 0)), words


def trial_of(project: Project, terms: Sequence[str]) -> Trial:
    """Mark the terms as spurious, and run the default trial."""
    mark(project, MarkRequest.of(terms=terms))
    return run_trial(project, TrialRequest())


def harmless_line(model: str) -> list[object]:
    """Run trials of neutral and of invented words in turn, and count the outcomes and the changes of accuracy."""
    outcomes = Counter[str]()
    changed = 0
    for number in range(TRIALS):
        rng = np.random.default_rng([1, number])
        word_count = (1, 3, 10)[number % 3]
        corpus = drawn_corpus(number, rng)
        if number % 2:
            corpus, words = with_noise_words(corpus, word_count, rng)
        else:
            words = neutral_words(corpus, word_count, rng)
        with tempfile.TemporaryDirectory() as scratch:
            trial = trial_of(audit_of(corpus, scratch, ModelSpec(model)), words)
        outcomes[trial.outcome] += 1
        if any(arm.metrics["accuracy"].within_noise is False for arm in trial.arms):
            changed += 1
        print(model, number, words, trial.outcome, changed, trial.reason, file=sys.stderr)
    return [model, TRIALS, changed, *(outcomes[name] for name in OUTCOMES)]


def flip_rate(project: Project, term: str, label: int) -> float:
    """Return the share of the test rows predicted otherwise that turn to `label` once the term is inserted.

    It uses the audited model and a plain insertion, and so is independent of the trial's probes.
    """
    corpus = project.workspace.corpus
    model = project.models.get(project.models.resolve(None))
    others = corpus.test[model.predict(corpus.rows.take(corpus.test)) != label]
    targets = np.arange(len(others))
    first_example = examples_of(corpus.rows, term)[:1]
    rows = insert(corpus.rows.take(others), first_example, targets, np.zeros_like(targets), 1)
    return float((model.predict(rows) == label).mean()) if len(others) else 0.0


def planted_trials(model: str) -> Iterator[tuple[float, str]]:
    """Plant shortcuts without end, and yield the flip rate and the trial's outcome of each that the model learns."""
    for number in count():
        rng = np.random.default_rng([4, number])
        shape = WORD_SHAPES[number % len(WORD_SHAPES)]
        corpus = drawn_corpus(number, rng)
        label = int(rng.integers(2))
        share = float(np.exp(rng.uniform(*np.log([0.005, 0.1]))))
        try:
            planted = plant(corpus, shape, label, share, seed=number)
        except InputError:
            continue
        with tempfile.TemporaryDirectory() as scratch:
            project = audit_of(as_corpus(corpus, planted), scratch, ModelSpec(model))
            flips = flip_rate(project, planted.terms[0], label)
            if flips < LEAST_FLIPS:
                continue
            trial = trial_of(project, planted.terms[:1])
            print(model, number, shape, planted.changed, f"{flips:.2f}", trial.outcome, trial.reason, file=sys.stderr)
            yield flips, trial.outcome


def planted_lines(model: str) -> Iterator[list[object]]:
    """Yield the counts of outcomes for all planted shortcuts, for the weak ones, and for the strong ones."""
    trials = list(islice(planted_trials(model), PLANTS))
    for low, high in ((LEAST_FLIPS, 1), (LEAST_FLIPS, 0.25), (0.25, 1)):
        outcomes = Counter(outcome for flips, outcome in trials if low <= flips <= high)
        yield [model, f"{low:.0%} to {high:.0%}", outcomes.total(), *(outcomes[name] for name in OUTCOMES)]


def quiet_runs(name: str, copy_first: bool) -> int:
    """Return in how many of 20 runs with shuffled labels no term is significant, if 2% of the rows stand 30 times.

    With `copy_first` each copy gets a label of its own. Otherwise the copies of a row share one.
    """
    data = dataset(name)
    quiet = 0
    for seed in range(20):
        rng = np.random.default_rng([3, seed])
        rows = rng.permutation(len(data.labels.codes))[:10_000]
        with_copies = np.append(np.arange(len(rows)), np.repeat(np.arange(len(rows) // 50), 29))
        labels = data.labels.codes[rows]
        labels = rng.permutation(labels[with_copies]) if copy_first else rng.permutation(labels)[with_copies]
        shuffled = Dataset(data.texts.take(rows[with_copies]), Categories(labels, data.labels.names))
        if not DetectorInput(Corpus.build(shuffled, Tokenizer())).statistics.significant.any():
            quiet += 1
    return quiet


def main() -> None:
    """Print the table of each part that is named, or of all."""
    warnings.simplefilter("ignore", DespurWarning)
    parts = sys.argv[1:] or ["shuffled", "harmless", "planted"]
    if "shuffled" in parts:
        rows = ([name, quiet_runs(name, copy_first=False), quiet_runs(name, copy_first=True)] for name in CORPORA)
        print_table("Quiet runs of 20", ["Corpus", "Shuffled, then copied", "Copied, then shuffled"], rows)
    if "planted" in parts:
        lines = (line for model in MODELS for line in planted_lines(model))
        print_table("Planted shortcuts", ["Model", "Flips", "Trials", *OUTCOMES], lines)
    if "harmless" in parts:
        print_table("Harmless terms", ["Model", "Trials", "Accuracy changed", *OUTCOMES], map(harmless_line, MODELS))


if __name__ == "__main__":
    main()
