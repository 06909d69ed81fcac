"""`despur words`: lists the most relevant words of each label."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from despur.core.explain.top_words import top_words
from despur.core.workspace.project import Project

from .options import ModelChoice, RelevanceMethod
from .request import About

RelevantWords = dict[str, list[tuple[str, float]]]
"""By label, each word with its relevance."""


@dataclass(frozen=True, kw_only=True)
class WordsRequest(ModelChoice):
    """List the most relevant words of each label."""

    COMMAND: ClassVar[str] = "words"

    method: RelevanceMethod = None
    top: Annotated[int, About("Words a label.", "N", minimum=1)] = 30


@dataclass(frozen=True)
class WordsByLabel:
    """The most relevant words, with the model and the method that found them."""

    model: str
    method: str
    words: RelevantWords

    def to_json(self) -> dict[str, Any]:
        """Return the result as plain values."""
        words = {
            label: [{"term": word, "relevance": relevance} for word, relevance in best]
            for label, best in self.words.items()
        }
        return {"model": self.model, "method": self.method, "words": words}


def words(project: Project, request: WordsRequest) -> WordsByLabel:
    """Return the words with the most relevance for each label."""
    model_id = project.model_id(request.model)
    method = request.method or project.relevance_method(model_id)
    return WordsByLabel(model_id, method, relevant_words(project, model_id, request.method, request.top))


def relevant_words(project: Project, model_id: str, method: str | None, count: int) -> RelevantWords:
    """Return the `count` most relevant words of each label, by that method or else the model's usual one."""
    by_row = project.models.spec(model_id).entry.is_bag_of_words
    return top_words(project.workspace.corpus, project.models.analysis(model_id, method), count, by_row)
