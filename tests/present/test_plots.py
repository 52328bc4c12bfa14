"""What the figures draw, read back from their artists and compared with plain NumPy."""

import datetime
import io
import pickle

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.present import plots
from plainfit.present.plots.diagnostics import smoothed
from plainfit.present.plots.losses import distribution
from plainfit.present.plots.sample import plot_sample
from plainfit.present.plots.ticks import tick_labels, tick_places
from plainfit.present.report.centering import centrable, intercepts

# These need an i() term, a search and a case. Each is tested with those.
KINDS = [kind for kind in plots.KINDS if kind not in ("event", "path", "breakdown")]

THREE = {"x": [1, 2, 3], "y": [2, 4, 5]}
ROWS = 30_000


@pytest.fixture(scope="module")
def many():
    draws = np.random.default_rng(6)
    x, g = draws.normal(50, 10, ROWS), draws.integers(0, 3, ROWS)
    z = x / 2 + draws.normal(0, 5, ROWS)
    y = 2 * x - z + 10 * g + draws.exponential(20, ROWS)
    x[12_345], y[12_345] = 120, -900
    weights = draws.integers(1, 4, ROWS)
    return pl.DataFrame({"x": x, "z": z, "g": np.array(list("abc"))[g], "y": y, "w": weights})


@pytest.fixture(scope="module")
def model(many):
    return plainfit.fit("y ~ x + z + g", many)


def words(figure):
    texts = (text.get_text() for text in figure.findobj(Text))
    return " ".join(" ".join(texts).split())


def keyed(figure, start):
    """The points of the line whose key begins with `start`, and the key."""
    ax = figure.axes[0]
    pairs = zip(ax.get_legend().legend_handles, ax.get_legend().get_texts(), strict=True)
    handle, key = next((h, t.get_text()) for h, t in pairs if t.get_text().startswith(start))
    looks = ("color", "linewidth", "marker")
    same = (line for line in ax.lines if all(same_look(line, handle, look) for look in looks))
    return next(same).get_xydata(), key


def same_look(a, b, look):
    return getattr(a, f"get_{look}")() == getattr(b, f"get_{look}")()


def dots(figure):
    return max(
        (line.get_xydata() for line in figure.axes[0].lines if line.get_zorder() == 2), key=len
    )


def matrix(frame):
    return np.column_stack(
        [np.ones(len(frame)), *frame["x", "z"], frame["g"] == "b", frame["g"] == "c"]
    )


def residuals_on(columns, values):
    return values - columns @ np.linalg.lstsq(columns, values)[0]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_draws_on_a_given_axes_and_changes_no_setting(model, kind):
    before, figure = dict(dict.items(matplotlib.rcParams)), Figure()
    ax, other = figure.subplots(1, 2)
    assert model.plot(kind, ax=ax) is figure
    figure.draw_without_rendering()
    assert ax.has_data() and not other.has_data() and ax.get_title("left")
    assert dict(dict.items(matplotlib.rcParams)) == before
    diagnostic = {"residuals", "qq", "distribution", "scale", "influence", "order"}
    assert ("Look for" in words(figure)) == (kind in diagnostic)
    assert "Healthy" not in words(figure)


def test_the_fit_of_three_points():
    figure = plainfit.fit("y ~ x", THREE).plot(bands=True)
    line, _ = keyed(figure, "fit")
    assert line[:, 1] == pytest.approx(2 / 3 + 1.5 * line[:, 0])
    assert keyed(figure, "mean only")[0][:, 1] == pytest.approx([11 / 3] * 2)
    bars = keyed(figure, "residuals")[0].reshape(3, 3, 2)
    assert bars[:, 0, 1] - bars[:, 1, 1] == pytest.approx([-1 / 6, 1 / 3, -1 / 6])
    # At x = 1 the line's variance is (1/6) * (1/3 + 1/2), and t on 1 degree is 12.7062.
    corners = figure.axes[0].collections[0].get_paths()[0].vertices
    ends = corners[corners[:, 0] == 1, 1]
    assert np.ptp(ends) == pytest.approx(2 * 12.7062047 * (5 / 36) ** 0.5)


