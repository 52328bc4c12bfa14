"""A real cluster of worker processes on loopback gives the one-machine results."""

import json
import os
import pickle
import socket
import subprocess
import sys
from dataclasses import asdict

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import plainfit
from plainfit import PlainfitError
from plainfit.present.plots.sample import plot_sample

FORMULA = "y ~ center(x) * g + z"


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def parts():
    """Two are empty, the first among them, and level `only` is in one."""
    rng, frames = np.random.default_rng(0), []
    for at, rows in enumerate([0, 900, 1500, 0, 700, 1100]):
        x, z = rng.normal(50 + at, 3, rows), rng.normal(size=rows)
        z[rng.random(rows) < 0.02] = np.nan
        columns = {
            "x": x,
            "z": z,
            "near": x + 1e-7 * rng.normal(size=rows),
            "g": pl.Series(rng.choice(["a", "only" if at == 4 else "b"], rows), dtype=pl.String),
            "firm": rng.integers(0, 60, rows),
            "y": x + np.exp(x / 20) * rng.exponential(size=rows),
        }
        frames.append(pl.DataFrame(columns, nan_to_null=True))
    return frames


@pytest.fixture(scope="module")
def files(parts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for at, part in enumerate(parts):
        part.write_parquet(folder / f"{at}.parquet")
    return str(folder / "*.parquet")


@pytest.fixture(params=["files", "frame"])
def spread_out(request, parts, files):
    if request.param == "files":
        return files
    return dd.from_delayed([dask.delayed(part.to_pandas)() for part in parts])


def same(found, expected):
    assert_frame_equal(found, expected, rel_tol=1e-10, abs_tol=1e-12)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (FORMULA, {"std_errors": "HC3", "where": "x > 47"}),
        (FORMULA, {"cluster": "firm"}),
        ("y ~ x + near + g", {"weights": "x"}),
        ("y ~ x + g", {"quantile": 0.5}),
    ],
)
def test_fits_equal_one_machines(client, parts, spread_out, formula, options):
    here = plainfit.fit(formula, pl.concat(parts), **options)
    there = plainfit.fit(formula, spread_out, client=client, **options)
    same(there.coefficients(), here.coefficients())
    assert there.notes == here.notes
    expected = asdict(here.stats) | {"digits": there.stats.digits}
    assert asdict(there.stats) == pytest.approx(expected, rel=1e-10, nan_ok=True)


def test_later_passes_equal_one_machines(client, parts, spread_out, tmp_path):
    whole = pl.concat(parts)
    here, there = plainfit.fit(FORMULA, whole), plainfit.fit(FORMULA, spread_out, client=client)
    new = {"x": 52, "z": 0.1, "g": "only"}
    same(there.check().table(), here.check().table())
    same(there.predict(new), here.predict(new))
    same(there.similar(new), here.similar(new))
    same(there.rows(), here.rows())
    there.write_rows(tmp_path / "rows")
    same(pl.read_parquet(tmp_path / "rows"), here.rows())
    there.write_predictions(spread_out, tmp_path / "predictions", client=client)
    same(pl.read_parquet(tmp_path / "predictions"), here.predict(whole))
    drawn = [plot_sample(model._fit).row_numbers.tolist() for model in (here, there)]
    assert drawn[0] == drawn[1]
    there.report(tmp_path / "report.html")
    assert "center(x)" in (tmp_path / "report.html").read_text()


def test_a_dask_frame_needs_no_client(parts):
    whole = pl.concat(parts)
    frame = dd.from_pandas(whole.to_pandas(), npartitions=5).astype({"g": "category"})
    same(plainfit.fit(FORMULA, frame).coefficients(), plainfit.fit(FORMULA, whole).coefficients())
    same(plainfit.describe(frame, "y"), plainfit.describe(whole, "y"))
    with pytest.raises(PlainfitError, match="Did you mean 'firm'"):
        plainfit.fit("y ~ frm", frame)


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        (
            ["1.250", "2.500", "3.100"],
            ["1.000,5", "7,25", "9"],
            [1250, 2500, 3100, 1000.5, 7.25, 9],
        ),
        (
            ["1,250", "2,500", "3,100"],
            ["1,000.5", "7.25", "9"],
            [1250, 2500, 3100, 1000.5, 7.25, 9],
        ),
        (
            ["01/03/2020", "02/03/2020", "05/03/2020"],
            ["13/03/2020", "20/03/2020", "09/03/2020"],
            [1, 2, 5, 13, 20, 9],
        ),
        ([None] * 3, ["u", "v", "u"], [np.nan] * 3 + [0, 1, 0]),
    ],
)
def test_text_means_one_thing_in_every_partition(client, first, second, values):
    y = np.array([3.0, 5, 4, 8, 9, 12])
    frame = dd.from_pandas(pd.DataFrame({"x": first + second, "y": y}), npartitions=2)
    x = np.array(values, dtype=float)
    slope = np.polyfit(x[x == x], y[x == x], 1)[0]
    assert list(plainfit.fit("y ~ x", frame, client=client).coef.values())[1] == pytest.approx(
        slope
    )


