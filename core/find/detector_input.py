"""All that a detector may look at. Each part is made when it is first asked for."""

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
    corpus: Corpus
    preset: str | None = None
    model: Callable[[], Model] | None = None
    analysis: Callable[[str | None], Analysis] | None = None
    """Takes a method of relevance, or None for the workspace's own."""
    progress: Progress = silent
    by_source: bool = False
    spread: Spread = locally

    @cached_property
    def statistics(self) -> TermStatistics:
        return term_statistics(self.corpus, self.progress, self.by_source, self.spread)

    @cached_property
    def model_words(self) -> Array:
        """The ids of the vocabulary that a model of this corpus has, commonest first."""
        return choose_words(self.corpus.tokens, self.corpus.train, WORD_RULES[self.preset])
