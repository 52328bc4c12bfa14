"""Files that change after they were read, and pipes that can be read only once."""

import gzip
import io
import os
import subprocess
import sys

import polars as pl
import pytest
from dask.distributed import Client

import plainfit
from plainfit import PlainfitError
from plainfit.data import base
from plainfit.data.formats import delimited, files

DATA = pl.DataFrame({"y": [3, 5, 4, 8, 9, 12, 11, 15], "x": range(1, 9), "g": list("aabbccab")})
SLOPE = 1.6547619048  # R's
REGROUPED = DATA.with_columns(g=pl.Series(list("abababab")))


def slope(model):
    return model.coefficients()["estimate"][1]


def saved(frame, suffix):
    stream = io.BytesIO()
    (frame.write_parquet if suffix == ".parquet" else frame.write_csv)(stream)
    return gzip.compress(stream.getvalue(), mtime=0) if suffix == ".gz" else stream.getvalue()


@pytest.fixture(params=["t.csv", "t.csv.gz", "t.parquet"])
def save(request, tmp_path):
    def write(frame):
        path = tmp_path / request.param
        path.write_bytes(saved(frame, path.suffix))
        return path

    return write


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(files, "SMALL_BYTES", 0)


def written_later(path):
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 10**9))


@pytest.mark.parametrize(("small", "checked"), [(10**6, 10**6), (0, 10**6), (0, 0)])
def test_a_new_fit_reads_the_file_as_it_is_now(save, monkeypatch, small, checked):
    monkeypatch.setattr(files, "SMALL_BYTES", small)
    monkeypatch.setattr(files, "CHECKSUM_BYTES", checked)
    data = plainfit.read(save(DATA))
    assert slope(plainfit.fit("y ~ x", data)) == pytest.approx(SLOPE)
    written_later(save(DATA.select("x", "y", "g")))
    assert slope(plainfit.fit("y ~ x", data)) == pytest.approx(SLOPE)
    save(pl.concat([DATA, DATA]))
    assert plainfit.fit("y ~ x", data).stats.n == data.table().height == 16


USES = {
    "check": lambda model, folder: model.check(),
    "similar": lambda model, folder: model.similar({"x": 2}),
    "cluster": lambda model, folder: model.with_std_errors(cluster="g"),
    "report": lambda model, folder: model.report(folder / "report.html"),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_an_old_model_refuses_a_change_in_a_column_that_it_had_not_read(save, large, tmp_path, use):
    data = plainfit.read(save(DATA))
    model = plainfit.fit("y ~ x", data)
    written_later(save(REGROUPED))
    plainfit.fit("y ~ x", data)
    with pytest.raises(PlainfitError, match="has changed"):
        use(model, tmp_path)


def test_a_file_that_is_put_back_has_not_changed_and_a_deleted_one_has(save, large):
    path = save(DATA)
    data = plainfit.read(path)
    model = plainfit.fit("y ~ x", data)
    path.unlink()
    with pytest.raises(PlainfitError, match="no longer there"):
        model.rows()
    with pytest.raises(PlainfitError, match=f"Cannot read {path.name}"):
        plainfit.fit("y ~ x", data)
    written_later(save(DATA))
    assert model.similar({"x": 2}, k=1)["g"].to_list() == ["a"]


def test_a_model_of_a_small_file_outlives_changes(save):
    data = plainfit.read(save(DATA))
    model = plainfit.fit("y ~ x", data)
    save(REGROUPED)
    assert plainfit.fit("y ~ x", data).similar({"x": 2}, k=1)["g"].to_list() == ["b"]
    assert model.similar({"x": 2}, k=1)["g"].to_list() == ["a"]


def test_a_change_in_the_middle_of_a_pass(tmp_path, large, monkeypatch):
    path, load = tmp_path / "t.csv", delimited.DelimitedGrid._load
    pl.concat([DATA] * 3_000).write_csv(path)
    monkeypatch.setattr(base, "block_rows", lambda columns: 1_000)

    def cutting(grid, piece, *rest):
        if piece.line > 1_000:
            os.truncate(path, 70_001)
        return load(grid, piece, *rest)

    monkeypatch.setattr(delimited.DelimitedGrid, "_load", cutting)
    with pytest.raises(PlainfitError, match="has changed"):
        plainfit.fit("y ~ x", path)


def test_one_file_of_several_changes_under_a_cluster(tmp_path, large):
    for name in "ab":
        DATA.write_parquet(tmp_path / f"{name}.parquet")
    data = plainfit.read(tmp_path / "*.parquet")
    with Client(
        processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as client:
        model = plainfit.fit("y ~ x", data, client=client)
        pl.concat([REGROUPED] * 2).write_parquet(tmp_path / "b.parquet")
        with pytest.raises(PlainfitError, match=r"b\.parquet has changed"):
            model.with_std_errors(cluster="g")
        assert plainfit.fit("y ~ x", data, client=client).stats.n == 24


@pytest.mark.parametrize("suffix", [".csv", ".gz", ".parquet"])
def test_a_long_pipe_is_read_again_and_again(large, monkeypatch, suffix):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved(DATA, suffix))))
    data = plainfit.read("-")
    assert slope(plainfit.fit("y ~ x", data)) == pytest.approx(SLOPE)
    assert data.table().equals(DATA)
    with pytest.raises(PlainfitError, match="workers cannot read standard input"):
        plainfit.fit("y ~ x", data, client=object())


def test_no_copy_of_a_pipe_outlives_a_killed_process(tmp_path):
    command = [sys.executable, "-m", "plainfit", "fit", "-", "y ~ x"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
        # A pipe holds little, so once this is written the process has begun its copy.
        process.stdin.write(b"y,x\n" + b"1,2\n" * (files.SMALL_BYTES // 3))
        process.stdin.flush()
        process.kill()
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size]
