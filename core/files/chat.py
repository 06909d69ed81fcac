"""A dialogue as plain text, in a form from which its turns can be had again."""

import re
from collections.abc import Iterable

TURN_END, PART_END = "\u2029", "\u2028"
"""Unicode's own separators. Both are spaces to the tokenizer, so no term holds them and no edit removes them."""
USER, ASSISTANT = "user", "assistant"
ChatMessage = tuple[str, str]
"""A role, and what it says."""


def chat_prompt(messages: Iterable[ChatMessage]) -> str:
    """Even without a turn, it ends as one does. That tells a chat from plain strings."""
    return "".join(f"{role}: {text.replace(TURN_END, ' ')}{TURN_END}" for role, text in messages) or TURN_END


def is_chat(prompt: str) -> bool:
    return prompt.endswith(TURN_END)


def prompt_messages(prompt: str) -> list[ChatMessage]:
    if not is_chat(prompt):
        return [(USER, prompt)] * bool(prompt)
    return [(role, _whole(text)) for role, _, text in (turn.partition(": ") for turn in prompt.split(TURN_END)) if role]


def plain_prompt(prompt: str) -> str:
    return "\n".join(text for _, text in prompt_messages(prompt)) if is_chat(prompt) else prompt


def answer_messages(answer: str) -> list[ChatMessage]:
    """Where two dialogues part before their last turn, an answer has several. The two sides speak in turn."""
    turns = re.split(f"{TURN_END}\n?", answer)
    return [((ASSISTANT, USER)[(len(turns) - 1 - at) % 2], _whole(text)) for at, text in enumerate(turns)]


def _whole(text: str) -> str:
    return re.sub(f"{PART_END}\n?", "", text)
