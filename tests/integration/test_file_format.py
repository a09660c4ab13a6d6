"""What Smolder writes and reads is what docs/file-format.md specifies."""
import collections
import json

import pytest

from support.paths import ROOT
from support.smol_format import SmolFile

STORED = ROOT / "tests/data/version1"
SUFFIXES = {1: "_[k]", 2: "_[j]"}
INLINED = 1


def fold(file, value):
    totals = collections.Counter()
    for frames, labels, values in file.rows:
        names = [frame["name"] + ("_[i]" if frame["flags"] & INLINED else SUFFIXES.get(frame["kind"], ""))
                 for frame in frames]
        totals[";".join([labels.get("comm", "[no comm]"), *names])] += values[value]
    return +totals


@pytest.mark.parametrize("rewritten", [False, True])
@pytest.mark.parametrize("name", sorted(path.name for path in STORED.glob("*.smol")))
def test_a_reader_that_follows_the_specification_agrees(smolder, tmp_path, name, rewritten):
    smolder("render", STORED / name, "-o", "copy.smol", "-o", "report.json")
    file = SmolFile((tmp_path / "copy.smol" if rewritten else STORED / name).read_bytes())
    for value, _ in file.types:
        folded = smolder("render", STORED / name, "--by", "comm", "--value", value, "--format", "folded")
        lines = [line.rsplit(" ", 1) for line in folded.stdout.splitlines()]
        assert fold(file, value) == {stack: float(count) for stack, count in lines}
    report = json.loads((tmp_path / "report.json").read_text())
    assert file.samples == report["quality"]["samples"]
    assert set(file.notes) == {note["cause"] for note in report["quality"]["notes"]}
