from pathlib import Path

import pytest

REFERENCE_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def reference_data():
    """Public data sets that are read in place, beside the checkout."""
    if not REFERENCE_DATA.is_dir():
        pytest.skip("the reference data folder, ../shared/data, is absent")
    return REFERENCE_DATA
