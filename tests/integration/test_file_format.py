"""What Smolder writes and reads is what docs/file-format.md specifies."""
import collections
import json

import pytest

from support.paths import BUILD, ROOT
from support.programs import run
from support.smol_format import SmolFile

STORED = ROOT / "tests/data/version1"
SUFFIXES = {1: "_[k]", 2: "_[j]"}
INLINED = 1


def fold(rows, value):
    totals = collections.Counter()
    for frames, labels, values in rows:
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
        assert fold(file.rows, value) == {stack: float(count) for stack, count in lines}
    report = json.loads((tmp_path / "report.json").read_text())
    assert file.samples == report["quality"]["samples"]
    assert set(file.notes) == {note["cause"] for note in report["quality"]["notes"]}


def test_a_segment_s_sum_is_that_of_its_windows(tmp_path):
    run(BUILD / "tests/bench/fill_history", STORED / "recording.smol", tmp_path, 8, "@1580612400", "15m")
    file = SmolFile(next(tmp_path.glob("*.smol")).read_bytes())
    assert all(fold(file.sum, value) == fold(file.rows, value) for value in ["samples", "cpu"])
    summed, whole = ({key for _, labels, _ in rows for key in labels} for rows in [file.sum, file.rows])
    assert summed == whole - set(file.keys_left_out) and "unit" in summed
