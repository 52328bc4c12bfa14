"""Time plainfit beside its peers, check that the answers agree, and compare with the targets.

The peers are in the `bench` dependency group; R's are used where Rscript is on PATH.
The exit code is 1 if a contender fails or an answer differs. A missed target is only reported.
"""

import argparse
import os
import sys

from benchmarks import THREADS


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a name, or the start of names")
    parser.add_argument("--list", action="store_true", help="list the jobs")
    parser.add_argument("--scale", type=float, default=1, help="of the rows: 0.01 for a smoke run")
    parser.add_argument("--rounds", type=int, default=5, help="the best of these counts")
    parser.add_argument("--fastest", action="store_true", help="leave out the slow peers")
    arguments = parser.parse_args()
    if arguments.scale <= 0 or arguments.rounds < 1:
        parser.error("--scale and --rounds must be above zero")
    return parser, arguments


def share_the_same_cores():
    """Libraries read these when they are imported, and child processes inherit them."""
    for library in ("OMP", "OPENBLAS", "MKL", "RAYON", "NUMBA", "R_DATATABLE"):
        os.environ[f"{library}_NUM_THREADS"] = str(THREADS)
    os.environ["POLARS_MAX_THREADS"] = str(THREADS)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])


def main():
    parser, arguments = parse_arguments()
    share_the_same_cores()
    from benchmarks import jobs, race, report

    known = jobs.discover()
    chosen = {}
    for start in arguments.jobs or [""]:
        names = [start] if start in known else [name for name in known if name.startswith(start)]
        if not names:
            parser.error(f"no job named {start!r}. There are: {', '.join(known)}")
        chosen |= {name: known[name] for name in names}
    if arguments.list:
        print(report.listing(chosen.values()))
        return 0

    print(report.setting(arguments.scale, arguments.rounds), end="\n\n", flush=True)
    outcomes = []
    for job in chosen.values():
        outcomes.append(race.run(job, arguments.scale, arguments.rounds, arguments.fastest))
        print(report.details(outcomes[-1]), end="\n\n", flush=True)
    print(report.overview(outcomes))
    return int(any(outcome.faults() for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
