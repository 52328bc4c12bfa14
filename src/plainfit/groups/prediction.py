"""Predict each new row by the model of its group."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from plainfit.blocks import Block
from plainfit.data.passes.loop import rows_of
from plainfit.errors import listed
from plainfit.groups.fits import GroupFits
from plainfit.groups.keys import By
from plainfit.groups.rows import by_group, stacked
from plainfit.linalg import Indices
from plainfit.predict.new_rows import named_source, open_new
from plainfit.predict.prediction import PredictOptions, predictor

_KEYLESS, _UNSEEN = -2, -1
_SCHEMA = dict.fromkeys(["prediction", "low", "high"], pl.Float64) | {"note": pl.String}


def predict_groups(fits: GroupFits, new: Any, options: PredictOptions) -> pl.DataFrame:
    source, names = named_source(new, fits.plan.types), list(fits.by.types)
    of_block = partial(_groups_of, fits.by, fits.keys)
    found = open_new(fits.plan, source, names).with_restarts(lambda d: list(d.stream(of_block)))
    groups, codes = np.unique(np.concatenate(found), return_inverse=True)
    order, edges = by_group(codes, len(groups))
    reasons = {
        _KEYLESS: f"{listed(names, 'or')} is missing, so the row is in no group.",
        _UNSEEN: f"The data had no group with this {listed(names)}, so there is no model for it.",
        **{group: f"This group has no model. {why}" for group, why in fits.refused.items()},
    }
    fits.hold([group for group in groups.tolist() if group not in reasons])
    rows, frames = None, [pl.DataFrame(schema=_SCHEMA)]
    for group, start, stop in zip(
        groups.tolist(), edges.tolist(), edges[1:].tolist(), strict=False
    ):
        if group in reasons:
            nulls = frames[0].clear(stop - start)
            frames.append(nulls.with_columns(note=pl.lit(reasons[group])))
            continue
        options.check(fit := fits.fit_of(group))
        model = predictor(fit)
        if rows is None:  # every group reads the same columns in the same way
            blocks = model.open(source).with_restarts(lambda data: list(data.stream(_itself)))
            rows = stacked(blocks, order)
        frames.append(model.frame(options, rows_of(rows, start, stop)))
    return pl.concat(frames, rechunk=True)[order.argsort()]


def _groups_of(by: By, keys: pl.DataFrame, block: Block) -> Indices:
    keyed = by.of_block(block)
    return np.append(by.places(keyed.keys, keys), _KEYLESS)[keyed.codes]


def _itself(block: Block) -> Block:
    return block
