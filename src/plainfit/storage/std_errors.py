"""The standard errors' section of a model file."""

from dataclasses import replace
from math import inf

from plainfit.covariance import chosen_covariance
from plainfit.covariance.cluster import Clustered
from plainfit.covariance.digits import error_digits
from plainfit.estimators.quantile import NID
from plainfit.fitting.fit import Fit
from plainfit.fitting.small_sample import SmallSample
from plainfit.fitting.standard_errors import StandardErrors
from plainfit.storage.fields import Fields, Record, matrix, number, numbers

# A version 1 file lacks the largest leverage. One less that is taken to be this.
_LEAST_ROOM = 1e-6


def upgrade_errors(file: Record) -> None:
    """Version 1 has Stata's clustered errors alone, and no estimate of their digits."""
    if (errors := file["std_errors"]) is not None:
        errors |= dict.fromkeys(("digits", "visible", "small_sample"))
        errors |= {"by_default": False, "joint_df": number(inf)}


def errors_record(errors: StandardErrors) -> Record:
    visible, small = errors.visible, errors.small_sample
    return {
        "kind": errors.kind,
        "by_default": errors.covariance == Clustered(errors.cluster or ""),
        "df": int(errors.df),
        "joint_df": number(errors.joint_df),
        "digits": number(errors.digits),
        "cluster": errors.cluster,
        "clusters": int(errors.clusters),
        "undefined": [int(column) for column in errors.undefined],
        "notes": errors.notes,
        "middle": matrix(errors.middle),
        "visible": None
        if visible is None
        else {"count": visible.shape[1], "axes": matrix(visible)},
        "small_sample": None if small is None else _small_sample_record(small),
    }


def errors_of(fields: Fields, fit: Fit) -> StandardErrors:
    width, rank = len(fit.solution.kept), fit.solution.rank
    visible = fields.optional("visible", fields.section)
    size = rank if visible is None else visible.count("count")
    small = fields.optional("small_sample", fields.section)
    kind = fields.text("kind")
    errors = StandardErrors(
        kind=fields.text("kind"),
        covariance=NID
        if kind == "nid"
        else chosen_covariance(
            "classical" if fields.flag("by_default") else kind.replace("CR", "HC"),
            fields.optional("cluster", fields.text),
        ),
        middle=fields.matrix("middle", rank, rank),
        df=fields.count("df"),
        joint_df=fields.number("joint_df"),
        clusters=fields.count("clusters"),
        undefined=fields.counts("undefined", below=width),
        notes=fields.texts("notes"),
        visible=None if visible is None else visible.matrix("axes", rank, size),
        small_sample=None if small is None else _small_sample(small, width, size),
    )
    digits = fields.optional("digits", fields.number)
    if digits is None:
        digits = inf if kind == "nid" else _version_1_digits(fit, errors)
    return replace(errors, digits=digits)


def _version_1_digits(fit: Fit, errors: StandardErrors) -> float:
    room = _LEAST_ROOM
    if errors.kind == "HC3" and (total := float(errors.middle.trace())) > 0:
        # A row of leverage h adds about the residual variance over 1 - h to the total.
        room = min(max(0.01 * fit.residual_variance / total, 1e-10), 0.01)
    return error_digits(fit, errors, 1 - room)


def _small_sample_record(small: SmallSample) -> Record:
    return {
        "middle": matrix(small.middle),
        "coefficient_df": numbers(small.coefficient_df),
        "covariance": None if small.covariance is None else matrix(small.covariance),
        "bound": matrix(small.bound),
        "trace_bound": matrix(small.trace_bound),
    }


def _small_sample(fields: Fields, width: int, size: int) -> SmallSample:
    pairs = size * (size + 1) // 2
    return SmallSample(
        middle=fields.matrix("middle", size, size),
        coefficient_df=fields.numbers("coefficient_df", width),
        covariance=fields.optional("covariance", lambda key: fields.matrix(key, pairs, pairs)),
        bound=fields.matrix("bound", size, size),
        trace_bound=fields.matrix("trace_bound", size, size),
    )