def test_candidate_lines_have_the_weighted_sse_of_all_rows(many):
    figure = plainfit.fit("y ~ x", many, weights="w").plot("fit", lines=[(10, 2), (150, -1)])
    x, y, w = (many[name].to_numpy() for name in "xyw")
    best = np.polyval(np.polyfit(x, y, 1, w=w**0.5), x)
    expected = {"10 + 2 x": 10 + 2 * x, "150 − 1 x": 150 - x, "least": best}
    for start, fitted in (expected | {"mean": np.average(y, weights=w)}).items():
        assert keyed(figure, start)[1].endswith(f"SSE {w @ (y - fitted) ** 2 / 1e6:.4g} million")
    assert "simple fit" not in words(figure)


def test_candidate_lines_on_a_wider_model_are_labelled_as_the_simple_fit(model):
    assert "the simple fit on z alone" in words(model.plot("fit", x="z", lines=[(0, 1)]))


def test_by_draws_each_levels_own_line(many):
    figure = plainfit.fit("y ~ x * g", many).plot("fit", by="g")
    for level in "abc":
        own, (line, _) = many.filter(pl.col("g") == level), keyed(figure, level)
        assert line[:, 1] == pytest.approx(
            np.polyval(np.polyfit(own["x"], own["y"], 1), line[:, 0])
        )


def test_adjusted_points_keep_their_residuals(many):
    few = many[:200]
    figure = plainfit.fit("y ~ x + z + g", few).plot("fit", x="x")
    points, (line, _) = dots(figure), keyed(figure, "fit")
    gaps = points[:, 1] - np.interp(points[:, 0], *line.T)
    assert gaps == pytest.approx(residuals_on(matrix(few), few["y"].to_numpy()))


def test_the_mean_line_moves_with_adjusted_points(many):
    figure = plainfit.fit("y ~ x + g", many[:200]).plot("fit")
    assert keyed(figure, "mean of")[0][:, 1] == pytest.approx([dots(figure)[:, 1].mean()] * 2)


def test_a_redundant_column_follows_the_others(many):
    few = many[:200].with_columns(twice=2 * pl.col("x"))
    model = plainfit.fit("y ~ x + twice", few)
    for each in (model, pickle.loads(pickle.dumps(model))):
        figure = each.plot("fit")
        line, _ = keyed(figure, "fit")
        expected = np.polyval(np.polyfit(few["x"], few["y"], 1), line[:, 0])
        assert line[:, 1] == pytest.approx(expected)
        assert "Left out, as redundant: twice." in words(figure)
    with pytest.raises(PlainfitError, match="cannot tell how the fit changes with twice"):
        model.plot("fit", x="twice")


@pytest.mark.parametrize("terms", ["region + town", "town + region"])
def test_nested_categories_are_held_at_levels_that_go_together(many, terms):
    # The commonest town is in the smaller region.
    town = np.array(list("aaaabbbccc") * 6)
    few = many[:60].with_columns(town=town, region=np.where(town == "a", "north", "south"))
    figure = plainfit.fit(f"y ~ x + {terms}", few).plot("fit")
    columns = np.column_stack([few["x"], *(town == each for each in "abc")])
    slope, *heights = np.linalg.lstsq(columns, few["y"].to_numpy())[0]
    held = next(at for at, each in enumerate("abc") if f"town = {each}" in words(figure))
    line, _ = keyed(figure, "fit")
    assert line[:, 1] == pytest.approx(heights[held] + slope * line[:, 0])


def test_rows_that_would_share_one_stripe_are_drawn_in_order():
    model = plainfit.fit("y ~ 1", {"y": [1, 2, 3, 4, 10]})
    for kind in ("residuals", "scale", "influence"):
        assert dots(model.plot(kind))[:, 0].tolist() == [1, 2, 3, 4, 5]


def test_three_points_show_their_leverage():
    points = dots(plainfit.fit("y ~ x", THREE).plot("influence"))
    assert 6 * points == pytest.approx(np.array([[5, -1], [2, 2], [5, -1]]))


def test_many_rows_are_sampled_with_the_influential_ones_and_say_so(model):
    figure = model.plot("influence")
    assert 2_000 < len(dots(figure)) < 2_200
    assert "2,000 random rows of 30,000, and" in words(figure)
    assert "row 12346" in words(figure)
    assert len(dots(model.plot("qq"))) == 2_002


def test_added_variable_shows_both_residuals_on_the_other_terms(many):
    few = many[:200]
    points = dots(plainfit.fit("y ~ x + z + g", few).plot("added_variable", term="z"))
    others = np.delete(matrix(few), 2, axis=1)
    for drawn, name in zip(points.T, "zy", strict=True):
        assert drawn == pytest.approx(residuals_on(others, few[name].to_numpy()))


