"""The benchmarks still run, and notice a wrong answer. Nothing here depends on a time."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

WRONG_PEER = """
import sys
from benchmarks import __main__, jobs
from benchmarks.contenders import call
from benchmarks.race import Entries, Job

def giving(name, **answer):
    return call(name, lambda: answer, dict)

peers = [giving("right", x=1), giving("off", x=1.001), giving("nan", x=None), giving("other", z=1)]
job = Job("trial", "", lambda scale: Entries([giving("ours", x=1)], peers))
jobs.discover = lambda: {job.name: job}
sys.exit(__main__.main())
"""


def python(*arguments):
    command = [sys.executable, *arguments, "--rounds=1"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


def test_a_small_run_agrees_with_the_peers():
    done = python("-m", "benchmarks", "dense-4", "--scale=0.001", "--fastest")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "scikit-learn Ridge" in done.stdout
    assert "All the answers agree." in done.stdout


def test_a_different_answer_fails_the_run():
    done = python("-c", WRONG_PEER)
    assert done.returncode == 1
    differing = {line.split()[0] for line in done.stdout.splitlines() if "DISAGREES" in line}
    assert differing - {"•"} == {"off", "nan", "other"}
