"""The rows of a gate as a small corpus of their own, so that a model can be tested without a workspace."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from despur.core.compute.resources import Resources
from despur.core.corpus.corpus import Corpus, record_groups
from despur.core.corpus.split import Role
from despur.core.corpus.task import Record
from despur.core.corpus.tokenizer import Tokenizer
from despur.core.corpus.tokens import tokenize
from despur.core.display import with_terms_unbound
from despur.core.errors import InputError, Option
from despur.core.models.families import family_of
from despur.core.models.model import Model
from despur.core.models.spec import ModelSpec, TrainingData
from despur.core.progress import silent
from despur.core.proof.checks import Check
from despur.core.proof.evidence import EvalSet
from despur.core.proof.shortcuts.reactions import is_erased, react
from despur.core.proof.shortcuts.reliance import Reliances
from despur.core.workspace.rows.further_files import CorpusShape
from despur.core.workspace.storage.disk import read_arrays

from .folders import MODEL_FILE, Saved
from .gates import Shortcuts, StoredSet, open_gate


def corpus_of(like: CorpusShape, tokenizer: Tokenizer, records: Sequence[Record]) -> Corpus:
    """Return the records as a corpus in which every row is a training row."""
    texts, task = like.no_rows().of_records(records, like.fields)
    tokens = tokenize(texts, tokenizer)
    return Corpus(texts, tokens, task, np.full(len(task), Role.FIT, np.uint8), record_groups(tokens, task))


def as_set(like: CorpusShape, tokenizer: Tokenizer, stored: StoredSet) -> EvalSet:
    corpus = corpus_of(like, tokenizer, stored.records)
    groups = np.array(stored.groups) if stored.groups else corpus.groups
    return EvalSet(stored.name, stored.kind, corpus.task, groups, corpus.texts, corpus.tokens)


def shortcut_checks(model: Model, like: CorpusShape, tokenizer: Tokenizer, shortcuts: Shortcuts) -> list[Check]:
    """Insert each spurious term into the stored rows, and hold the changed predictions to the term's limit."""
    corpus, probes = corpus_of(like, tokenizer, shortcuts.records), shortcuts.probes
    reactions = [react(model, corpus, np.arange(len(corpus)), probes, shortcuts.neutral)]
    reliances = Reliances(corpus, probes, reactions, list, shortcuts.is_pretrained)
    checks = reliances.checks(reactions, [is_erased(model, corpus, probe) for probe in probes], shortcuts.limits)
    return [replace(check, **with_terms_unbound(vars(check))) for check in checks]


def as_it_comes(wanted: str | None, folder: Path, live: Saved, allowed: Resources) -> Model:
    """Load a trained model that the user named, with the labels of the saved model in that folder."""
    name = f"hf:{wanted}" if wanted and is_checkpoint(Path(wanted)) else wanted or ""
    if ":" not in name:
        raise InputError(
            f"There is no model '{name}'. Name a folder, or a model as in ", Option("model", "hf:NAME"), "."
        )
    like_it, spec = saved_spec(folder), ModelSpec(name).located()
    spec = replace(spec, label_map=like_it.label_map) if like_it.family == spec.family else spec
    opened = open_gate(folder)
    records = [record for rows in (opened.rows.sets if opened and opened.rows else ()) for record in rows.records]
    data = TrainingData.of(corpus_of(live.like, live.tokenizer, records), 0)
    model = family_of(spec).train(spec, data, allowed.naming(name), silent)
    if not model.pretrained:
        raise InputError(f"{name} does not come trained. Give a model that does.")
    return model


def is_checkpoint(folder: Path) -> bool:
    """Return whether a folder holds a Hugging Face model, or an adapter of one."""
    return (folder / "config.json").is_file() or (folder / "adapter_config.json").is_file()


def saved_spec(folder: Path) -> ModelSpec:
    """Return the kind and the options of a model that despur saved."""
    return ModelSpec(**read_arrays(folder / MODEL_FILE)[1]["spec"])