@pytest.mark.parametrize("rows", [1, 2, 5, 101, ROWS])
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("tied", [False, True])
def test_mean_median_and_losses_are_those_of_all_rows(many, rows, weights, tied):
    frame = many[:rows].with_columns((pl.col("y") / 40).round() if tied else pl.col("y") + 1e9)
    y = frame["y"].to_numpy().repeat(frame["w"] if weights else 1)
    found = distribution(plainfit.fit("y ~ 1", frame, weights=weights)._fit, False)
    assert found.median == np.median(y)
    assert (found.mean, found.squares) == pytest.approx((y.mean(), y.var() * len(y)), rel=1e-9)
    assert found.bars.tolist() == np.histogram(y, found.bar_edges)[0].tolist()
    at = [*range(0, len(found.constants), 37), found.absolute_loss.argmin()]
    expected = [np.abs(y - c).sum() for c in found.constants[at]]
    assert found.absolute_loss[at] == pytest.approx(expected, rel=1e-9, abs=1e-6)


def test_loss_and_distribution_name_the_mean_and_the_median():
    model = plainfit.fit("y ~ 1", {"y": [1, 2, 3, 4, 10]})
    text = words(model.plot("loss"))
    assert "50 at the mean, 4 " in text and "11 at the median, 3" in text
    assert "mean 4 median 3" in words(model.plot("distribution", of="response"))
    assert "mean 0 median −1" in words(model.plot("distribution"))


def test_the_triangle_and_r_are_those_of_all_rows(model, many):
    y = many["y"].to_numpy()
    errors = residuals_on(matrix(many), y)
    text = words(model.plot("projection"))
    for side in (y - y.mean(), errors, y - errors - y.mean()):
        assert f"length {np.linalg.norm(side):,.0f}" in text
    r = np.corrcoef(many["z"], y)[0, 1]
    line, _ = keyed(model.plot("standardized", x="z"), "fit")
    assert line[:, 1] == pytest.approx(r * line[:, 0])
    assert f"{np.degrees(np.arccos(r)):.0f}° apart" in words(model.plot("index", x="z"))


def test_z_scores_use_the_sample_standard_deviation():
    points = dots(plainfit.fit("y ~ x", THREE).plot("standardized"))
    assert points[:, 0] == pytest.approx([-1, 0, 1])


def test_the_nearest_rows_are_found_among_all_rows(model, many):
    figure = model.plot("rows", new={"x": 60, "z": 20}, k=3)
    columns = many["x", "z"].to_numpy()
    distances = np.linalg.norm((columns - [60, 20]) / columns.std(axis=0), axis=1)
    assert keyed(figure, "the 3 nearest")[0] == pytest.approx(columns[distances.argsort()[:3]])


def test_descent_falls_from_the_variance_to_the_mse():
    line, _ = keyed(plainfit.fit("y ~ x", THREE).plot("descent"), "descent")
    assert (np.diff(line[:, 1]) < 0).all()
    assert line[[0, -1], 1] == pytest.approx([14 / 9, 1 / 18], rel=1e-4)


def test_the_smoother_follows_a_line_a_curve_and_a_quantile():
    x = np.linspace(-1, 1, 2_000)
    places, trend = smoothed(x, 3 * x + 1, None, 0.5)
    assert trend == pytest.approx(3 * places + 1)
    places, trend = smoothed(x, x**2, None, 0.1)
    assert trend == pytest.approx(places**2, abs=0.005)
    assert smoothed(x, np.arange(2_000) % 100.0, 0.9, 0.5)[1] == pytest.approx(89.5, abs=4)


@pytest.mark.parametrize(
    ("low", "high", "is_date", "expected"),
    [
        (0, 400_000, False, ["0", "100k", "200k", "300k", "400k"]),
        (0, 1_300_000, False, ["0", "250k", "500k", "750k", "1M", "1.25M"]),
        (1900, 2010, False, ["1900", "1920", "1940", "1960", "1980", "2000"]),
        (-0.25, 0.25, False, ["−0.2", "−0.1", "0", "0.1", "0.2"]),
        (1.7e9, 1.7e9 + 8, False, ["1,700,000,000", "1,700,000,005"]),
        (0, 4e-9, False, ["0", "1e-09", "2e-09", "3e-09", "4e-09"]),
        (18_200, 19_400, True, ["2020", "2021", "2022", "2023"]),
    ],
)
def test_ticks_are_short_and_distinct(low, high, is_date, expected):
    assert tick_labels(tick_places(low, high, is_date=is_date), is_date=is_date) == expected


