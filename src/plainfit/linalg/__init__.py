"""The mathematics, on arrays alone."""

from typing import Any, TypeAlias

import numpy as np

# Not NDArray[...], which msgspec expands on Python 3.12: a model file's arrays are typed by these.
Floats: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Indices: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.intp]]
Mask: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.bool_]]

ROUNDOFF = 2.0**-53
