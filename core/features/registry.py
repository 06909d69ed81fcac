"""The kinds of feature. The first whose `parse` takes a spelling has it, and a phrase takes all the rest."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FeatureEntry:
    module: str
    """Relative to this package, or absolute."""
    kind: str
    """The name of its class there."""
    spellings: tuple[str, ...]
    """As help shows them."""


FEATURES = {
    "regex": FeatureEntry(".text_patterns", "Regex", ("<re:PATTERN>",)),
    "column": FeatureEntry(".traits", "ColumnValue", ("<column:NAME=VALUE>",)),
    "conjunction": FeatureEntry(".template", "Conjunction", ("<and>",)),
    "template": FeatureEntry(".template", "Template", ("<any>",)),
    "set": FeatureEntry(".sets", "TermSet", ("<set:NAME>",)),
    "style": FeatureEntry(".text_patterns", "Style", ("<style:NAME>",)),
    "length": FeatureEntry(".traits", "Length", ("<length:short>", "<length:long>")),
    "overlap": FeatureEntry(".traits", "Overlap", ("<overlap:high>", "<overlap:low>")),
    "longer": FeatureEntry(".traits", "Longer", ("<longer:FIELD>", "<longer>")),
    "pattern": FeatureEntry(".patterns", "Pattern", ("<url>", "<mention>", "<hashtag>", "<number>")),
    "capitals": FeatureEntry(".patterns", "Capitals", ("<caps>",)),
    "host": FeatureEntry(".patterns", "Host", ("<url:HOST>",)),
    "stem": FeatureEntry(".stem", "Stem", ("stem*",)),
}


def pattern_spellings() -> list[str]:
    return [
        *(spelling for entry in FEATURES.values() for spelling in entry.spellings if spelling.startswith("<")),
        "<invisible>",
    ]
