"""What people call their columns. In each tuple, an earlier set wins over a later one."""

import re
from collections.abc import Sequence

TEXT_NAMES = (
    {"text"},
    {"sentence", "tweet", "content", "review", "comment", "message", "body", "document", "utterance", "post", "sms"},
)
PAIR_NAMES = (("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2"), ("text_a", "text_b"))
LABEL_NAMES = (
    {"label", "labels", "class", "target", "gold_label", "y"},
    {"sentiment", "category", "polarity", "intent", "topic", "emotion"},
)
INPUT_NAMES = {"text", "input", "inputs", "query", "user", "user_input", "user_message", "input_text"}
"""What logs call the text that a model was given."""

_KNOWN = set().union(*TEXT_NAMES, *PAIR_NAMES, *LABEL_NAMES, {"id", "chosen", "rejected", "prompt", "winner"}) - {"y"}
_ID = re.compile(
    r"(.*_)?(id|idx|index|uuid|guid|key)|id_.*|(user|tweet|item|post|row|doc|author)id|unnamed.*|no|nr|row|"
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


def plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def is_known(name: str) -> bool:
    return len(name) < 40 and name.strip().lower().replace(" ", "_") in _KNOWN


def mentions(name: str, known: tuple[set[str], ...]) -> bool:
    return any(part in names and part != "y" for part in plain(name).split("_") for names in known)


def is_id(name: str) -> bool:
    return bool(_ID.fullmatch(plain(name))) and not mentions(name, LABEL_NAMES)


def is_prediction(name: str) -> bool:
    return bool(_PREDICTION.search(plain(name)))


def is_model_output(name: str) -> bool:
    """Whether a log would so name what a model gave. An `expected_output` is the truth."""
    return is_prediction(name) or (bool(_OUTPUT.search(plain(name))) and not is_truth(name))


def is_truth(name: str) -> bool:
    return bool(_TRUTH.search(plain(name))) and not is_prediction(name)


def is_label_name(name: str) -> bool:
    return bool(_LABEL.fullmatch(plain(name)))


def is_status(name: str) -> bool:
    words = {"human", "manual", "reviewed", "reviewer", "verified", "corrected", "is"}
    return is_truth(name) and mentions(name, (words,)) and not is_label_name(name)


def is_score(name: str) -> bool:
    return mentions(name, ({"score", "confidence", "probability", "prob"},))


def is_column_name(name: str) -> bool:
    """Whether a few typed words name a text, a label or a prediction."""
    return is_known(name) or plain(name) in INPUT_NAMES - {"user"} or is_label_name(name) or is_prediction(name)


def are_column_names(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and all(len(cell.split()) <= 3 for cell in cells) and any(map(is_column_name, cells))


def last_step(path: str) -> str:
    return plain(path.rpartition(".")[2])