@pytest.mark.parametrize("name", ["$a_b$", "_x", r"$\nosuch$", "</script><b>"])
def test_names_and_levels_show_as_typed(name):
    frame = {name: [1, 2, 4, 3, 6, 5], "g": [name, "b"] * 3, "y": [1, 3, 4, 4, 7, 9]}
    model = plainfit.fit(f"y ~ `{name}` + g", frame)
    for options, count in (({"by": "g"}, 2), ({"x": "g"}, 1)):
        figure, image = model.plot("fit", **options), io.StringIO()
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            figure.savefig(image, format="svg")
        escaped = name.replace("<", "&lt;").replace(">", "&gt;")
        assert image.getvalue().count(f">{escaped}</text>") == count


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("residual", {}, "Did you mean 'residuals'"),
        (3, {}, "kind is 3"),
        ("fit", {"line": []}, "no option 'line'(.|\n)*Did you mean 'lines'"),
        ("qq", {"fit": 1}, "no option 'fit'"),
        ("fit", {"ax": [1]}, "must be one Matplotlib Axes"),
        ("fit", {"x": "w"}, "'x', 'z' or 'g'"),
        ("fit", {"by": "z"}, r"write C\(z\)"),
        ("fit", {"x": "g", "lines": [(1, 2)]}, "needs a numeric predictor"),
        ("fit", {"by": "g", "lines": [(1, 2)]}, "cannot be drawn together"),
        ("fit", {"lines": [(1, 2), (3,)]}, r"\(intercept, slope\)"),
        ("fit", {"lines": [(1, np.nan)]}, "finite"),
        ("fit", {"bands": "no"}, "True or False"),
        ("distribution", {"of": "x"}, "'residuals' or 'response'"),
        ("coefficients", {"terms": ["xx"]}, "an estimated term"),
        ("coefficients", {"level": 95}, "between 0 and 1"),
        ("added_variable", {"term": "g"}, r"g\[b\]"),
        ("standardized", {"x": "g"}, "a numeric variable"),
        ("rows", {"new": {"x": [1, 2], "z": [1, 2]}}, "Give one to draw"),
        ("rows", {"k": 0}, "whole number"),
    ],
)
def test_bad_options_are_refused(model, kind, options, message):
    with pytest.raises(PlainfitError, match=message):
        model.plot(kind, **options)


def refusals(model):
    found = {}
    for kind in KINDS:
        try:
            model.plot(kind)
        except PlainfitError as refusal:
            found[kind] = str(refusal)
    return found


def test_a_quantile_fit_draws_all_that_does_not_rest_on_squared_error(many):
    found = refusals(plainfit.fit("y ~ x", many[:200], quantile=0.5))
    assert set(found) == {"influence", "added_variable", "projection", "descent"}
    assert all("rests on squared error" in message for message in found.values())


def test_a_saved_model_draws_all_that_needs_no_rows(model):
    found = refusals(pickle.loads(pickle.dumps(model)))
    assert set(KINDS) - set(found) == {"fit", "effect", "coefficients", "projection", "descent"}
    assert all("plainfit.load(path, data)" in message for message in found.values())


@pytest.mark.parametrize(
    ("formula", "refused"),
    [
        ("y ~ 1", {"effect", "added_variable", "rows", "index", "standardized", "descent"}),
        ("I(2 * x + k) ~ x + k + day", set()),
        ("log(y) ~ 0 + C(k) + poly(x, 2)", set()),
    ],
)
def test_awkward_models_are_drawn_or_refused(formula, refused):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(7 * i * i) for i in range(8)]
    frame = {"x": range(8), "y": [3, 5, 4, 8, 9, 12, 11, 15], "k": [1, 5] * 4, "day": days}
    assert set(refusals(plainfit.fit(formula, pl.DataFrame(frame)))) == refused


def test_a_figure_displays_in_a_notebook_and_joins_pyplot_only_when_shown(monkeypatch):
    shown, before = [], pyplot.get_fignums()
    monkeypatch.setattr(pyplot, "show", lambda: shown.append(pyplot.gcf()))
    pyplot.switch_backend("agg")
    figure = plainfit.fit("y ~ x", THREE).plot()
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    assert pyplot.get_fignums() == before
    figure.show()
    pyplot.close(figure)
    assert shown == [figure]


