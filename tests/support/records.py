"""Records of preferences."""

import random

from tests.conftest import FILLER


def said(*texts, roles=("user", "assistant"), keys=("role", "content")):
    return [dict(zip(keys, (roles[at % 2], text), strict=True)) for at, text in enumerate(texts)]


def reply(text):
    return [{"role": "assistant", "content": text}]


def parts(text):
    return [{"type": "text", "text": text}, {"type": "text", "text": "The end."}]


def call(name):
    return [{"role": "assistant", "content": None, "tool_calls": [{"function": {"name": name, "arguments": {"n": 1}}}]}]


PAIRS = {
    "plain": lambda at, ask, good, bad: {"id": at, "prompt": ask, "chosen": good, "rejected": bad},
    "one string": lambda at, ask, good, bad: {
        "chosen": f"Human: {ask}\n\nAssistant: {good}",
        "rejected": f"Human: {ask}\n\nAssistant: {bad}",
    },
    "messages": lambda at, ask, good, bad: {"chosen": said(ask, good), "rejected": said(ask, bad), "score": at / 4},
    "prompt apart": lambda at, ask, good, bad: {"prompt": said(ask), "chosen": reply(good), "rejected": reply(bad)},
    "earlier turn": lambda at, ask, good, bad: {
        "chosen": said(ask, good, "And then?", f"a{at}"),
        "rejected": said(ask, bad, "And then?", f"b{at}"),
    },
    "typed parts": lambda at, ask, good, bad: {
        "chosen": said(parts(ask), parts(good)),
        "rejected": said(parts(ask), parts(bad)),
    },
    "tool calls": lambda at, ask, good, bad: {
        "prompt": said(ask),
        "chosen": reply(good) if at % 3 else call("look"),
        "rejected": reply(bad) if at % 3 else call("ask"),
    },
    "ShareGPT": lambda at, ask, good, bad: {
        "conversations": [{"from": "human", "value": ask}],
        "chosen": {"from": "gpt", "value": good},
        "rejected": {"from": "gpt", "value": bad},
    },
    "swift": lambda at, ask, good, bad: {"messages": said(ask, good), "rejected_response": bad},
    "several rejected": lambda at, ask, good, bad: {"prompt": ask, "chosen": [good], "rejected": [bad, f"{bad} too"]},
    "scored": lambda at, ask, good, bad: {"prompt": ask, "responses": [bad, good, f"{bad} too"], "scores": [2, 9, 1]},
    "ranked objects": lambda at, ask, good, bad: {
        "prompt": ask,
        "answers": [{"answer": bad, "rank": 2}, {"answer": good, "rank": 1}],
    },
    "raters": lambda at, ask, good, bad: {
        "question": ask,
        "response_a": bad,
        "response_b": good,
        "votes": ["b", "a", "b"],
    },
}


UNPAIRED = {
    "judged messages": lambda at, ask, good, bad: {"messages": said(ask, (bad, good)[at % 2]), "label": at % 2 == 1},
    "judged completion": lambda at, ask, good, bad: {
        "prompt": said(ask),
        "completion": reply((bad, good)[at % 2]),
        "label": at % 2 == 1,
    },
}


FORMS = PAIRS | UNPAIRED


def records(form, opening, count=90, seed=0):
    rng = random.Random(seed)
    return [
        FORMS[form](
            at,
            f"Question {seed} {at}?",
            opening * (rng.random() < 0.7) + " ".join(rng.sample(FILLER, 5)),
            " ".join(rng.sample(FILLER, 5)),
        )
        for at in range(count)
    ]