def test_partitions_that_disagree_on_the_order_of_dates_are_refused():
    dates = ["13/03/2020", "14/03/2020", "15/03/2020", "03/16/2020", "03/17/2020", "03/18/2020"]
    frame = dd.from_pandas(pd.DataFrame({"x": dates, "y": range(6)}), npartitions=2)
    with pytest.raises(PlainfitError, match="'03/16/2020' in row 1 of partition 1"):
        plainfit.fit("y ~ x", frame)


def test_undeclared_levels_are_sorted_however_the_column_is_spelled():
    table = pd.DataFrame({"Town": list("ccddaabb"), "y": [3.0, 5, 4, 8, 9, 12, 11, 15]})
    frame = dd.from_pandas(table, npartitions=2).astype({"Town": "category"})
    assert list(plainfit.fit("y ~ town", frame).coef.values()) == pytest.approx(
        [10.5, 2.5, -6.5, -4.5]
    )


def test_a_closed_client_is_refused(client, parts):
    frame = dd.from_pandas(parts[1].to_pandas(), npartitions=2)
    with Client(client.scheduler.address, set_as_default=False) as brief:
        model = plainfit.fit("y ~ x", frame, client=brief)
    with pytest.raises(PlainfitError, match="is closed"):
        model.check()
    with pytest.raises(PlainfitError, match="is closed"):
        model.with_std_errors("classical", cluster="firm")
    with pytest.raises(PlainfitError, match="is closed"):
        plainfit.fit("y ~ x", frame, client=brief)


def test_a_partition_sends_under_a_byte_for_each_row():
    rng, rows, sizes = np.random.default_rng(0), 200_000, []
    table = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["x", "y"])
    frame = dd.from_pandas(table.assign(firm=rng.integers(0, 9, rows)), npartitions=1)

    def weigh(key, result, *_):
        if str(key).startswith("_on_part"):
            sizes.append(len(pickle.dumps(result)))

    with Callback(posttask=weigh):
        model = plainfit.fit("y ~ x", frame, cluster="firm")
        model.check()
        model.similar({"x": 1})
    assert len(sizes) >= 4
    assert max(sizes) < rows


def test_a_late_cell_revises_a_column_on_the_workers(client, tmp_path):
    (tmp_path / "1.csv").write_text("x,y\n" + "".join(f"{k},{k % 7}\n" for k in range(900)))
    (tmp_path / "2.csv").write_text('x,y\n"$1,250.50",3\n7,1\n')
    pattern = str(tmp_path / "*.csv")
    there = plainfit.fit("y ~ x", pattern, client=client)
    same(there.coefficients(), plainfit.fit("y ~ x", pattern).coefficients())
    (tmp_path / "2.csv").write_text("x,y\n5,3\nsoon,1\n8,2\n")
    with pytest.raises(PlainfitError, match=r"line 3 of 2\.csv"):
        plainfit.fit("y ~ x", pattern, client=client)


def test_the_command_takes_a_scheduler(client, files):
    command = [sys.executable, "-m", "plainfit", "fit", files, FORMULA, "--json", "--scheduler"]
    done = subprocess.run([*command, client.scheduler.address], capture_output=True, check=True)
    found = pl.DataFrame(json.loads(done.stdout)["coefficients"])
    same(found, plainfit.fit(FORMULA, files).coefficients())

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        done = subprocess.run([*command, address], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith(f"No Dask scheduler answers at {address}")
    assert "Traceback" not in done.stderr


def test_a_worker_killed_mid_run_changes_nothing(client, parts, tmp_path):
    mark = str(tmp_path / "killed")

    def partition(frame, fatal):
        if fatal and not os.path.exists(mark):
            os.mkdir(mark)
            os._exit(1)
        return frame

    frames = [part.to_pandas() for part in parts]
    tasks = [dask.delayed(partition)(frame, at == 4) for at, frame in enumerate(frames)]
    model = plainfit.fit(FORMULA, dd.from_delayed(tasks, meta=frames[1][:0]), client=client)
    assert os.path.exists(mark)
    same(model.coefficients(), plainfit.fit(FORMULA, pl.concat(parts)).coefficients())


def test_a_client_is_refused_for_rows_in_memory(client, parts):
    with pytest.raises(PlainfitError, match="Leave out client"):
        plainfit.fit(FORMULA, parts[1], client=client)


@pytest.mark.parametrize(("rows", "partitions"), [(5, 1), (40, 3), (3_000, 4)])
@pytest.mark.parametrize("label", ["Total", None])
def test_a_dask_frames_totals_row_is_not_fitted(client, rows, partitions, label):
    rng = np.random.default_rng(rows)
    x, y = rng.uniform(1, 9, (2, rows)).round(2)
    clean = pl.DataFrame({"shop": [f"s{row}" for row in range(rows)], "x": x, "y": y})
    total = pl.DataFrame({"shop": [label], "x": [x.sum()], "y": [y.sum()]}, clean.schema)
    frame = dd.from_pandas(pl.concat([clean, total]).to_pandas(), npartitions=partitions)
    model = plainfit.fit("y ~ x", frame, client=client)
    same(model.coefficients(), plainfit.fit("y ~ x", clean).coefficients())
    assert [note.endswith("is a totals row, and is left out.") for note in model.notes] == [True]
    assert len(model.predict(frame)) == rows + 1