def test_the_house_with_most_leverage_is_drawn():
    x = plainfit.example("ames")["bedrooms"].to_numpy()
    figure = plainfit.fit("price ~ bedrooms", plainfit.example("ames")).plot("influence")
    expected = 1 / len(x) + (8 - x.mean()) ** 2 / (len(x) * x.var())
    assert dots(figure)[:, 0].max() == pytest.approx(expected)


def test_a_row_with_leverage_1_is_drawn():
    figure = plainfit.fit("y ~ x", {"x": [8, 8, 8, 8, 19], "y": [6, 5, 7, 9, 12]}).plot("influence")
    assert keyed(figure, "leverage 1")[0].tolist() == [[1, 0]]


@pytest.mark.parametrize("quantile", [None, 0.5])
def test_the_ends_of_each_axis_are_drawn(many, quantile, monkeypatch):
    monkeypatch.setattr(base, "block_rows", lambda columns: 4_000)
    model = plainfit.fit("y ~ x + z + g", many, quantile=quantile)
    fitted = matrix(many) @ model.coefficients()["estimate"].to_numpy()
    residuals = many["y"].to_numpy() - fitted
    cases = [
        (model.plot("fit", x="z"), 0, many["z"].to_numpy()),
        (model.plot("residuals"), 0, fitted),
        (model.plot("qq"), 1, residuals),
        (model.plot("order"), 0, np.arange(1, ROWS + 1)),
    ]
    if quantile is None:
        net = residuals_on(np.delete(matrix(many), 2, axis=1), many["z"].to_numpy())
        cases.append((model.plot("added_variable", term="z"), 0, net))
    for figure, axis, values in cases:
        drawn = dots(figure)[:, axis]
        assert (drawn.min(), drawn.max()) == pytest.approx((values.min(), values.max()))


@pytest.mark.parametrize("rows", [1_900, ROWS])
def test_a_thinned_sample_keeps_the_ends(many, rows):
    sample = plot_sample(plainfit.fit("y ~ x + z", many[:rows])._fit)
    drawn = many[sample.row_numbers[sample.thinned(100)] - 1]["x", "z", "y"]
    assert drawn.max().equals(many[:rows]["x", "z", "y"].max())
    assert drawn.min().equals(many[:rows]["x", "z", "y"].min())


def test_dates_are_ticked_in_their_own_zone():
    start, end = datetime.datetime(2024, 3, 1), datetime.datetime(2024, 3, 3)
    times = pl.datetime_range(start, end, "1h", time_zone="America/Los_Angeles", eager=True)
    figure = plainfit.fit("y ~ t", pl.DataFrame({"t": times, "y": np.arange(49) % 5})).plot()
    first = figure.axes[0].get_xticklabels()[0]
    # 1 March is day 19,783, and midnight there is 08:00 in UTC.
    assert (first.get_text(), first.get_position()[0]) == (
        "2024-03-01",
        pytest.approx(19_783 + 1 / 3),
    )


def test_a_centred_intercept_has_the_interval_of_the_centred_fit(many):
    few = many[:60].with_columns(site=np.arange(60) ** 2 // 600)
    fit = plainfit.fit("y ~ x", few, cluster="site")._fit
    _, highs = intercepts(fit, *centrable(fit)[0], np.array([0.0, 45.0])).range(0.95)
    for at, centre in enumerate((0, 45)):
        table = plainfit.fit(f"y ~ I(x - {centre})", few, cluster="site").coefficients()
        assert highs[at] == pytest.approx(table["high"][0])


@pytest.mark.filterwarnings("error")
def test_estimates_with_no_error_are_not_drawn_as_exact(many):
    clustered = plainfit.fit("y ~ x + g", many[:90], cluster="g")
    assert "no standard error" in words(clustered.plot("coefficients"))
    assert "no standard error" not in words(clustered.plot("coefficients", terms="x"))
    assert not clustered.plot("fit", by="g").axes[0].collections


@pytest.mark.parametrize(("function", "bands"), [("fit", 2), ("select", 0), ("lasso", 0)])
def test_the_caption_speaks_of_bands_only_where_they_are_drawn(function, bands):
    model = getattr(plainfit, function)("height ~ father + sex", plainfit.example("galton"))
    figure = model.plot("fit", x="father", by="sex")
    assert len(figure.axes[0].collections) == bands
    assert any("Each band" in text.get_text() for text in figure.findobj(Text)) == bool(bands)
