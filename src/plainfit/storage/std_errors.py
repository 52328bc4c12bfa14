"""The standard errors' section of a model file."""

from plainfit.analysis.study import StandardErrors
from plainfit.core.solve import Solution
from plainfit.storage.fields import Fields, Record, matrix


def errors_record(errors: StandardErrors) -> Record:
    return {
        "kind": errors.kind,
        "df": int(errors.df),
        "cluster": errors.cluster,
        "clusters": int(errors.clusters),
        "undefined": [int(column) for column in errors.undefined],
        "notes": errors.notes,
        "middle": matrix(errors.middle),
    }


def errors_of(fields: Fields, solution: Solution) -> StandardErrors:
    return StandardErrors(
        kind=fields.text("kind"),
        middle=fields.matrix("middle", solution.rank, solution.rank),
        df=fields.count("df"),
        cluster=fields.optional("cluster", fields.text),
        clusters=fields.count("clusters"),
        undefined=fields.counts("undefined", below=len(solution.kept)),
        notes=fields.texts("notes"),
    )
