from pathlib import Path

import pytest
import threadpoolctl

REFERENCE_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def reference_data():
    """Public data sets that are read in place, beside the checkout."""
    if not REFERENCE_DATA.is_dir():
        pytest.skip("the reference data folder, ../shared/data, is absent")
    return REFERENCE_DATA


@pytest.fixture(scope="session")
def nist_folder():
    return Path(__file__).parent / "nist"


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread_for_references():
    """BLAS threads spin while they wait, which is ruinous when tests share the cores."""
    import scipy.linalg  # noqa: F401  (loads the second BLAS, so that it is limited too)

    with threadpoolctl.threadpool_limits(1):
        yield
