"""How to read a corpus. Whatever is left unset is worked out from the file."""

from dataclasses import dataclass

from ...errors import InputError

_SPOKEN = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ", "none": ""}


@dataclass(frozen=True)
class ReadOptions:
    text: tuple[str, ...] = ()
    label: str | None = None
    source: str | None = None
    labels_keep: tuple[str, ...] = ()
    positive: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    quote: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_bad_lines: bool = False


def one_character(value: str | None, option: str) -> str | None:
    character = None if value is None else _SPOKEN.get(value.lower(), value)
    if character and (len(character) > 1 or character in "\r\n"):
        raise InputError(f"{option} takes one character, or one of: tab, comma, semicolon, pipe, space, none.")
    return character
