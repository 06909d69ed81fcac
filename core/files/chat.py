"""A dialogue as plain text, in a form from which its turns can be recovered."""

import re
from collections.abc import Iterable

# Unicode's own separators. Both are spaces to the tokenizer, so no term holds them and no edit removes them.
TURN_END = "\u2029"
PART_END = "\u2028"

USER = "user"
ASSISTANT = "assistant"
SYSTEM = "system"

ChatMessage = tuple[str, str]
"""A role, and what it says."""


def chat_prompt(messages: Iterable[ChatMessage]) -> str:
    """Join messages into one prompt. It always ends with `TURN_END`, which tells a chat from a plain string."""
    turns = [f"{role}: {text.replace(TURN_END, ' ')}{TURN_END}" for role, text in messages]
    return "".join(turns) or TURN_END


def is_chat(prompt: str) -> bool:
    """Return whether a prompt was joined from messages by `chat_prompt`."""
    return prompt.endswith(TURN_END)


def prompt_messages(prompt: str) -> list[ChatMessage]:
    """Split a prompt into its messages. A plain string is one message from the user."""
    if not is_chat(prompt):
        return [(USER, prompt)] if prompt else []
    turns = (turn.partition(": ") for turn in prompt.split(TURN_END))
    return [(role, _without_part_ends(text)) for role, _, text in turns if role]


def plain_prompt(prompt: str) -> str:
    """Return a prompt without its roles, with each message on a new line."""
    if not is_chat(prompt):
        return prompt
    return "\n".join(text for _, text in prompt_messages(prompt))


def answer_messages(answer: str) -> list[ChatMessage]:
    """Split an answer into its messages, for a chat template or for an export as chat records.

    It has several where the two dialogues of a pair differ before their last turn. The two sides speak in turn, and the
    assistant speaks last.
    """
    turns = re.split(f"{TURN_END}\n?", answer)
    messages = []
    for index, text in enumerate(turns):
        later_turns = len(turns) - 1 - index
        role = USER if later_turns % 2 else ASSISTANT
        messages.append((role, _without_part_ends(text)))
    return messages


def _without_part_ends(text: str) -> str:
    return re.sub(f"{PART_END}\n?", "", text)
