"""CPython's versions, and the frames that its workloads should show."""
import re

from support.conda import conda_prefix
from support.paths import WORKLOADS

DEBIAN = "/usr/bin/python3.11"
PYTHON = WORKLOADS / "python"
SHAPES = PYTHON / "shapes.py"
CONDA_VERSIONS = ["3.8", "3.9", "3.10", "3.12", "3.13", "3.14", "3.15", "3.13t", "3.14t"]

# What each shape calls on its way to run().
CHAINS = {
    "plain": ["<module>", "plain"],
    "generators": ["<module>", "generators", "relay", "producer"],
    "coroutines": ["<module>", "coroutines", "dispatch", "handler"],
    "through_c": ["<module>", "through_c"],
    "methods": ["<module>", "methods", "Größe.__init__", "Größe.测量"],
    "released": ["plain"],
    "forked": ["<module>", "forked"],
}


def find_python(version):
    """A version that ends in t is free-threaded."""
    if version == "3.11":
        return DEBIAN
    package = f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"
    return conda_prefix(package) / "bin/python"


def line_of(text, path=SHAPES):
    return next(number for number, line in enumerate(path.read_text().splitlines(), 1) if text in line)


def frame(name, line=None, file=SHAPES):
    """That of a function in shapes.py, which was run as `file`."""
    line = line or (1 if name == "<module>" else line_of(f"def {name.split('.')[-1]}("))
    return f"{name} ({file}:{line})_[j]"


def python_part(stack):
    return [name for name in stack if re.search(r" \(.*:\d+\)_\[j\]$|^\[unknown Python", name)]


def split_of(folded, callers, file=SHAPES):
    """The share of the work that is rooted and has just that chain, and the share of that in heavy()."""
    working = folded.under("working")
    chain = [frame(name, file=file) for name in [*callers, "run"]]
    rooted = working.where(lambda stack: "[truncated]" not in stack)
    heavy, light = (
        rooted.where(lambda stack: python_part(stack)[:len(chain) + 1] == [*chain, last]).total
        for last in [frame("heavy", file=file), frame("light", file=file)])
    assert heavy, folded
    return (heavy + light) / working.total, heavy / (heavy + light)
