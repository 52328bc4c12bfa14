"""One HTML file that holds the whole fit, and needs no network."""

import base64
import hashlib
import os
from functools import cache
from importlib.resources import files

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from plainfit.files import atomic_write, check_replaceable
from plainfit.fitting.fit import Fit
from plainfit.present.escaping import lines_for_terminal
from plainfit.present.report.explorers import explorers
from plainfit.present.report.sections import sections

# How every release's report begins.
_OPENING = (
    rb'\s*<!doctype html>\s*<html lang="en">\s*<head>\s*<meta charset="utf-8">\s*'
    rb'<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
    rb"style-src 'unsafe-inline'; script-src 'sha256-"
)


def check_report_path(path: str | os.PathLike[str]) -> None:
    check_replaceable(path, "report", _OPENING)


def write_report(fit: Fit, path: str | os.PathLike[str]) -> None:
    # What will be refused is refused before any drawing.
    check_report_path(path)
    if not fit.has_profile:
        fit.scanner("report()")
    script = _packaged("stage.js") + _packaged("explorers.js")
    page = _template().render(
        **sections(fit),
        explorers=explorers(fit),
        style=Markup(_packaged("report.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    with atomic_write(path) as file:
        file.write(page.encode())


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.from_string(_packaged("report.html"))


def _printable(value: object) -> object:
    return lines_for_terminal(value) if type(value) is str else value


def _packaged(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")
