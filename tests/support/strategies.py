"""Text made to meet every rule of the tokenizer, mixed with any Unicode at all."""

from hypothesis import strategies as st

PIECES = [
    "fire", "Fire", "FIRE", "a", "I", "x_y", "don't", "don’t", "internationalisation", "Straße", "İ",
    "ﬁ", "ﷺ", "é", "e\u0301", "12", "3.14", "1,000", "٣", "Ｆ", "！", "…", "™", "²", " ", " ", " ", "\n",
    "\n\n", "\t", "\x85", "\x1b", "\x00", "http://", "HTTPS://t.co/Ab", "www.", "www.a.b", "#", "@",
    "#tag", "@user", ".", ",", ":", "'", "-", "*", "!", "!!", "<", ">", ")", "&", "&amp;", "&lt;",
    "&eacute;", "&#128514;", "&#x41;", "&#146;", "&#0;", "&#55357;", "&nbsp;", "&bogus;", "&#64;", ";",
    "😂", "👍🏽", "❤️", "👩‍👩‍👧", "🇸🇪", "🇸", "\u200d", "\u200b", "\xad", "\ufeff", "\ufe0f", "好", "吃", "か",
    "\u3099", "น้ำ", "ｶ", "한", " and ", " Two ", "ı", "ب", "\u0640", "\u064e", "\u0336", "Ά", "ж", "\u0301",
]  # fmt: skip
texts = st.lists(
    st.one_of(st.sampled_from(PIECES), st.sampled_from(PIECES), st.characters(codec="utf-8")), max_size=24
).map("".join)
