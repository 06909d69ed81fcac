"""What the HTTP clients share: how long to wait for a reply, and how to quote a server's error."""

import json
import os
from contextlib import suppress
from typing import Any

from despur.core.display import shortened
from despur.core.models.keys import without_keys

REJECTING_STATUSES = (400, 413, 422)
"""The statuses by which a server refuses the content of a request: malformed, too large, or unprocessable."""

# Where servers put the reason in a JSON error, the likeliest first. They may be nested.
_REASON_FIELDS = ("error", "message", "detail", "code")


def time_limit(default: float = 60) -> float:
    """Return the seconds to wait for a reply. $DESPUR_TIMEOUT overrides the default."""
    return float(os.environ.get("DESPUR_TIMEOUT") or default)


def reason_in(body: str) -> str:
    """Return the server's own reason for an error, from the body of its reply, on one line and without any key."""
    reason: Any = body
    with suppress(ValueError):
        reason = json.loads(body)
    while isinstance(reason, dict):
        field = next((name for name in _REASON_FIELDS if reason.get(name)), None)
        if field is None:
            break
        reason = reason[field]
    one_line = " ".join(without_keys(str(reason)).split())
    return shortened(one_line, 200)
