"""Each module here lists its jobs in `JOBS`. `small.py` is the shortest to copy."""

import importlib
import pkgutil


def discover():
    names = [f"{__name__}.{found.name}" for found in pkgutil.iter_modules(__path__)]
    return {job.name: job for name in names for job in importlib.import_module(name).JOBS}
