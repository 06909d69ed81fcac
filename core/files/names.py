"""Tells what a column holds from what people call it."""

import re
from collections.abc import Collection, Sequence

# In these two tuples, a name from the first set wins over one from the second.
TEXT_NAMES = (
    {"text"},
    {"sentence", "tweet", "content", "review", "comment", "message", "body", "document", "utterance", "post", "sms"},
)
LABEL_NAMES = (
    {"label", "labels", "class", "target", "gold_label", "y"},
    {"sentiment", "category", "polarity", "intent", "topic", "emotion"},
)
ALL_TEXT_NAMES = TEXT_NAMES[0] | TEXT_NAMES[1]
ALL_LABEL_NAMES = LABEL_NAMES[0] | LABEL_NAMES[1]
PAIR_NAMES = (("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2"), ("text_a", "text_b"))
"""The two text columns of a task on pairs of sentences."""
INPUT_NAMES = {"text", "input", "inputs", "query", "user", "user_input", "user_message", "input_text"}
"""What logs call the text that a model was given."""

_OTHER_USUAL_NAMES = {"id", "chosen", "rejected", "prompt", "winner"}
_USUAL_NAMES = _OTHER_USUAL_NAMES.union(ALL_TEXT_NAMES, ALL_LABEL_NAMES, *PAIR_NAMES) - {"y"}
_STATUS_WORDS = {"human", "manual", "reviewed", "reviewer", "verified", "corrected", "is"}
_SCORE_WORDS = {"score", "confidence", "probability", "prob"}
_ID = re.compile(
    r"(.*_)?(id|idx|index|uuid|guid|key|filename|file_name)|id_.*|(user|tweet|item|post|row|doc|author)id|unnamed.*|no|nr|row|"
)
_PREDICTION = re.compile(
    r"(^|_)(pred(s|icted|ictions?)?|y_?hat|prob(a|s|ability)?|logits?|model_(score|label|output))(_|$)"
)
_OUTPUT = re.compile(r"(^|_)(model|said|guess(ed)?|outputs?|response|completion|assistant|best|classifier|got)(_|$)")
_TRUTH = re.compile(
    r"(^|_)(true|truth|groundtruth|gold(en)?|expected|reference|ideal|should|human|manual|review(ed|er)|verified"
    r"|corrected|correction|(?<!is_)correct(?=_))(_|$)"
)
_LABEL = re.compile(r"(.*_)?(labels?|class|target|truth|actual|annotation)(_(gold|true))?|y|y_test")

MOST_WORDS_IN_NAME = 3
"""A cell with more words than this is taken for a text, and not for the name of a column."""


def to_snake_case(name: str) -> str:
    """Return a name in snake case: `trueLabel` and `True label` both give `true_label`."""
    separated = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", separated).strip("_").lower()


def last_step(path: str) -> str:
    """Return the end of a dotted path, in snake case."""
    return to_snake_case(path.rpartition(".")[2])


def mentions(name: str, words: Collection[str]) -> bool:
    """Return whether one of the words is a word of the name. A `y` does not count."""
    return any(word in words and word != "y" for word in to_snake_case(name).split("_"))


def is_usual_name(cell: str) -> bool:
    """Return whether a cell is exactly one of the names that corpora usually give a column."""
    # The test of length spares copying a long text.
    return len(cell) < 40 and cell.strip().lower().replace(" ", "_") in _USUAL_NAMES


def is_id(name: str) -> bool:
    """Return whether a column is named as an identifier or a row number. `label_id` is not."""
    return bool(_ID.fullmatch(to_snake_case(name))) and not mentions(name, ALL_LABEL_NAMES)


def is_prediction(name: str) -> bool:
    """Return whether a column is plainly named as a prediction, such as `y_pred` or `logits`."""
    return bool(_PREDICTION.search(to_snake_case(name)))


def is_model_output(name: str) -> bool:
    """Return whether a log would so name what a model gave. An `expected_output` is the truth."""
    return is_prediction(name) or (bool(_OUTPUT.search(to_snake_case(name))) and not is_truth(name))


def is_truth(name: str) -> bool:
    """Return whether a column is named as the ground truth, such as `gold` or `true_label`."""
    return bool(_TRUTH.search(to_snake_case(name))) and not is_prediction(name)


def is_label_name(name: str) -> bool:
    """Return whether a column is named as a label, be it a true or a predicted one."""
    return bool(_LABEL.fullmatch(to_snake_case(name)))


def is_status(name: str) -> bool:
    """Return whether a name such as `human_reviewed` may only say that a row was checked."""
    return is_truth(name) and mentions(name, _STATUS_WORDS) and not is_label_name(name)


def is_score(name: str) -> bool:
    """Return whether a column is named as a score or a probability."""
    return mentions(name, _SCORE_WORDS)


def is_column_name(name: str) -> bool:
    """Return whether a few typed words name a text, a label or a prediction."""
    return (
        is_usual_name(name)
        or to_snake_case(name) in INPUT_NAMES - {"user"}
        or is_label_name(name)
        or is_prediction(name)
    )


def are_short(cells: Sequence[str]) -> bool:
    """Return whether every cell is short enough to be the name of a column."""
    return all(len(cell.split()) <= MOST_WORDS_IN_NAME for cell in cells)


def are_column_names(cells: Sequence[str]) -> bool:
    """Return whether a row has several short cells, one of which names a text, a label or a prediction."""
    return len(cells) > 1 and are_short(cells) and any(map(is_column_name, cells))
