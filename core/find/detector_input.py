"""What a detector is given to work on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from despur.core.arrays import Array
from despur.core.corpus.corpus import Corpus
from despur.core.explain.analysis import Analysis
from despur.core.models.model import Model
from despur.core.models.words import WORD_RULES, choose_words
from despur.core.progress import Progress, silent
from despur.core.spread import Spread, locally

from .term_statistics import TermStatistics, term_statistics


@dataclass
class DetectorInput:
    """All that a detector may look at. Each part is made when it is first asked for."""

    corpus: Corpus
    preset: str | None = None
    """Chooses the rule by which a model's vocabulary is made."""
    model: Callable[[], Model] | None = None
    """Loads the model. None where the audit has no model."""
    analysis: Callable[[str | None], Analysis] | None = None
    """Gives the model's predictions and relevance. Takes a method of relevance, or None for the workspace's own."""
    progress: Progress = silent
    by_source: bool = False
    """Whether a term's rows are compared with other rows of their sources, and not with the whole corpus."""
    spread: Spread = locally

    @cached_property
    def statistics(self) -> TermStatistics:
        """Every term of the training rows, with its counts."""
        return term_statistics(self.corpus, self.progress, self.by_source, self.spread)

    @cached_property
    def model_words(self) -> Array:
        """The ids of the vocabulary that a model of this corpus has, commonest first."""
        return choose_words(self.corpus.tokens, self.corpus.train, WORD_RULES[self.preset])
