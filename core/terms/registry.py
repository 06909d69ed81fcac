"""The kinds of term. The first whose `parse` takes a spelling has it, and a phrase takes all the rest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TermEntry:
    """Where a kind of term is defined, so that it is imported only when it is needed."""

    module: str
    """Its module, relative to this package or absolute."""
    kind: str
    """The name of its class there."""
    spellings: tuple[str, ...]
    """The ways to write it, as help shows them."""


TERM_KINDS = {
    "regex": TermEntry(".text_patterns", "Regex", ("<re:PATTERN>",)),
    "column": TermEntry(".traits", "ColumnValue", ("<column:NAME=VALUE>",)),
    "conjunction": TermEntry(".template", "Conjunction", ("<and>",)),
    "template": TermEntry(".template", "Template", ("<any>",)),
    "set": TermEntry(".sets", "TermSet", ("<set:NAME>",)),
    "style": TermEntry(".text_patterns", "Style", ("<style:NAME>",)),
    "length": TermEntry(".traits", "Length", ("<length:short>", "<length:long>")),
    "overlap": TermEntry(".traits", "Overlap", ("<overlap:high>", "<overlap:low>")),
    "longer": TermEntry(".traits", "Longer", ("<longer:FIELD>", "<longer>")),
    "pattern": TermEntry(".patterns", "Pattern", ("<url>", "<mention>", "<hashtag>", "<number>")),
    "capitals": TermEntry(".patterns", "Capitals", ("<caps>",)),
    "host": TermEntry(".patterns", "LinkHost", ("<url:HOST>",)),
    "stem": TermEntry(".stem", "Stem", ("stem*",)),
}


def pattern_spellings() -> list[str]:
    """Return every spelling in angle brackets, as help shows them."""
    spellings = [spelling for entry in TERM_KINDS.values() for spelling in entry.spellings]
    return [*(spelling for spelling in spellings if spelling.startswith("<")), "<invisible>"]
