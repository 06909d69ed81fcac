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
from despur.core.models.registry import refuse_a_file
from despur.core.models.spec import ModelSpec, TrainingData
from despur.core.progress import silent
from despur.core.proof.checks import Check
from despur.core.proof.evidence import EvalSet
from despur.core.proof.shortcuts.reactions import is_erased, reactions_to
from despur.core.proof.shortcuts.reliance import Reliances
from despur.core.workspace.rows.further_files import CorpusShape
from despur.core.workspace.storage.disk import read_arrays

from .folders import MODEL_FILE, Saved
from .gates import Shortcuts, StoredSet, open_gate


def records_as_corpus(like: CorpusShape, tokenizer: Tokenizer, records: Sequence[Record]) -> Corpus:
    """Return the records as a corpus in which every row is a training row."""
    texts, task = like.no_rows().of_records(records, like.fields)
    tokens = tokenize(texts, tokenizer)
    roles = np.full(len(task), Role.FIT, np.uint8)
    return Corpus(texts, tokens, task, roles, record_groups(tokens, task))


def eval_set_of(like: CorpusShape, tokenizer: Tokenizer, stored: StoredSet) -> EvalSet:
    """Return a gate's stored rows as a set to evaluate on. If it stored no groups, they are found again."""
    corpus = records_as_corpus(like, tokenizer, stored.records)
    groups = np.array(stored.groups) if stored.groups else corpus.groups
    return EvalSet(stored.name, stored.kind, corpus.task, groups, corpus.texts, corpus.tokens)


def shortcut_checks(model: Model, like: CorpusShape, tokenizer: Tokenizer, shortcuts: Shortcuts) -> list[Check]:
    """Insert each spurious term into the stored rows, and hold the changed predictions to the term's limit."""
    corpus = records_as_corpus(like, tokenizer, shortcuts.records)
    probes = shortcuts.probes
    reactions = [reactions_to(model, corpus, np.arange(len(corpus)), probes, shortcuts.neutral)]
    reliances = Reliances(corpus, probes, reactions, list, shortcuts.is_pretrained)
    are_erased = [is_erased(model, corpus, probe) for probe in probes]
    checks = reliances.checks(reactions, are_erased, shortcuts.limits)
    return [replace(check, **with_terms_unbound(vars(check))) for check in checks]


def load_pretrained(wanted: str | None, folder: Path, live: Saved, allowed: Resources) -> Model:
    """Load a trained model that the user named, with the labels of the `live` model that is saved in `folder`."""
    name = wanted or ""
    if name and is_checkpoint(Path(name)):
        name = f"hf:{name}"
    if ":" not in name:
        refuse_a_file(name)
        raise InputError(
            f"There is no model '{name}'. Name a folder, or a model as in ", Option("model", "hf:NAME"), "."
        )
    live_spec = saved_spec(folder)
    spec = ModelSpec(name).located()
    if live_spec.family == spec.family:
        spec = replace(spec, label_map=live_spec.label_map)

    opened = open_gate(folder)
    sets = opened.rows.sets if opened and opened.rows else []
    records = [record for stored in sets for record in stored.records]
    data = TrainingData.of(records_as_corpus(live.like, live.tokenizer, records), 0)
    model = family_of(spec).train(spec, data, allowed.naming(name), silent)
    if not model.pretrained:
        raise InputError(f"{name} does not come trained. Give a model that does.")
    return model


def is_checkpoint(folder: Path) -> bool:
    """Return whether a folder holds a Hugging Face model, or an adapter of one."""
    return (folder / "config.json").is_file() or (folder / "adapter_config.json").is_file()


def saved_spec(folder: Path) -> ModelSpec:
    """Return the kind and the options of a model that despur saved."""
    _, facts = read_arrays(folder / MODEL_FILE)
    return ModelSpec(**facts["spec"])
