"""Public data that is kept beside the checkout, not in it. Tests that need it skip where it is absent."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not beside this checkout")
