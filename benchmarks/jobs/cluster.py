"""What Dask adds: two workers of one thread on this machine, beside the same fit without them."""

from contextlib import contextmanager

import plainfit
from benchmarks import THREADS, data, fits
from benchmarks.contenders import call
from benchmarks.race import Contender, Entries, Job, Target

ROWS, FORMULA = 10_000_000, data.formula(data.predictors(10))


def fitting(name, source, **options):
    def work():
        return plainfit.fit(FORMULA, source, **options).coefficients()

    return call(name, work, fits.table_answer)


def on_cluster(name, source):
    @contextmanager
    def ready():
        from distributed import Client

        workers = {"n_workers": THREADS, "threads_per_worker": 1}
        local = {"host": "127.0.0.1", "dashboard_address": None, "set_as_default": False}
        with (
            Client(**workers, **local, env={"POLARS_MAX_THREADS": "1"}) as client,
            fitting(name, source(), client=client).ready() as measure,
        ):
            yield measure

    return Contender(name, ready)


def job(name, description, opened):
    def entries(scale):
        path = data.parquet_file(data.scaled(ROWS, scale), 10)
        ours = on_cluster("plainfit, on Dask", lambda: opened(path))
        return Entries([ours], [fitting("plainfit, alone", path)])

    target = Target(0.5, "no Dask", ["plainfit, alone"])
    return Job(name, f"{description} of {ROWS:,} rows x 10, on Dask", entries, [target])


def dask_frame(path):
    import dask.dataframe

    return dask.dataframe.read_parquet(path)


JOBS = [job("dask-file", "a Parquet file", str), job("dask-frame", "a Dask frame", dask_frame)]
