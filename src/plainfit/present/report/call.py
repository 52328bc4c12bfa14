"""The line of Python that makes a model again. It names a file, but never its folder."""

import json
import re
from pathlib import PurePath

from plainfit.data.source import DEFAULTS, FileSource
from plainfit.fitting.fit import Fit

_SHORT = 60


def call(fit: Fit) -> str:
    spec = fit.design.plan.spec
    options = {
        "where": spec.where,
        "weights": spec.weights,
        **fit.errors.covariance.arguments,
        **fit.estimator.arguments,
    }
    data, lines = _data(fit)
    lines.append(_assigned("model", "fit", [_literal(spec.formula), data], options))
    return "\n".join(lines)


def _data(fit: Fit) -> tuple[str, list[str]]:
    """What to pass as the data, and the lines that come before."""
    file, lines = PurePath(re.sub(r"^sheet (['\"]).*?\1 of ", "", fit.source_name)), []
    source = None if fit.data is None else fit.data.source
    if file.suffix[1:].isalnum():
        data = _literal(file.name)
    elif file.suffix or isinstance(source, FileSource):
        data, lines = "path", [f"# path: {_literal(file.name)[1:-1]}"]
    else:
        data = "data"
    given = {
        name: sorted(value) if isinstance(value, frozenset) else value
        for name, value in vars(getattr(source, "options", DEFAULTS)).items()
        if value != getattr(DEFAULTS, name)
    }
    return ("data", [*lines, _assigned("data", "read", [data], given)]) if given else (data, lines)


def _assigned(name: str, function: str, first: list[str], options: dict[str, object]) -> str:
    named = (f"{key}={_literal(value)}" for key, value in options.items() if value is not None)
    arguments = [*first, *named]
    if len(line := ", ".join(arguments)) > _SHORT:
        line = "".join(f"\n    {argument}," for argument in arguments) + "\n"
    return f"{name} = plainfit.{function}({line})"


def _literal(value: object) -> str:
    return repr(value) if isinstance(value, bool) else json.dumps(value, ensure_ascii=False)
