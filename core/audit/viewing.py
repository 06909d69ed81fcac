"""Rows and evidence for a person to look at."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ..arrays import Array, RowNumbers, gather, mean_of, sample
from ..corpus.corpus import Corpus
from ..corpus.labels import label_number
from ..corpus.rows import Rows
from ..corpus.texts import Texts
from ..detect.evidence import Evidence, Flips, gather_evidence, member_figures
from ..display import listed
from ..errors import InputError, require_choice
from ..explain.analysis import Analysis
from ..explain.heat_map import HeatMap, heat_tokens
from ..explain.heat_map import HeatToken as HeatToken
from ..explain.relevance import METHODS as METHODS
from ..explain.relevance import affordable, explain_rows
from ..explain.reliance import removal_flips
from ..features.filter import filter_of
from ..features.parser import feature_of
from ..features.spans import Spans
from ..metrics.bootstrap import Resampler
from ..models.model import Rule
from ..proof.shortcuts.allowance import directions_of
from ..proof.shortcuts.probes import make_probes
from ..proof.shortcuts.reactions import Direction, Reliance, probe_rows, react
from ..workspace.log_lines import GENUINE
from .judging import spell
from .opening import OpenAudit

_FLIP_ROWS, _FLIP_SECONDS = 500, 0.5
_OUTCOMES = ("found", "missed", "false alarm", "absent")
ROW_KINDS = ("all", "contradicting", "wrong")


def evidence(audit: OpenAudit, term: str, model: str | None = None) -> Evidence:
    corpus = audit.workspace.corpus
    [spelled] = spell(audit, [term])
    [bound] = audit.workspace.bound([spelled])
    found = gather_evidence(
        corpus,
        spelled,
        *_occurrences(corpus, bound),
        _analysis(audit, model),
        audit.view_number if audit.view else None,
    )
    found.members = member_figures(corpus, feature_of(corpus.rows, bound))
    return found


def flips(audit: OpenAudit, found: Evidence, model: str | None = None, if_quick: bool = False) -> Flips | None:
    """Measured as a trial measures it. None where no model may be run here, or none is quick if that is asked."""
    name, models, corpus = _name(audit, model), audit.models, audit.workspace.corpus
    if name is None or not (models.spec(name).entry.is_quick if if_quick else models.is_allowed(name)):
        return None
    [term], loaded = audit.workspace.bound([found.term]), models.get(name)
    probe = make_probes(corpus, [term], audit.workspace.verdicts.terms(GENUINE))[0]
    if probe.on_real_rows or not loaded.reads_new_text:
        return Flips(None, 0, None, 0)
    # A model is surer of the rows that it was trained on, so a term changes fewer of them.
    rows = probe_rows(
        loaded,
        corpus,
        sample(corpus.test if len(corpus.test) >= 50 else corpus.train, 2 * _FLIP_ROWS),
        1,
        _FLIP_SECONDS,
    )
    reliance = Reliance(
        react(loaded, corpus, rows, [probe], ()), corpus.task.take(rows), Resampler(corpus.groups[rows])
    )
    ways = directions_of(replace(probe, label=None, lacks=None), corpus.task)
    way = (
        Direction(corpus.classes.index(found.label))
        if found.label is not None
        else ways[int(reliance.estimates(0, ways).argmax())]
    )
    holders = sample(corpus.in_training(_occurrences(corpus, term)[0]), _FLIP_ROWS)
    holders = affordable(loaded, holders, corpus.tokens.lengths, _FLIP_SECONDS)
    removed = removal_flips(loaded, corpus.task, corpus.rows.take(holders), [term])
    return Flips(reliance.flips(0, way).value, reliance.rows(0, way), mean_of(removed), len(holders))


def term_rows(
    audit: OpenAudit,
    term: str,
    label: str | None,
    kind: str = "all",
    model: str | None = None,
    first: Sequence[int] = (),
) -> Array:
    """Training rows with the term, those numbered in `first` and then one of each group first."""
    corpus = audit.workspace.corpus
    rows = corpus.in_training(_occurrences(corpus, audit.workspace.bound([term])[0])[0])
    if require_choice(kind, ROW_KINDS, "kind of row") == "contradicting" and label is not None:
        rows = rows[~corpus.task.has(corpus.classes.index(label), rows)]
    elif kind == "wrong":
        rows = audit.models.analysis(audit.models.resolve(model)).wrong(corpus, rows)
    is_copy = np.ones(len(rows), bool)
    is_copy[np.unique(corpus.groups[rows], return_index=True)[1]] = False
    return rows[np.lexsort((is_copy, ~np.isin(rows + 1, first)))]


def confusion(audit: OpenAudit, test: bool, model: str | None = None) -> Array:
    corpus = audit.workspace.corpus
    return audit.models.analysis(audit.models.resolve(model)).confusion(corpus, corpus.test if test else corpus.train)


def matrix(audit: OpenAudit, test: bool, model: str | None = None) -> tuple[list[str], list[str], list[list[int]]]:
    """The names of its rows and columns, and its counts. Where a row can have several labels, each has a line."""
    corpus = audit.workspace.corpus
    if corpus.task.loss != "each":
        return list(corpus.label_names), list(corpus.classes), confusion(audit, test, model).tolist()
    rows, said = corpus.test if test else corpus.train, audit.models.analysis(audit.models.resolve(model)).predictions
    counts = [
        np.bincount(_outcomes(corpus, label, rows, said), minlength=4).tolist() for label in range(len(corpus.classes))
    ]
    return list(corpus.classes), list(_OUTCOMES), counts


def _outcomes(corpus: Corpus, label: int, rows: RowNumbers, predictions: Array) -> Array:
    has, says = corpus.task.has(label, rows), corpus.task.says(predictions[rows], label)
    return np.where(has, 1 - says, 3 - says)


def cells(audit: OpenAudit) -> list[tuple[str, str, int]]:
    """The true and predicted label and the size of each cell that has training rows, mistakes first."""
    counts, names = confusion(audit, test=False), audit.workspace.corpus.classes
    cells = [(names[true], names[said], int(counts[true, said])) for true, said in np.argwhere(counts).tolist()]
    return sorted(cells, key=lambda cell: (cell[0] == cell[1], -cell[2]))


def one_of_each_label(audit: OpenAudit, numbers: Sequence[int]) -> list[HeatMap]:
    rows = np.array(numbers) - 1
    return heat_maps(audit, rows[np.unique(audit.workspace.corpus.task.strata[rows], return_index=True)[1]])


def cell_rows(audit: OpenAudit, true: int, predicted: int, test: bool, model: str | None = None) -> Array:
    """The most confident first."""
    corpus, analysis = audit.workspace.corpus, audit.models.analysis(audit.models.resolve(model))
    rows = corpus.test if test else corpus.train
    rows = rows[analysis.answered[rows]]
    if corpus.task.loss == "each":
        rows = rows[_outcomes(corpus, true, rows, analysis.predictions) == predicted]
        return rows[np.argsort(-np.abs(analysis.logits[rows, true]), kind="stable")]
    rows = rows[analysis.cells(corpus, rows) == true * len(corpus.classes) + predicted]
    return rows[np.argsort(-analysis.logits[rows, predicted], kind="stable")]


def heat_maps(
    audit: OpenAudit,
    rows: Array,
    terms: Sequence[str] = (),
    target: str | None = None,
    method: str | None = None,
    model: str | None = None,
) -> list[HeatMap]:
    """From stored relevance where that answers, so that no model need be loaded. Without a model, plain text."""
    maps, pairs = _heat_maps(audit, rows, terms, target, method, model), audit.workspace.corpus.rows.pairs
    if pairs is None:
        return maps
    rivals = _heat_maps(audit, pairs.rival_numbers[rows], terms, target, method, model)
    return [
        replace(own, rival=rival, prompt=prompt)
        for own, rival, prompt in zip(maps, rivals, pairs.take(rows).prompt_texts, strict=True)
    ]


def _heat_maps(
    audit: OpenAudit, rows: Array, terms: Sequence[str], target: str | None, method: str | None, model: str | None
) -> list[HeatMap]:
    corpus, name = audit.workspace.corpus, _name(audit, model)
    shown = corpus.rows.take(rows)
    marks = filter_of(shown, audit.workspace.bound(terms)).covered(shown)
    if name is None:
        maps = [HeatMap(*heat_tokens(shown, at, marks=marks)) for at in range(len(rows))]
    elif _is_stored(audit, name, rows, target, method):
        maps = _stored(audit, name, rows, shown, marks)
    else:
        maps = _computed(audit, name, shown, target, method, 0.0, marks)
    return [
        replace(own, row=row + 1, true_label=label)
        for own, row, label in zip(maps, rows.tolist(), corpus.task.spelled(rows), strict=True)
    ]


def explain(
    audit: OpenAudit,
    what: Sequence[str] | int,
    target: str | None = None,
    method: str | None = None,
    model: str | None = None,
    delta: float = 0.0,
) -> HeatMap:
    """Of a text, given as one string for each field, or of the row with that number."""
    name, rows = audit.models.resolve(model), _rows_of(audit, what)
    [found] = _computed(audit, name, rows, target, method, delta, None)
    if not isinstance(what, int):
        return found
    return replace(found, row=what, true_label=audit.workspace.corpus.task.spelled(np.array([what - 1]))[0])


def explain_texts(
    audit: OpenAudit, texts: Sequence[Sequence[str]], target: str | None = None, model: str | None = None
) -> list[HeatMap]:
    """Of several rows at once, by the model with that id or else the default one."""
    settings = audit.workspace.settings
    rows = Rows.of(Texts.of((cell for row in texts for cell in row), settings.account["text"]), settings.tokenizer)
    return _computed(audit, model or audit.models.resolve(None), rows, target, None, 0.0, None) if texts else []


def by_dimension(audit: OpenAudit, what: Sequence[str] | int, explained: HeatMap, delta: float) -> Array:
    model = audit.models.get(str(explained.model))
    targets = np.array([model.classes.index(str(explained.target))])
    return model.by_dimension(_rows_of(audit, what), Rule(str(explained.method), delta), targets)


def _rows_of(audit: OpenAudit, what: Sequence[str] | int) -> Rows:
    settings = audit.workspace.settings
    if isinstance(what, int):
        corpus = audit.workspace.corpus
        if not 1 <= what <= len(corpus):
            raise InputError(f"There is no row {what}. Rows count from 1 to {len(corpus):,}.")
        return corpus.rows.take(np.array([what - 1]))
    if len(what) != len(fields := settings.account["text"]):
        raise InputError(f"Give one text for each field ({listed(fields)}), each in its own quotes.")
    return Rows.of(Texts.of(what, fields), settings.tokenizer)


@lru_cache(16)
def _occurrences(corpus: Corpus, term: str) -> tuple[RowNumbers, Spans]:
    """The app asks several things of each term that the cursor passes."""
    features = filter_of(corpus.rows, [term])
    spans = features.spans(corpus.rows)
    return features.rows_of_each(corpus.rows)[0] if features.without_spans else spans.rows, spans


def _name(audit: OpenAudit, model: str | None) -> str | None:
    return audit.models.resolve(model) if model or audit.models.default else None


def _analysis(audit: OpenAudit, model: str | None) -> Analysis | None:
    return None if (name := _name(audit, model)) is None else audit.models.analysis(name)


def _is_stored(audit: OpenAudit, name: str, rows: Array, target: str | None, method: str | None) -> bool:
    if name != audit.models.default or target is not None or method is not None:
        return False
    return bool(audit.models.analysis(name).explained[rows].all()) or not audit.models.spec(name).entry.is_quick


def _stored(audit: OpenAudit, name: str, rows: Array, shown: Rows, marks: Array) -> list[HeatMap]:
    analysis, corpus = audit.models.analysis(name), audit.workspace.corpus
    positions, labels = (
        gather(corpus.tokens.offsets, rows)[0],
        list(map(corpus.task.named, analysis.predictions[rows].tolist())),
    )
    read = analysis.read[positions] | np.repeat(~analysis.explained[rows], shown.tokens.lengths)
    tokens = partial(heat_tokens, shown, relevance=analysis.relevance[positions], read=read, marks=marks)
    return [
        HeatMap(
            *tokens(at),
            label,
            corpus.classes[1 if shown.pairs else analysis.likeliest[rows[at]]],
            float(analysis.logits[rows[at]].max()),
            model=name,
        )
        for at, label in enumerate(labels)
    ]


def _computed(
    audit: OpenAudit, name: str, rows: Rows, target: str | None, method: str | None, delta: float, marks: Array | None
) -> list[HeatMap]:
    model = audit.models.get(name)
    method = method or audit.workspace.settings.relevance or model.default_method
    targets = None if target is None else np.full(len(rows), label_number(model.classes, target))
    found = explain_rows(model, rows, method, targets, delta)
    labels = list(map(model.head.named, model.head.decide(found.logits).tolist()))
    return [
        HeatMap(
            *heat_tokens(rows, at, found.relevance, found.read, marks),
            label=labels[at],
            target=model.classes[found.targets[at]],
            score=float(found.logits[at, found.targets[at]]),
            probabilities=dict(zip(model.classes, chances.tolist(), strict=True)),
            method=method,
            model=name,
        )
        for at, chances in enumerate(model.head.probabilities(found.logits))
    ]
