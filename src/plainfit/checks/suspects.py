"""Columns that are not what the model takes them for: labels, and numbers with placeholders."""

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from plainfit.checks import remedies
from plainfit.checks.finding import Advice, Finding, percent
from plainfit.checks.proposals import Need, Proposal
from plainfit.checks.sums.diagnostics import Diagnostics
from plainfit.checks.sums.influence import RawColumns
from plainfit.description import oddities
from plainfit.design.plan import MOST_COLUMNS
from plainfit.errors import counted, listed
from plainfit.fitting.fit import Fit
from plainfit.fitting.rows import FittedRows
from plainfit.formula import Call, Column, columns_of
from plainfit.formula.nodes import unimputed
from plainfit.linalg import Floats, Indices

_MOST_NAMED = 4


def with_labels(fit: Fit, sums: Diagnostics, finding: Finding) -> Finding:
    """Point out identifiers and codes that were given a slope."""
    plan = fit.design.plan
    for at, name in enumerate(RawColumns.of_fit(fit).names):
        node = Column(name)
        if not (oddities.is_named_as_label(name) and node in map(unimputed, plan.variables)):
            continue
        values = np.concatenate([sample[:, at] for sample in sums.sample])
        identifier = oddities.is_identifier(name, values)
        if not (identifier or oddities.is_code(name, values)):
            continue
        kind = "an identifier" if identifier else "a code"
        words = f"{name} looks like {kind}, so a slope for it has no meaning."
        formula = remedies.dropping(plan, [t for t in plan.terms.terms if name in columns_of(*t)])
        subject = f"Leaving {name} out"
        advice = Proposal(
            f"Leave {name} out", "formula", formula, need=Need.NO_COST, subject=subject
        )
        if not (identifier or _too_many_levels(fit, values)):
            advice = Proposal(
                f"Treat {name} as a category",
                "formula",
                remedies.replacing(plan, node, Call("C", (node,))),
                need=Need.NO_COST,
                subject=f"Treating {name} as a category",
                otherwise=(advice,),
            )
        finding = _with(finding, words, advice, [name])
    return finding


def with_placeholders(
    fit: Fit, sums: Diagnostics, linearity: Finding, normality: Finding
) -> tuple[Finding, Finding]:
    """Point out numbers such as -999: under linearity, or under normality for the response."""
    raw, plan = RawColumns.of_fit(fit), fit.design.plan
    # Placeholders too rare for the sample are among the rows that stand out.
    far = sums.extremes.rows["values"][~sums.extremes.rows["in_sample"]]
    columns = np.concatenate([part.T for part in (*sums.sample, far)], axis=1)
    samples = dict(zip(raw.names, columns, strict=True))
    found = oddities.placeholders_in(samples)
    if not found:
        return linearity, normality
    if raw.sampler.is_whole:
        counts = oddities.row_counts(found, samples)
    else:
        counts = fit.scanner("check()").run(partial(_counts, found), add)
    codes = oddities.missing_codes(found, samples, fit.scanner("check()").data.source, found)
    advice = Advice("If they are placeholders, read them as missing", "missing", codes or ())
    if codes is None:
        where = " and ".join(each.where(name) for name, each in found.items())
        words = "If they are placeholders, leave them out"
        advice = Advice(words, "where", remedies.narrowed(plan, where))
    said = {
        name: f"{name} is {each.spelled} in {counted(count, 'row')} "
        f"({percent(count / fit.sums.rows)})"
        for (name, each), count in zip(found.items(), counts.tolist(), strict=True)
    }

    def pointed_out(finding: Finding, of_response: bool) -> Finding:
        names = [n for n in found if (n in columns_of(plan.terms.response)) == of_response]
        phrases = listed([said[name] for name in names], most=_MOST_NAMED)
        words = f"{phrases}: placeholders for a missing value?"
        return _with(finding, words, advice, names) if names else finding

    return pointed_out(linearity, False), pointed_out(normality, True)


def _counts(found: dict[str, oddities.Placeholders], rows: FittedRows) -> Indices:
    used = {name: rows.column(name) for name in found}
    return oddities.row_counts(found, used)


def _too_many_levels(fit: Fit, values: Floats) -> bool:
    """Whether the column may have more levels than a fit can take, judged from a sample."""
    _, counts = np.unique(values, return_counts=True)
    # Chao's estimate of the levels that the sample missed.
    once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
    unseen = once**2 / (2 * twice + 2) if len(values) < fit.sums.rows else 0
    return bool((len(counts) + unseen) * 2 + fit.design.layout.width > MOST_COLUMNS)


def _with(finding: Finding, words: str, advice: Advice, names: list[str]) -> Finding:
    verdict = "note" if finding.verdict == "ok" else finding.verdict
    # A curve through labels or placeholders is no better than a line.
    others = () if set(names) & set(finding.terms) else finding.advice
    size = f"{finding.size} {words}"
    return replace(finding, verdict=verdict, size=size, advice=(advice, *others))
