"""Cut text into tokens. Nothing is refused here: a stray character is a token too."""

import re
from typing import NamedTuple

# Beyond ASCII, all but spaces, punctuation and mathematical signs may be part of a name.
_LETTER = r"(?:[A-Za-z_]|[^\x00-\xa0\s×÷\u2010-\u206f\u2190-\u22ff])"
_NAME = re.compile(rf"\.?{_LETTER}(?:{_LETTER}|[0-9.])*")
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{_NAME.pattern})"
    r"|(?P<quoted>`(?:[^`]|``)*+`)"
    r"""|(?P<text>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')"""
    r"|(?P<sign>%in%|\*\*|[<>=!]=|<>|&&|\|\||[-+*/^:~.,()\[\]<>=!&|])"
    r"""|(?P<unclosed>[`"'].*)"""
    r"|(?P<stray>\S)",
    re.DOTALL,
)
_SYNONYMS = {
    "**": "^",
    "<>": "!=",
    "&": "and",
    "&&": "and",
    "|": "or",
    "||": "or",
    "!": "not",
    "%in%": "in",
}
KEYWORDS = frozenset({"and", "or", "not", "in"})
TRUTHS = {"True": True, "TRUE": True, "False": False, "FALSE": False}


class Token(NamedTuple):
    kind: str
    """An operator's own sign, or one of number, name, quoted, text, truth, unclosed, stray, end."""
    typed: str
    start: int
    end: int

    @property
    def content(self) -> str:
        """What was typed, less its quotes and escapes."""
        if self.kind == "quoted":
            return self.typed[1:-1].replace("``", "`")
        if self.kind == "text":
            return re.sub(r"""\\([\\"'])""", r"\1", self.typed[1:-1])
        return self.typed


def tokenize(text: str) -> list[Token]:
    """The tokens of `text`, closed by one of kind 'end'."""
    tokens = []
    for match in _TOKEN.finditer(text):
        kind, typed = match.lastgroup or "", match.group()
        if kind == "sign" or typed in KEYWORDS:
            kind = _SYNONYMS.get(typed, typed)
        elif typed in TRUTHS:
            kind = "truth"
        tokens.append(Token(kind, typed, match.start(), match.end()))
    end = len(text.rstrip())
    return [*tokens, Token("end", "", end, end)]


def is_plain(name: str) -> bool:
    """Whether a column's name can be typed without back-ticks."""
    return bool(_NAME.fullmatch(name)) and name not in KEYWORDS and name not in TRUTHS


def back_ticked(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"
