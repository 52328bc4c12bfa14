"""Columns that are not what the model takes them for: labels, and responses with placeholders."""

from dataclasses import replace

import numpy as np

from plainfit.analysis import oddities
from plainfit.analysis.checks import remedies
from plainfit.analysis.checks.finding import Advice, Finding, percent
from plainfit.analysis.diagnosis.diagnostics import Diagnostics
from plainfit.analysis.plotting.sample import SAMPLE_ROWS, plot_sample
from plainfit.analysis.study import Study
from plainfit.blocks import Block
from plainfit.core import Floats
from plainfit.design.plan import MOST_COLUMNS
from plainfit.errors import listed
from plainfit.fitting.record import Fit
from plainfit.formula import Call, Column, columns_of, spell_number


def with_labels(study: Study, finding: Finding) -> Finding:
    """Point out identifiers and codes that were given a slope."""
    plan = study.fit.design.plan
    for node in plan.variables:
        if not isinstance(node, Column) or plan.types[node.name].kind != "number":
            continue
        if not oddities.is_named_as_label(node.name):
            continue
        name, values = node.name, _present(plot_sample(study).block, node.name)
        identifier = oddities.is_identifier(name, values)
        if not (identifier or oddities.is_code(name, values)):
            continue
        kind = "an identifier" if identifier else "a code"
        words = f"{name} looks like {kind}, so a slope for it has no meaning."
        if identifier or _too_many_levels(study.fit, values):
            terms = [t for t in plan.terms.terms if any(name in columns_of(each) for each in t)]
            advice = Advice(f"Leave {name} out", "formula", remedies.dropping(plan, terms))
        else:
            formula = remedies.replacing(plan, node, Call("C", (node,)))
            advice = Advice(f"Treat {name} as a category", "formula", formula)
        # A curve in a label is no better than a line.
        others = () if name in finding.terms else finding.advice
        finding = _with(finding, words, (advice, *others))
    return finding


def with_placeholders(study: Study, sums: Diagnostics, finding: Finding) -> Finding:
    """Point out a pile of rows at one end of the response, such as sales at a price of 0."""
    plan = study.fit.design.plan
    names = columns_of(plan.terms.response)
    if len(names) != 1 or plan.types[names[0]].kind != "number":
        return finding
    # Only a response with some value in many rows is worth reading again.
    if study.fit.sums.rows > SAMPLE_ROWS and not oddities.may_have_spike(*sums.ties):
        return finding
    spike = oddities.spike(_present(plot_sample(study).block, names[0]))
    if spike is None:
        return finding
    values = listed([spell_number(value) for value in spike.values], "or")
    words = (
        f"In about {percent(spike.share)} of rows {names[0]} is {values}: placeholders, or a limit?"
    )
    where, earlier = spike.where(names[0]), plan.specification.where
    where = f"({earlier.strip()}) and {where}" if earlier else where
    advice = Advice("If they are placeholders, leave them out", "where", where)
    return _with(finding, words, (advice, *finding.advice))


def _too_many_levels(fit: Fit, values: Floats) -> bool:
    """Whether the column may have more levels than a fit can take, judged from a sample."""
    _, counts = np.unique(values, return_counts=True)
    # Chao's estimate of the levels that the sample missed.
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    unseen = once**2 / (2 * twice + 2) if len(values) < fit.sums.rows else 0
    return bool((len(counts) + unseen) * 2 + fit.design.layout.width > MOST_COLUMNS)


def _present(block: Block, name: str) -> Floats:
    values = np.asarray(block.columns[name], dtype=np.float64)
    return values[np.isfinite(values)]


def _with(finding: Finding, words: str, advice: tuple[Advice, ...]) -> Finding:
    verdict = "note" if finding.verdict == "ok" else finding.verdict
    return replace(finding, verdict=verdict, size=f"{finding.size} {words}", advice=advice)
