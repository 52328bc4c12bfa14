"""What plainfit asks of IPython, which it never imports unless it is running in it."""

import linecache
import sys
from traceback import walk_tb
from types import TracebackType
from typing import Any


def shell() -> Any:
    """None outside IPython."""
    module = sys.modules.get("IPython")
    return module and module.get_ipython()


def callers(traceback: TracebackType | None) -> list[str]:
    """The user's lines that led into plainfit, each with its place."""
    name_of = getattr(getattr(shell(), "compile", None), "format_code_name", lambda path: None)
    lines = []
    for frame, number in walk_tb(traceback):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package == "plainfit":
            break
        if package != "IPython":
            path = frame.f_code.co_filename
            place = " ".join(name_of(path) or ("File", path))
            lines.append(f"{place}, line {number}\n    {linecache.getline(path, number).strip()}")
    return lines
