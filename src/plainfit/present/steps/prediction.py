"""One new case, put through the fitted equation."""

from math import isnan
from typing import Any

import numpy as np

from plainfit.errors import PlainfitError
from plainfit.formatting import number
from plainfit.formula import label
from plainfit.predict.cases import only_row
from plainfit.predict.prediction import PredictOptions, predictor
from plainfit.present.document import Element, Paragraph, Tabular
from plainfit.present.equation import factor, worked
from plainfit.present.steps.workings import Step, Workings, multiply_out

# More terms than this are added up in the table alone.
_MOST_IN_A_LINE = 3


def prediction(found: Workings, new: Any) -> Step:
    fit, design = found.fit, found.fit.design
    model = predictor(fit)
    case = model.open(new).with_restarts(only_row)
    predicted = model.predicted(PredictOptions(None), case)
    fitted, note = float(predicted.fitted[0]), predicted.notes.series().item()
    if isnan(fitted):
        raise PlainfitError(f"There is no prediction to work out for this case.\n{note}")

    row, cells, pieces = design.new_rows(case), [], []
    for at in np.flatnonzero(fit.solution.kept).tolist():
        column, estimate = design.layout.columns[at], float(fit.solution.estimates[at])
        value = float(multiply_out(np.ones(1), column, row.atoms, row.levels)[0])
        if value or not column.cell:
            b, x = found.precisely(estimate), found.precisely(value)
            cells.append([design.layout.names[at], b, x, found.precisely(estimate * value)])
            pieces.append(f"{b} × {factor(x)}" if column.monomial or column.cell else b)
    if row.offset is not None:
        pieces.append(found.precisely(float(row.offset[0])))
        cells.append(["the offset", "", "", pieces[-1]])

    words = "For the new case, multiply each column's value by its coefficient, and add them up."
    if design.plan.factors:
        words += " The columns of levels that it does not have are 0, and are left out."
    total = found.y(fitted)
    table = Tabular(["term", "coefficient", "value", "product"], [*cells, ["sum", "", "", total]])
    sum_ = " + ".join(pieces).replace("+ -", "- ")
    line = f"ŷ = {sum_} = {total}" if 1 < len(pieces) <= _MOST_IN_A_LINE else f"ŷ = {total}"
    parts: list[Element] = [Paragraph(words), table, worked(line)]
    if design.response.curve is not None:
        own = number(float(predicted.prediction[0]), 6)
        words = f"That is {label(design.plan.terms.response)}, so the predicted "
        parts.append(Paragraph(f"{words}median of {design.response.name} is {own}."))
    return "A prediction", parts + [Paragraph(note)] * bool(note)
