from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are not part of the repository (see docs/benchmarks.md)."""
    if not DATA.is_dir():
        pytest.skip(f"the public data sets are not in {DATA}")
    return DATA
