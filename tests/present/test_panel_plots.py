"""Plots and reports of absorbed effects, event studies and instruments."""

import datetime
import html
import re

import numpy as np
import polars as pl
import pytest
from panel_tables import FOLDER, table, with_dummies

import plainfit
from plainfit import PlainfitError
from plainfit.present.plots import KINDS

DID, DEATHS, MROZ = table("base_did"), table("Fatalities"), table("mroz")
TREAT, PERIOD = pl.col("treat"), pl.col("period")
EVENT = "y ~ i(period, treat, ref=5) | id + period"


def drawn(figure, key):
    """The points of what the key calls this."""
    (ax,) = figure.axes
    legend = ax.get_legend()
    handle = legend.legend_handles[[text.get_text() for text in legend.get_texts()].index(key)]

    def look(line):
        return line.get_marker(), line.get_linewidth(), line.get_markerfacecolor()

    return next(line for line in ax.lines if look(line) == look(handle)).get_xydata()


def caption(figure):
    return " ".join(" ".join(text.get_text() for text in figure.axes[0].texts).split())


def test_the_path_is_the_default_and_is_that_of_dummies():
    model, periods = plainfit.fit(EVENT, DID), [1, 2, 3, 4, 6, 7, 8, 9, 10]
    path = with_dummies(DID, "y", [TREAT * PERIOD.eq(p) for p in periods], "id", "period")[0]
    np.testing.assert_allclose(drawn(model.plot(), "estimate"), np.column_stack([periods, path]))
    assert drawn(model.plot(), "reference").tolist() == [[5, 0]]
    ends = drawn(model.plot("event", level=0.9), "90% interval")[:, 1].reshape(-1, 3)[:, :2]
    np.testing.assert_allclose(ends, model.coefficients(0.9).select("low", "high"))


def test_an_option_of_the_fit_plot_still_chooses_it():
    model = plainfit.fit(EVENT.replace("~", "~ x1 +"), DID)
    assert model.plot(x="x1").axes[0].get_xlabel() == "x1"


@pytest.mark.parametrize(
    ("refs", "shown"),
    [("[-1, -1000]", [-1]), ("[-1000, -1]", [-1]), ("[-1, -10, -1000]", [-10, -1])],
)
def test_a_far_reference_does_not_stretch_the_axis(refs, shown):
    figure = plainfit.fit(f"l_homicide ~ i(since, ref={refs}) | sid + year", table("castle")).plot()
    assert drawn(figure, "reference")[:, 0].tolist() == shown
    assert figure.axes[0].get_xlim()[0] > -12
    assert "-1000" in caption(figure)


def test_dates_lie_on_their_own_scale():
    data = DID.with_columns(day=pl.date(2020, PERIOD, 1))
    figure = plainfit.fit('y ~ i(day, treat, ref="2020-05-01") | id + day', data).plot()
    days = (datetime.date(2020, 5, 1) - datetime.date(1970, 1, 1)).days
    assert drawn(figure, "reference").tolist() == [[days, 0]]


def test_text_is_drawn_as_typed_and_in_order():
    data = DID.filter(PERIOD < 4).with_columns(q="$q_" + PERIOD.cast(pl.String))
    figure = plainfit.fit('y ~ i(q, treat, ref="$q_2") | id + q', data).plot()
    assert [each.get_text() for each in figure.axes[0].get_xticklabels()] == [
        "$q_1",
        "$q_2",
        "$q_3",
    ]
    assert drawn(figure, "reference").tolist() == [[1, 0]]


def test_term_chooses_among_paths():
    model = plainfit.fit(EVENT.replace("|", "+ i(period, x1, ref=5) |"), DID)
    found = drawn(model.plot("event", term="i(period):x1"), "estimate")
    assert found[0, 1] == model.coef["i(period)[1]:x1"]
    with pytest.raises(PlainfitError, match=r"'i\(period\):treat' or 'i\(period\):x1'"):
        model.plot("event", term="treat")


def test_the_fit_plot_takes_out_the_effects_and_says_so():
    figure = plainfit.fit("rate ~ beertax | state", DEATHS).plot()
    (slope,), residuals = with_dummies(DEATHS, "rate", ["beertax"], "state")
    x = DEATHS["beertax"].to_numpy()
    (dots,) = (line for line in figure.axes[0].lines if len(line.get_xdata()) == len(x))
    expected = DEATHS["rate"].mean() + slope * (x - x.mean()) + residuals
    np.testing.assert_allclose(dots.get_ydata(), expected)
    assert "the effects of state taken out" in caption(figure)


@pytest.mark.parametrize("kind", [pl.Int64, pl.Boolean])
@pytest.mark.parametrize("terms", ["treat:post", "treat*post"])
def test_no_fit_is_drawn_along_what_is_absorbed(kind, terms):
    model = plainfit.fit(f"y ~ x1 + {terms} | id + period", DID.cast({"treat": kind, "post": kind}))
    with pytest.raises(PlainfitError, match="does not say what goes with treat alone"):
        model.plot("fit", x="treat")
    x, y = drawn(model.plot("fit"), "fit").T
    np.testing.assert_allclose(np.diff(y) / np.diff(x), model.coef["x1"])


@pytest.mark.parametrize(
    ("formula", "refused"),
    [
        ("rate ~ beertax + unemp | state", set()),
        ("rate ~ unemp | beertax ~ drinkage", {"influence", "added_variable"}),
        ("rate ~ unemp | state | beertax ~ drinkage", {"influence", "added_variable"}),
    ],
)
def test_each_kind_is_drawn_or_refused(formula, refused):
    model, found = plainfit.fit(formula, DEATHS), set()
    for kind in KINDS:
        try:
            model.plot(kind)
        except PlainfitError:
            found.add(kind)
    assert found == refused | {"event", "path", "breakdown", "projection", "descent"}
    with pytest.raises(PlainfitError, match=r"steps\(\)"):
        model.steps()


def report(model, folder):
    model.report(folder / "report.html")
    return html.unescape((folder / "report.html").read_text(encoding="utf-8"))


def test_a_report_leads_with_the_path(tmp_path):
    page = report(plainfit.fit(EVENT, DID, cluster="id"), tmp_path)
    assert page.index("y by period, for treat") < page.index("Can it be trusted?")
    assert "(within R²)" in page
    assert "against zero" not in page
    assert 'id="residuals"' not in page
    assert 'id="probe"' not in page


def test_a_report_on_instruments_leads_with_their_strength(tmp_path):
    page = report(plainfit.fit("lwage ~ exper | educ ~ fatheduc", MROZ), tmp_path)
    assert "first-stage F for educ" in page
    assert "lwage by educ" in page
    assert 'id="residuals"' not in page


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": ["state", "year"]},
        {"std_errors": "HAC", "lags": 2, "time": "year", "unit": "state"},
        {"std_errors": "DK", "time": "year"},
        {"std_errors": "bootstrap", "cluster": "state"},
    ],
)
def test_the_call_reproduces_the_model(options, tmp_path, monkeypatch):
    model = plainfit.fit("rate ~ unemp | state", FOLDER / "Fatalities.csv", **options)
    call = re.search(r"made it</h2>\s*<pre>(.*?)</pre>", report(model, tmp_path), re.DOTALL)[1]
    monkeypatch.chdir(FOLDER)
    exec(call, names := {"plainfit": plainfit})
    assert str(names["model"]) == str(model)
