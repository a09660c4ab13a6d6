"""Where things are."""
import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SMOLDER_BUILD", ROOT / "build")).resolve()
BIN = BUILD / "bin"
SMOLDER = BIN / "smolder"
WORKLOADS = ROOT / "tests/workloads"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "smolder-tests"
