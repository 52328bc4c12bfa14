"""The printed summary of many groups' fits, which stays short however many there are."""

from collections.abc import Mapping
from itertools import accumulate
from math import nan
from typing import Any

import polars as pl

from plainfit import formatting
from plainfit.errors import counted, listed
from plainfit.groups.fits import GroupFits
from plainfit.groups.tables import all_notes, coefficient_table, stats_table
from plainfit.present.document import Bullets, Document, Element, Heading, Paragraph, Tabular
from plainfit.present.text.summary import where_and_weights

_MOST_GROUPS, _GROUPS_SHOWN = 30, 10
_MOST_TERMS = 20
# Characters for the terms, on a line that has the keys too.
_ROOM = 68
_QUANTILES = {"least": 0.0, "25%": 0.25, "median": 0.5, "75%": 0.75, "greatest": 1.0}


def groups_summary(fits: GroupFits) -> Document:
    # Under fixed names, whatever the keys are called.
    keys = [f"key {at}" for at in range(fits.shown.width)]
    coefficients, stats = (
        table.rename(dict(zip(table.columns, keys, strict=False)))
        for table in (coefficient_table(fits, 0.95), stats_table(fits))
    )
    title = f"{formatting.one_line(fits.plan.spec.formula)}, by {listed(list(fits.by.types))}"
    parts: list[Element] = [Heading(title), Paragraph(_setting(fits, int(stats["n"].sum())))]
    parts.append(_each_group(fits, coefficients, stats, keys))
    if len(stats) >= len(_QUANTILES) and len(coefficients):
        parts += [Heading("Estimates across the groups", level=2), _spread(coefficients)]
    if notes := all_notes(fits):
        parts += [Heading("Notes", level=2), Bullets(notes)]
    return Document(*parts)


def _setting(fits: GroupFits, rows: int) -> str:
    spec, groups = fits.plan.spec, counted(len(fits.keys), "group")
    if fits.refused:
        groups = f"{len(fits.keys) - len(fits.refused):,} of {groups}"
    sentence = f"{fits.estimator.fitted} to {groups}, with {counted(rows, 'row')} of "
    sentence += fits.data.source.name + where_and_weights(spec)
    labels = dict.fromkeys(fit.errors.label for fit in fits.alone.values())
    errors = next(iter(labels), "classical")
    if len(labels) > 1:  # they count each group's clusters, or its lags
        errors = listed(sorted({fit.errors.kind for fit in fits.alone.values()}), "or")
        errors += f", clustered by {listed(spec.clusters)}" if spec.clusters else ""
    return f"{sentence}. Standard errors, in brackets: {errors}."


def _each_group(
    fits: GroupFits, coefficients: pl.DataFrame, stats: pl.DataFrame, keys: list[str]
) -> Tabular:
    shown = stats if len(stats) <= _MOST_GROUPS else stats.head(_GROUPS_SHOWN)
    every = coefficients["term"].unique(maintain_order=True).to_list()
    own = coefficients.join(shown.select(keys), on=keys, how="semi")
    cells = {
        (*key, term): _cell(estimate, error)
        for *key, term, estimate, error in own.select(*keys, "term", "estimate", "std_error").rows()
    }
    terms = _beside(every, cells)
    has_r2 = stats["r2"].count() > 0
    rows = []
    for *key, n, r2 in shown.select(*keys, "n", "r2").rows():
        figures = [cells.get((*key, term), formatting.ABSENT) for term in terms]
        figures += [formatting.share(r2, 2)] * has_r2
        rows.append([*map(str, key), *(["no model"] if n is None else [f"{n:,}", *figures])])
    hidden = {"more group": len(stats) - len(shown), "other term": len(every) - len(terms)}
    if more := [counted(count, noun) for noun, count in hidden.items() if count]:
        rows.append([f"… and {listed(more)}: coefficients() or --json lists all"])
    header = [*fits.by.types, "rows", *terms, *["R²"] * has_r2]
    return Tabular(header, rows, "l" * len(keys) + "r" * (len(header) - len(keys)))


def _beside(terms: list[str], cells: Mapping[tuple[Any, ...], str]) -> list[str]:
    """As many as fit on a line. The intercept is the first to go."""
    widths = {term: len(term) for term in terms}
    for (*_, term), cell in cells.items():
        widths[term] = max(widths[term], len(cell))
    if len(terms) > 1 and sum(widths.values()) + 2 * len(terms) > _ROOM:
        widths.pop("Intercept", None)
    ends = accumulate(width + 2 for width in widths.values())
    return list(widths)[: max(1, sum(end <= _ROOM for end in ends))]


def _cell(estimate: float | None, std_error: float | None) -> str:
    if estimate is None:
        return formatting.ABSENT
    value, error = formatting.with_error(estimate, nan if std_error is None else std_error)
    return f"{value} ({error})" if std_error else value


def _spread(coefficients: pl.DataFrame) -> Tabular:
    estimate = pl.col("estimate")
    quantiles = {name: estimate.quantile(share, "linear") for name, share in _QUANTILES.items()}
    table = coefficients.group_by("term", maintain_order=True).agg(estimate.count(), **quantiles)
    rows = [
        [term, f"{count:,}", *map(formatting.number, values)]
        for term, count, *values in table.head(_MOST_TERMS).rows()
    ]
    if len(table) > _MOST_TERMS:
        rows.append([f"… and {counted(len(table) - _MOST_TERMS, 'more term')}"])
    return Tabular(["term", "groups", *_QUANTILES], rows)
