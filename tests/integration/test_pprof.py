"""pprof files, both ways, against the real go tool pprof."""
import collections
import gzip
import re

import pytest

from support.folded import Folded
from support.paths import ROOT
from support.programs import run

RECORDING = ROOT / "tests/data/version1/recording.smol"


def pprof(*arguments):
    result = run("go", "tool", "pprof", *arguments)
    assert not re.search("fail|error", result.stderr, re.IGNORECASE)
    return result.stdout


def traces(path):
    """What pprof makes of a file, with inlined frames marked as in folded stacks."""
    stacks = collections.Counter()
    for trace in re.split(r"-{11}\+-+\n", pprof("-traces", "-sample_index=samples", path))[1:-1]:
        lines = [line for line in trace.splitlines() if not re.match(r" *\w+:  ", line)]
        frames = [line[13:].replace(" (inline)", "_[i]") for line in reversed(lines)]
        stacks[tuple(frames)] += int(lines[0][:10])
    return stacks


def test_pprof_sees_the_same_stacks(smolder, tmp_path):
    smolder("render", RECORDING, "--by", "none", "-o", "a.pb.gz", "-o", "a.folded")
    folded = Folded.parse((tmp_path / "a.folded").read_text().replace("_[k]", ""))
    assert traces(tmp_path / "a.pb.gz") == folded.stacks


def test_pprof_sees_mappings_lines_and_labels(smolder, tmp_path):
    smolder("render", RECORDING, "-o", "a.pb.gz")
    raw = pprof("-raw", tmp_path / "a.pb.gz")
    assert "PeriodType: cpu nanoseconds\nPeriod: 10101010\n" in raw
    assert "samples/count[dflt] cpu/nanoseconds" in raw
    assert re.search(r"/opt/split [0-9a-f]{40} \[FN\]\[FL\]\[LN\]", raw)
    assert re.search(r" heavy \S*split\.c:9 ", raw)
    assert "comm:[split]" in raw
    locations, mappings = (re.findall(r"^ *(\d+): (.*)", part, re.MULTILINE)
                           for part in raw.split("\nLocations\n")[1].split("\nMappings\n"))
    for table in locations, mappings:
        assert [int(number) for number, _ in table] == list(range(1, len(table) + 1))
    assert all("[FN]" in text for _, text in mappings)


def test_pprof_keeps_names_whole(smolder, tmp_path):
    stacks = "main;std::vector<int>::at(unsigned long);größe <&> 3\nmain;a b 5000000000\n"
    smolder("render", "-o", "a.pb.gz", input=stacks)
    assert traces(tmp_path / "a.pb.gz") == Folded.parse(stacks).stacks


@pytest.mark.parametrize("zipped", [True, False])
def test_reads_what_pprof_writes(smolder, tmp_path, zipped):
    smolder("render", RECORDING, "-o", "ours.pb.gz")
    theirs = tmp_path / "theirs"
    pprof("-proto", "-output", theirs, tmp_path / "ours.pb.gz")
    if not zipped:
        theirs.write_bytes(gzip.decompress(theirs.read_bytes()))
    original, copy = (Folded.parse(smolder("render", path, "--lines", "--format", "folded").stdout)
                      for path in (RECORDING, theirs))
    assert copy.stacks == original.stacks


def test_a_cut_file_is_refused(smolder, tmp_path):
    smolder("render", RECORDING, "-o", "a.pb.gz")
    (tmp_path / "cut").write_bytes(gzip.decompress((tmp_path / "a.pb.gz").read_bytes())[:-5])
    assert "this pprof profile is damaged" in smolder("render", "cut", status=1).stderr
