"""What tests need from the machine."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"

#: For extra tests on other people's real files, which are not part of the project.
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared is not here")


def missing(what):
    """Skip a test whose program is not installed. CI installs them all, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} is required in CI")
    pytest.skip(f"{what} is not installed")
