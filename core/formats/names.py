"""What people call their columns. In each tuple, an earlier set wins over a later one."""

import re

TEXT_NAMES = (
    {"text"},
    {"sentence", "tweet", "content", "review", "comment", "message", "body", "document", "utterance", "post", "sms"},
)
PAIR_NAMES = (("sentence1", "sentence2"), ("premise", "hypothesis"), ("question1", "question2"), ("text_a", "text_b"))
LABEL_NAMES = (
    {"label", "labels", "class", "target", "gold_label", "y"},
    {"sentiment", "category", "polarity", "intent", "topic", "emotion"},
)

_KNOWN = set().union(*TEXT_NAMES, *PAIR_NAMES, *LABEL_NAMES, {"id", "chosen", "rejected", "prompt", "winner"}) - {"y"}
_ID = re.compile(
    r"(.*_)?(id|idx|index|uuid|guid|key)|id_.*|(user|tweet|item|post|row|doc|author)id|unnamed.*|no|nr|row|"
)
_PREDICTION = re.compile(
    r"(^|_)(pred(s|icted|ictions?)?|y_?hat|prob(a|s|ability)?|logits?|model_(score|label|output))(_|$)"
)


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
