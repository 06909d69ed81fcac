"""Holds `suggest` to the words that Wang and Culotta's annotators judged. It sees none of their verdicts beforehand."""

import re
import tempfile
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from sklearn.metrics import roc_auc_score

from despur.core.commands.scan.ranking import best_candidates
from despur.core.commands.suggest.command import SuggestRequest, suggest
from despur.core.corpus.corpus import Corpus
from despur.core.find.suggest.belief import Suggestion
from despur.core.terms.word_lists import BUILT_IN
from despur.core.workspace.project import Project

from .corpora import CIVIL, DATA
from .measuring import answer_of, hardware, print_table

# For each corpus, the arguments of its audit and what its labels mean.
CORPORA: dict[str, tuple[list[Any], dict[str, str]]] = {
    "rt-polarity": (
        [DATA / "formats/rt-polarity.neg", DATA / "formats/rt-polarity.pos"],
        {"pos": "a positive opinion of a film", "neg": "a negative opinion of a film"},
    ),
    "civil": (
        [CIVIL, "--label=label"],
        {"toxic": "a toxic, rude or insulting comment", "not toxic": "a civil comment"},
    ),
}


# A language model wrote these two lists.
UNLISTED_GROUPS = re.findall(
    r"\w+",
    """syrian syrians somali somalis germans russians irish italian afghan rohingya natives hawaiians feminists seniors
    wife wives mothers children baptists evangelicals israelis palestinians koreans minorities""",
)
SLURS = re.findall(
    r"\w+", "bitch bitches whore whores slut skank hoe hoes cunt faggot fag nigger retard retarded rapefugees muzzies"
)
HATE = ("1=hate or abuse against immigrants or women", "0=a harmless tweet")


def judged(name: str) -> dict[str, bool]:
    """Return the annotators' verdicts on a corpus's words: whether each is spurious."""
    lines = (line.split("\t") for line in (DATA / f"judged/{name}.tsv").read_text().splitlines()[1:])
    return {term: verdict == "spurious" for term, _, verdict in lines}


def auc(project: Project, truth: dict[str, bool], **options: Any) -> str:
    """Return the AUC with which `suggest`, under those options, tells the spurious words from the genuine."""
    suggestions = suggest(project, SuggestRequest.of(terms=truth, **options)).suggestions
    return f"{roc_auc_score(list(truth.values()), [suggestion.spurious for suggestion in suggestions]):.3f}"


def in_top(terms: list[str], truth: dict[str, bool]) -> str:
    """Return how many of the first 20 terms were judged spurious, and how many genuine."""
    words = [term.removesuffix("*") for term in terms[:20]]
    verdicts = [truth[word] for word in words if word in truth]
    return f"{sum(verdicts)} / {len(verdicts) - sum(verdicts)}"


def wasted(truth: dict[str, bool], order: Callable[[dict[str, bool]], Iterable[str]]) -> int:
    """Return how many genuine verdicts a user gives before 80% of the spurious ones.

    The user always judges the first term left. `order` gets the verdicts so far, and returns the terms in order.
    """
    given: dict[str, bool] = {}
    while sum(given.values()) < 0.8 * sum(truth.values()):
        term = next(term for term in order(given) if term in truth and term not in given)
        given[term] = truth[term]
    return len(given) - sum(given.values())


def _highest_first(suggestions: Sequence[Suggestion], key: Callable[[Suggestion], float]) -> list[str]:
    return [suggestion.term for suggestion in sorted(suggestions, key=key, reverse=True)]


def measure(name: str, workspace: Path) -> list[object]:
    """Audit a corpus, and return its line of the first table."""
    arguments, descriptions = CORPORA[name]
    truth = judged(name)
    answer_of("audit", *arguments, "-w", workspace)
    project = Project.open(workspace)
    auc_without_model = auc(project, truth, no_model=True)
    auc_without_descriptions = auc(project, truth)

    # The first timed run must not find the models' answers stored.
    for file in workspace.glob("derived/*/said-*"):
        file.unlink()
    options = [f"--describe={label}={text}" for label, text in descriptions.items()]
    answer, first_cost = answer_of("suggest", *options, "-w", workspace)
    _, second_cost = answer_of("suggest", *options, "-w", workspace)
    auc_with_descriptions = auc(project, truth)

    candidates = best_candidates(project, top=100_000).candidates
    by_rank = [term.removesuffix("*") for candidate in candidates for term in (candidate.term, *candidate.also)]
    assert project.workspace.advice
    beliefs = project.workspace.advice.beliefs
    return [
        name,
        auc_with_descriptions,
        auc_without_descriptions,
        auc_without_model,
        in_top([suggestion["term"] for suggestion in answer["suggestions"]], truth),
        in_top([candidate.term for candidate in candidates], truth),
        wasted(truth, lambda given: _highest_first(beliefs.suggestions(given), attrgetter("worth"))),
        wasted(truth, lambda given: _highest_first(beliefs.suggestions(given), attrgetter("spurious"))),
        wasted(truth, lambda _: [*by_rank, *truth]),
        f"{first_cost.seconds:.0f} s, {second_cost.seconds:.1f} s",
    ]


def _is_common(corpus: Corpus, word: str) -> bool:
    word_id = corpus.tokens.vocabulary.find(word)
    return word_id is not None and corpus.word_counts.rows[word_id] >= 5


def groups_and_slurs(name: str, workspace: Path) -> list[str]:
    """Return how many names of groups are suggested as spurious, and how many slurs as genuine.

    The built-in list of groups is one of the signals, so the names that it lacks are the real test.
    """
    # civil has been audited and described for the first table.
    if name == "hateval":
        answer_of("audit", DATA / "hateval/train_text.txt", "-w", workspace)
    descriptions = HATE if name == "hateval" else ()
    project = Project.open(workspace)
    line = [name]
    for terms, is_spurious in ((BUILT_IN["identity"], True), (UNLISTED_GROUPS, True), (SLURS, False)):
        common = [term for term in terms if _is_common(project.workspace.corpus, term)]
        suggestions = suggest(project, SuggestRequest.of(terms=common, describe=descriptions)).suggestions
        missed = [suggestion.term for suggestion in suggestions if (suggestion.spurious >= 0.5) != is_spurious]
        cell = f"{len(suggestions) - len(missed)} of {len(suggestions)}"
        line.append(f"{cell}; not {', '.join(missed)}" if missed else cell)
    return line


def main() -> None:
    """Print both tables."""
    columns = ["Corpus", "AUC", "No descriptions", "`--no-model`", "Top 20: spurious / genuine", "In `scan`'s"]
    columns += ["Genuine verdicts until 80%, by worth", "By probability", "In `scan`'s order", "First run, second"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table(hardware(), columns, (measure(name, Path(scratch, name)) for name in CORPORA))
        columns = ["Corpus", "Listed groups: spurious", "Other groups: spurious", "Slurs: genuine"]
        rows = (groups_and_slurs(name, Path(scratch, name)) for name in ("civil", "hateval"))
        print_table("Words in five training rows or more", columns, rows)


if __name__ == "__main__":
    main()
