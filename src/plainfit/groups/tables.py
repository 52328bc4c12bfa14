"""The groups' results as tables that start with their keys."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from plainfit.errors import counted, listed
from plainfit.groups.fits import GroupFits
from plainfit.groups.keys import key_text
from plainfit.inference.coefficients import coefficient_columns, statistics
from plainfit.linalg import Indices
from plainfit.tables import beside, frame

_MOST_NOTES, _MOST_NAMED = 8, 3


def coefficient_table(fits: GroupFits, level: float) -> pl.DataFrame:
    """A group with no model has nulls, for the terms that all the others have."""
    parts: list[tuple[Any, Sequence[str], Mapping[str, Any]]] = [
        (batch.groups, batch.design.layout.names, batch.coefficients(level))
        for batch in fits.batches
    ]
    for group, fit in fits.alone.items():
        own = coefficient_columns(fit, level)
        parts.append(([group], own.pop("term"), own))
    if fits.refused:
        shared = set.intersection(*(set(terms) for _, terms, _ in parts))
        terms = [term for term in parts[0][1] if term in shared] or parts[0][1]
        nulls = np.full(len(fits.refused) * len(terms), np.nan)
        parts.append((list(fits.refused), terms, dict.fromkeys(parts[0][2], nulls)))
    names: dict[str, int] = {}
    groups, codes = [], []
    for own_groups, own_terms, _ in parts:
        groups.append(np.repeat(own_groups, len(own_terms)))
        places = np.array([names.setdefault(term, len(names)) for term in own_terms], np.intp)
        codes.append(np.tile(places, len(own_groups)))
    columns = {"term": pl.Series(list(names), dtype=pl.String).gather(np.concatenate(codes))}
    columns |= _concatenated([figures for *_, figures in parts])
    return _after_keys(fits, np.concatenate(groups), frame(columns))


def stats_table(fits: GroupFits) -> pl.DataFrame:
    parts = [batch.stats() for batch in fits.batches]
    parts += [asdict(statistics(fit)) for fit in fits.alone.values()]
    figures = frame(_concatenated(parts))
    figures = pl.concat([figures, figures.clear(len(fits.refused))])
    others = np.array([*fits.alone, *fits.refused], np.intp)
    groups = np.concatenate([*(batch.groups for batch in fits.batches), others])
    notes = [" ".join(fits.own_notes.get(group, ())) or None for group in groups.tolist()]
    return _after_keys(fits, groups, figures.with_columns(pl.Series("note", notes, pl.String)))


def all_notes(fits: GroupFits) -> tuple[str, ...]:
    """Those on the whole table, and then the groups' own: refusals first, then the commonest."""
    holders = defaultdict(list)
    for group in sorted(fits.own_notes):
        for note in fits.own_notes[group]:
            holders[note].append(group)
    refusals = set(fits.refused.values())
    ranked = sorted(holders, key=lambda note: (note not in refusals, -len(holders[note])))
    notes = [f"{_among(fits, holders[note])}: {note}" for note in ranked[:_MOST_NOTES]]
    if rest := {group for note in ranked[_MOST_NOTES:] for group in holders[note]}:
        notes.append(f"{_among(fits, sorted(rest))}: other notes, which stats() or --json gives.")
    return (*fits.notes, *notes)


def _among(fits: GroupFits, groups: list[int]) -> str:
    if len(groups) == 1:
        return fits.name_of(groups[0])
    if len(groups) == len(fits.keys):
        return "Every group"
    keys = [key_text(key) for key in fits.shown[groups[:_MOST_NAMED]].rows()]
    named = listed(keys + [""] * (len(groups) - len(keys)), most=_MOST_NAMED)
    return f"{counted(len(groups), 'group')}, {named}"


def _concatenated(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {name: np.hstack([part[name] for part in parts]) for name in parts[0]}


def _after_keys(fits: GroupFits, groups: Indices, figures: pl.DataFrame) -> pl.DataFrame:
    order = groups.argsort(kind="stable")
    return beside(fits.shown[groups[order]], figures[order])
