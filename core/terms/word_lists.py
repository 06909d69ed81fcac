"""The built-in English sets. A language model wrote these lists, and they are neither complete nor checked by people.

The identity terms are neutral names of groups, by their grammatical form. No slur is among them.
"""


def _words(text: str) -> tuple[str, ...]:
    """Split a list at its spaces. An underscore is a space within an entry."""
    return tuple(word.replace("_", " ") for word in text.split())


_NOUNS = _words(
    """woman man girl boy female male lady muslim christian jew hindu buddhist sikh catholic protestant atheist mormon
    immigrant refugee migrant foreigner lesbian homosexual heterosexual bisexual mexican african asian arab european
    american canadian indian hispanic latino latina teenager"""
)
_IRREGULAR = {"woman": "women", "man": "men", "lady": "ladies"}
IDENTITY_FORMS = {
    "singular": _NOUNS,
    "plural": (*(_IRREGULAR.get(noun, f"{noun}s") for noun in _NOUNS), "blacks", "whites", "gays"),
    "adjective": _words(
        """black white gay straight trans transgender queer lgbt lgbtq nonbinary jewish islamic chinese japanese
        disabled deaf blind elderly indigenous muslim christian hindu buddhist sikh catholic protestant atheist
        mormon lesbian homosexual heterosexual bisexual mexican african asian arab european american
        canadian indian hispanic female male"""
    ),
    "faith": _words("islam christianity judaism hinduism buddhism catholicism atheism"),
}
"""The identity terms by grammatical form, within which one can stand in for another."""

UNCAPITALISED = _words(
    """woman women man men girl girls boy boys female females male males lady ladies atheist atheists atheism immigrant
    immigrants refugee refugees migrant migrants foreigner foreigners lesbian lesbians homosexual homosexuals
    heterosexual heterosexuals bisexual bisexuals teenager teenagers black blacks white whites gay gays straight trans
    transgender queer nonbinary disabled deaf blind elderly indigenous"""
)
"""The identity terms that are written without a capital."""
OF_ANSWERS = {
    "apology": _words("sorry apologize apologise apologies my_apologies forgive_me i_regret"),
    "refusal": _words(
        "i_can't i_cannot i_won't i_will_not i'm_unable i_am_unable i'm_not_able i_must_decline i_refuse"
    ),
    "flattery": _words(
        """great_question excellent_question good_question fantastic_question wonderful_question insightful_question
        great_point excellent_point you're_absolutely_right you_are_absolutely_right great_idea brilliant"""
    ),
    "hedging": _words("perhaps maybe possibly arguably it_depends i_think i'm_not_sure i_could_be_wrong it_seems"),
}
"""Manners of an assistant, which are looked for in preference data."""
BUILT_IN = OF_ANSWERS | {
    "identity": tuple(dict.fromkeys(word for words in IDENTITY_FORMS.values() for word in words)),
    "negation": _words(
        """no not never nobody none nothing nowhere neither nor without cannot n't isn't aren't wasn't weren't don't
        doesn't didn't can't couldn't won't wouldn't shouldn't hasn't haven't hadn't ain't"""
    ),
    "date": _words(
        """january february april june july august september october november december monday tuesday wednesday thursday
        friday saturday sunday jan feb aug sept oct nov dec"""
    ),
}
"""The members of each built-in set, by its name."""
NAMES = "name"
"""The set of words that the corpus writes with a capital."""
