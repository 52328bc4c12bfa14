"""Most of a short run is imports. These savings are for the command's own process."""

import atexit
import gc
import sys
from importlib import import_module
from importlib.util import LazyLoader, find_spec, module_from_spec


def spare_the_collector() -> None:
    """It would search the imported objects again and again, and once more at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def defer_unused_numpy() -> None:
    """SciPy fetches every name in NumPy, and so would load its Fortran tools and unittest."""
    for name in ("f2py", "testing"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")):
            assert spec.loader is not None
            spec.loader = LazyLoader(spec.loader)
            module = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(import_module("numpy"), name, module)
