"""From each kind of input to coefficients with errors, in one process: the reading counts."""

import gzip

import numpy as np
import pandas as pd
import polars as pl

import plainfit
from benchmarks import data, fits
from benchmarks.contenders import call, prepared_call, r_call
from benchmarks.race import Entries, Job, Target

NAMES = data.predictors(8)


def ours(source, terms, **options):
    def work():
        return plainfit.fit(data.formula(terms), source, **options).coefficients()

    return call("plainfit", work, fits.table_answer)


def polars_ds(name, read, names):
    """`read()` gives a Polars frame, eager or lazy."""

    def prepare():
        from polars_ds import lin_reg_report

        report = lin_reg_report(*names, target="y", add_bias=True, null_policy="ignore")
        return lambda: read().lazy().select(report).collect()

    def answer(result):
        _, estimates, std_errors, *_ = result.to_series().struct.unnest()
        return fits.answer([*names, "Intercept"], estimates, std_errors)

    return prepared_call(name, prepare, answer)


def fread(path, names):
    chosen = ", ".join(map(repr, ["y", *names]))
    work = f"feols({data.formula(names)}, fread({str(path)!r}, select = c({chosen})), vcov = 'iid')"
    packages, setup = ["data.table", "fixest"], "setDTthreads(0)"
    return r_call("fread + fixest", packages, data.table(1, 1), work, fits.R_ANSWER, setup=setup)


def job(name, description, entries, peers=("polars-ds",)):
    return Job(name, description, entries, [Target(2, "with errors", peers)])


def from_file(name, description, rows, write, read, names=NAMES, columns=8):
    """The file's name ends in `name`. fread is a peer if that is CSV."""
    peers = ["polars-ds", "fread + fixest"] if name.endswith("csv") else ["polars-ds"]

    def entries(scale):
        def made(path):
            write(data.table(count, columns).with_columns(pl.all().round(4)), path)

        count = data.scaled(rows, scale)
        path = data.cached_file(f"{count}.{name}", made)
        others = [fread(path, names)] if peers[1:] else []
        peer = polars_ds("polars-ds", lambda: read(path), names)
        return Entries([ours(path, names)], [peer, *others])

    return job(f"read-{name.partition('.')[0]}", f"{description}, {rows:,} rows", entries, peers)


def write_gzip(frame, path):
    path.write_bytes(gzip.compress(frame.write_csv().encode(), 1))


def write_times(frame, path):
    seconds = np.random.default_rng(3).integers(1.5e9, 1.7e9, len(frame))
    frame = frame.with_columns(time=pl.Series(seconds * 1_000).cast(pl.Datetime("ms")))
    frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")


def read_times(path):
    return pl.scan_csv(path, try_parse_dates=True).with_columns(pl.col("time").dt.epoch() / 864e8)


def write_text(frame, path):
    words = pl.Series(["north", "by the river, left", 'the "old" mill', "station road"])
    draws = np.random.default_rng(3).integers(0, len(words), (8, len(frame)))
    remark = pl.concat_str([words.gather(each) for each in draws], separator=" ")
    ids = pl.format("id{}", pl.int_range(len(frame)))
    frame.with_columns(id=ids, remark=remark).write_csv(path)


def write_stata(frame, path):
    data.as_pandas(frame).to_stata(path, write_index=False)


def read_stata(path):
    return pl.from_pandas(pd.read_stata(path, columns=["y", *NAMES]))


def read_excel(path):
    return pl.from_pandas(pd.read_excel(path, engine="calamine"))


def lists(scale):
    columns = data.table(data.scaled(500_000, scale), 8).to_dict(as_series=False)
    peer = polars_ds("polars-ds", lambda: pl.DataFrame(columns), NAMES)
    return Entries([ours(columns, NAMES)], [peer])


def lazy(scale):
    query = data.table(data.scaled(1_000_000, scale), 8).lazy().filter(pl.col("y") > 450)
    return Entries([ours(query, NAMES)], [polars_ds("polars-ds", lambda: query, NAMES)])


def where(scale):
    frame = data.table(data.scaled(1_000_000, scale), 8)
    peer = polars_ds("polars-ds", lambda: frame.lazy().filter(pl.col("y") > 500), NAMES)
    return Entries([ours(frame, NAMES, where="y > 500")], [peer])


CSV, WIDE = pl.DataFrame.write_csv, data.predictors(500)
JOBS = [
    from_file("csv", "CSV", 1_000_000, CSV, pl.scan_csv),
    from_file("middling.csv", "CSV", 100_000, CSV, pl.scan_csv),
    from_file("wide.csv", "CSV of 500 columns", 10_000, CSV, pl.scan_csv, WIDE, 500),
    from_file("few.csv", "8 of a CSV file's 500 columns", 20_000, CSV, pl.scan_csv, columns=500),
    from_file("text.csv", "CSV with quoted text", 500_000, write_text, pl.scan_csv),
    from_file("times.txt", "CSV with times", 500_000, write_times, read_times, [*NAMES, "time"]),
    from_file("gzip.csv.gz", "CSV in gzip", 500_000, write_gzip, pl.read_csv),
    from_file("parquet", "Parquet", 2_000_000, pl.DataFrame.write_parquet, pl.scan_parquet),
    from_file("arrow", "Arrow", 2_000_000, pl.DataFrame.write_ipc, pl.scan_ipc),
    from_file("jsonl", "JSON Lines", 500_000, pl.DataFrame.write_ndjson, pl.scan_ndjson),
    from_file("xlsx", "a workbook", 20_000, pl.DataFrame.write_excel, read_excel),
    from_file(
        "dta", "8 of a Stata file's 100 columns", 100_000, write_stata, read_stata, NAMES, 100
    ),
    job("lists", "a dict of lists, 500,000 rows x 8", lists),
    job("lazy", "a filtered lazy frame, 1,000,000 rows x 8", lazy),
    job("where", "1,000,000 rows x 8, of which where keeps half", where),
]
