"""Time plainfit beside its peers: `python -m benchmarks --help`."""

THREADS = 2
