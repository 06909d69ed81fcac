"""The detectors by name, with what each needs and takes. A module is imported when it is first needed."""

from dataclasses import dataclass

DEFAULT_METHOD = "default"


@dataclass(frozen=True)
class DetectorEntry:
    """What is known of a detector without importing it."""

    module: str
    """The name of its module, relative to this package or absolute."""
    asks: str
    """The question that it puts to each term, for menus and titles."""
    needs_model: bool = False
    uses_model: bool = False
    """Whether it does better with a model, where there is one."""
    options: tuple[str, ...] = ()
    """The fields of Query that it takes."""
    shows_risers: bool = False
    """Whether its list starts with what took the filter's place in the last trial."""

    @property
    def has_profile(self) -> bool:
        """Whether it scores each word of the model's vocabulary and takes the outliers, as the thesis's filters do."""
        return "sigma" in self.options


def _pooled(asks: str) -> DetectorEntry:
    """Return the entry of a detector that pools a method of relevance. Its name is that of the method."""
    return DetectorEntry(".pooled", asks, needs_model=True, options=("sigma", "cell"))


DETECTORS = {
    DEFAULT_METHOD: DetectorEntry(".combined", "Is it likely to be a shortcut?", uses_model=True, shows_risers=True),
    "z": DetectorEntry(".measures", "Is it more than chance?"),
    "purity": DetectorEntry(".measures", "Does it nearly settle the label?"),
    "residual": DetectorEntry(".measures", "Does the label follow it where the rest of the row would not?"),
    "reliance": DetectorEntry(".reliance", "Does inserting it change the model's predictions?", needs_model=True),
    "ncof": DetectorEntry(".ncof", "Is it a larger share of one label's words?", options=("sigma",)),
    "tfidf": DetectorEntry(".tfidf", "Does it stand out in just one label?", options=("sigma",)),
    "lrp": _pooled("Does it drive the model's mistakes?"),
    "sa": _pooled("The same as lrp, by sensitivity."),
    "occlusion": _pooled("The same as lrp, by occlusion."),
}
