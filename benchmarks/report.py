"""The results, as tables."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path

from benchmarks import THREADS
from plainfit.formatting import fixed, number
from plainfit.present.document import Bullets, Document, Heading, Paragraph
from plainfit.present.grid import Tabular

WIDTH = 150
LIBRARIES = ["numpy", "polars", "pandas", "polars-ds", "scikit-learn", "statsmodels", "pyfixest"]


def listing(jobs):
    return Tabular((), [(job.name, job.description) for job in jobs], "ll").text(WIDTH)


def setting(scale, rounds):
    versions = [
        f"{found.name} {found.version}" for n in LIBRARIES for found in distributions(name=n)
    ]
    lines = [
        f"{_processor()}, {THREADS} threads, best of up to {rounds}.",
        f"Python {platform.python_version()}, {', '.join(versions)}.",
        "Peak MB is all of a whole process's memory, or what a call adds to its process.",
    ]
    if scale != 1:
        lines.append(f"Rows are scaled by {scale:g}. The targets are meant for the full sizes.")
    return "\n".join(lines)


def details(outcome):
    job = outcome.job
    header = ["", "ms", "runs", "peak MB", "differs by", *map(_title, job.targets)]
    rows = [
        [
            name,
            number(1000 * outcome.seconds(name), 3, trim=False),
            str(len(runs)),
            fixed(outcome.megabytes(name), 0),
            f"{outcome.difference(name):.0e}",
            *(_ratio_cell(outcome, name, target) for target in job.targets),
        ]
        for name, runs in outcome.runs.items()
    ]
    rows += [[name, f"not run: {reason}"] for name, reason in outcome.absent.items()]
    faults = map(Paragraph, outcome.faults())
    return Document(Heading(f"{job.name}: {job.description}"), Tabular(header, rows), *faults).text(
        WIDTH
    )


def overview(outcomes):
    rows = [[outcome.job.name, *row] for outcome in outcomes for row in _verdicts(outcome)]
    faults = [f"{outcome.job.name}: {fault}" for outcome in outcomes for fault in outcome.faults()]
    return Document(
        Heading("Targets, from plainfit's worst to its best input"),
        Tabular(["job", "target", "against", "measured", ""], rows, "lllll"),
        Bullets(faults) if faults else Paragraph("All the answers agree."),
    ).text(WIDTH)


def _verdicts(outcome):
    ours = [name for name in outcome.ours if name in outcome.runs]
    for target in outcome.job.targets:
        peer = outcome.fastest(target)
        if peer and ours:
            ratios = sorted(outcome.seconds(peer) / outcome.seconds(name) for name in ours)
            span = " to ".join(dict.fromkeys(map(_times, (ratios[0], ratios[-1]))))
            yield _title(target), peer, span, _verdict(ratios[0] >= target.ratio)
        else:
            yield _title(target), "", "", "not measured"
    peaks = [peak for name in ours if (peak := outcome.megabytes(name)) is not None]
    if (most := outcome.job.most_megabytes) and peaks:
        yield f"under {most:,} MB", "", f"{max(peaks):,.0f} MB", _verdict(max(peaks) < most)


def _ratio_cell(outcome, name, target):
    peer = outcome.fastest(target)
    if peer is None or name not in outcome.ours:
        return "the one to beat" if name == peer else ""
    ratio = outcome.seconds(peer) / outcome.seconds(name)
    return f"{_times(ratio)} {_verdict(ratio >= target.ratio):6}"


def _title(target):
    return f"{target.ratio:g}x {target.label}"


def _times(ratio):
    return f"{ratio:.2f}x"


def _verdict(met):
    return "met" if met else "MISSED"


def _processor():
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return found[1] if found else platform.machine()
