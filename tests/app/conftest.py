"""The fixtures that the tests of the Fix screen borrow."""

from tests.support.biased_reviews import biased, biased_once
from tests.support.bots import bot, bot_once

__all__ = ["biased", "biased_once", "bot", "bot_once"]
