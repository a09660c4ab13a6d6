"""Programs that Debian 12 lacks, or has in one version only."""
import shutil

import pytest

from support.paths import CACHE
from support.programs import locked, run


def conda_prefix(*packages, flags=(), instead=""):
    """The folder of these conda-forge packages, installed on first use. Skips the test without micromamba."""
    prefix = CACHE / "conda" / packages[0].replace("=", "-")
    with locked(prefix.parent):
        if not (prefix / "installed").exists():
            if not shutil.which("micromamba"):
                pytest.skip(f"needs micromamba for {packages[0]}{instead}")
            shutil.rmtree(prefix, ignore_errors=True)
            run("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *flags, *packages,
                timeout=500)
            (prefix / "installed").touch()
    return prefix
