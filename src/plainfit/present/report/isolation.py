"""Keep names in Arabic or Hebrew from reordering the words and numbers around them."""

import re
from collections.abc import Iterable
from html import unescape

from markupsafe import escape

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
_RUN = rf"{_LETTER}(?:{_LETTER}|[\d_]|[ \u200c]+(?={_LETTER}))*"
_TAG_OR_CODE = re.compile(r"(<(?:script|style)\b.*?</(?:script|style)>|<[^>]*>)", re.DOTALL)
_WITHOUT_MARKUP = ("<text", "<title", "<option")
_MARKS = "\u2068\\g<0>\u2069"


class Isolation:
    """A known name is isolated whole, with any digits or brackets in it. So is any other run."""

    def __init__(self, names: Iterable[str]) -> None:
        known = sorted({name for name in names if re.search(_LETTER, name)}, key=len, reverse=True)
        self._pattern = re.compile("|".join([*(rf"{re.escape(n)}(?!\w)" for n in known), _RUN]))

    def of_text(self, text: str) -> str:
        return self._pattern.sub(_MARKS, text)

    def of_page(self, page: str) -> str:
        """With elements where it can, which leave nothing unseen in text that is copied."""
        if not re.search(_LETTER, page):
            return page
        parts = _TAG_OR_CODE.split(page)
        for at in range(2, len(parts), 2):
            if re.search(_LETTER, parts[at]):
                text = str(escape(self.of_text(unescape(parts[at]))))
                if not parts[at - 1].startswith(_WITHOUT_MARKUP):
                    text = text.replace("\u2068", "<bdi>").replace("\u2069", "</bdi>")
                parts[at] = text
        return "".join(parts)
