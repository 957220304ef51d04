import os
from pathlib import Path

import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

if int(os.environ.get("HF_HUB_ETAG_TIMEOUT") or 0) > 86_400:  # For the reason, see the Makefile.
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "86400"


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are not part of the repository (see docs/benchmarks.md)."""
    if not DATA.is_dir():
        pytest.skip(f"the public data sets are not in {DATA}")
    return DATA
