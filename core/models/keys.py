"""API keys come from the environment, and never appear in a message or a file."""

import os
import re
from urllib.parse import parse_qsl, quote, urlsplit

from despur.core.errors import InputError

ENDPOINT_KEY = "DESPUR_API_KEY"
OPENAI_KEY = "OPENAI_API_KEY"
KEY_PLACEHOLDER = "{key}"
"""Stands for the key in the address of a server that wants it there."""

# A parameter of an address is taken for a secret if its name holds one of these.
_SECRET_NAME = re.compile(r"(?i)key|token|secret|sig|code|auth|pass|pwd|credential|jwt|session")
# Twenty or more letters and digits in one run, with some of each, as no name or version has.
_SECRET_VALUE = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20}")
# Local servers take a stand-in such as "none", which is no secret and is also an ordinary word.
_SHORTEST_SECRET = 6


def read_key(variable: str) -> str | None:
    """Return the key in an environment variable, without the line break that a secret file leaves on it."""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"${variable} has a line break or another character that no key has. Set it again.")
    return key or None


def without_keys(text: str) -> str:
    """Return a server's words with any key blanked out."""
    for variable in (ENDPOINT_KEY, OPENAI_KEY):
        key = os.environ.get(variable, "").strip()
        if len(key) >= _SHORTEST_SECRET:
            text = text.replace(key, "…").replace(quote(key, safe=""), "…")
    return text


def require_no_key(address: str) -> None:
    """Refuse an address with a key in it, before it is printed or stored."""
    try:
        parts = urlsplit(address)
    except ValueError:
        raise InputError("Give the address as http://HOST/PATH.") from None
    parameters = parse_qsl(f"{parts.query}&{parts.fragment}", keep_blank_values=True)
    has_secret_parameter = any(
        value != KEY_PLACEHOLDER and (_SECRET_NAME.search(name) or _SECRET_VALUE.search(f"{name}={value}"))
        for name, value in parameters
    )
    if has_secret_parameter or "@" in parts.netloc or without_keys(address) != address:
        raise InputError(
            f"Give the address as http://HOST/PATH, with no key in it, since it is stored. Put the key in "
            f"${ENDPOINT_KEY}. If the server wants it in the address, write {KEY_PLACEHOLDER} in its place."
        )
