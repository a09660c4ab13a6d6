"""What changes how a profile should be read travels with it, and stays on the time when it happened."""
import json
import shlex
import xml.etree.ElementTree
from datetime import datetime

import pytest

from support.daemon import Daemon
from support.made_up_history import BRIEF_THREADS, CALM, FULL_RING, STALL, Window, write_history
from support.paths import SMOLDER
from support.smol_format import SmolFile
from support.terminal import open_terminal

UNSEEN = Window({"steady": 100}, unseen=900)


@pytest.fixture
def history(tmp_path):
    return lambda *windows: write_history(tmp_path / "state", windows)


def times(start, end, prefix=""):
    return f"--{prefix}since", f"@{start}", f"--{prefix}until", f"@{end}"


def seconds(entry):
    return tuple(datetime.fromisoformat(entry[edge]).timestamp() for edge in ("start", "end"))


def quality(smolder, *arguments):
    return json.loads(smolder(*arguments, "--format", "json").stdout)["quality"]


def why(smolder, *arguments):
    """Returns the report as text and as JSON."""
    command = "why", "--state-dir", "state", *arguments
    return smolder(*command).stdout, json.loads(smolder(*command, "--format", "json").stdout)


def svg_caveats(svg):
    texts = xml.etree.ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return " ".join(text.text for text in texts if "caveat" in text.get("class", ""))


@pytest.mark.parametrize("window, words", [
    (STALL, ["coverage is only 1%", FULL_RING]),
    (STALL._replace(is_audited=False), ["99% of the samples were lost", FULL_RING]),
    (UNSEEN, ["coverage is only 10%", BRIEF_THREADS]),
    (CALM._replace(truncated=600), ["60% of the stacks are truncated"]),
])
def test_every_heading_shows_the_same_caveat(smolder, history, tmp_path, window, words):
    path, _ = history(window)
    caveat, = quality(smolder, "render", path)["caveats"]
    summary = caveat["summary"]
    assert all(word in summary for word in words)
    smolder("render", path, "-o", "copy.smol", "-o", "copy.pb.gz")
    for name in path, "copy.smol", "copy.pb.gz":
        assert svg_caveats(smolder("render", name, "--format", "svg").stdout) == f"Caveat: {summary}"
    assert svg_caveats(smolder("render", path, "--format=svg", "--width=400").stdout) == f"Caveat: {summary}"
    for command in ("render", "--format=text"), ("render", "--format=tree"), ("top",):
        assert f"\nCaveat: {summary}\n" in smolder(*command, path).stdout
    calm, _ = write_history(tmp_path / "calm", [CALM])
    assert summary in smolder("why", calm, path).stdout
    assert f'Caveat: in "after", {summary}' == svg_caveats(smolder("diff", calm, path, "--format=svg").stdout)


@pytest.mark.parametrize("window", [CALM, CALM._replace(lost=20, unseen=20, truncated=50),
                                    Window({"steady": 2}, unseen=3), Window({})])
def test_small_faults_are_no_caveat(smolder, history, window):
    path, _ = history(window)
    assert quality(smolder, "render", path)["caveats"] == []
    assert "Caveat" not in smolder("render", path, "--format", "text").stdout


def test_top_shows_it_on_a_terminal(history, tmp_path):
    path, _ = history(STALL)
    with open_terminal(shlex.join([str(SMOLDER), "top", str(path)]), tmp_path) as terminal:
        lines = terminal.shows("Functions by self time", "steady").splitlines()
    assert lines[2].startswith("Caveat: coverage is only 1%")


def test_a_range_has_only_its_own_loss(smolder, history, tmp_path):
    _, edges = history(CALM, STALL, CALM)
    query = "query", "--state-dir", "state"
    smolder(*query, *times(edges[0], edges[3]), "--flamechart", "-o", "saved.smol")
    assert [part[:2] for part in SmolFile((tmp_path / "saved.smol").read_bytes()).parts] == [
        (start * 10**9, end * 10**9) for start, end in zip(edges, edges[1:])]
    found = [quality(smolder, *query, *times(*span)) for span in zip(edges, edges[1:])]
    assert [(each["samples"], each["lost"], each["coverage"], len(each["caveats"]), len(each["notes"]))
            for each in found] == [(1000, 0, 1, 0, 0), (64, 5936, 0.0107, 1, 1), (1000, 0, 1, 0, 0)]


def test_a_range_that_lost_everything_is_not_called_idle(smolder, history):
    _, edges = history(CALM, Window({}, lost=1000))
    warning = smolder("query", "--state-dir", "state", *times(*edges[1:]), "--format", "text").stderr
    assert FULL_RING in warning and "idle" not in warning


@pytest.mark.parametrize("short", [STALL, STALL._replace(is_audited=False), Window({}, seconds=60, lost=6000),
                                   Window({"steady": 600}, seconds=60, unseen=5400)])
def test_why_takes_no_incomplete_stretch_as_its_baseline(smolder, history, short):
    _, edges = history(*[CALM] * 12, short, *[CALM] * 6)
    text, report = why(smolder, *times(edges[13], edges[-1]))
    assert report["findings"] == [] and "Nothing changed" in text
    assert datetime.fromisoformat(report["baseline"]["until"]).timestamp() <= edges[12]
    assert (report["baseline"]["cpus"], report["period"]["lost"], report["period"]["caveats"]) == (1, 0, [])
    assert report["notes"] == []
    graph = smolder("why", "--state-dir", "state", *times(edges[13], edges[-1]), "--format", "svg").stdout
    assert svg_caveats(graph) == ""


def test_a_comparison_counts_nothing_between_its_ranges(smolder, history):
    _, edges = history(CALM, CALM, STALL, CALM._replace(truncated=600), Window({"steady": 1500}))
    ranges = *times(*edges[4:6]), *times(*edges[0:3:2], "baseline-")
    heading = smolder("why", "--state-dir", "state", *ranges, "--format", "tree").stdout.split("\n\n")[0]
    assert heading.endswith(": 2,000 samples → 1,500 samples, with before scaled by 0.5\n"
                            "In both: 3,500 samples, 0 lost, 0 throttled, 0 truncated, 0 nameless")


def test_a_comparison_has_no_notes_from_between_its_ranges(smolder, history):
    _, edges = history(CALM, CALM, STALL, UNSEEN, Window({"steady": 1500}, lost=7))
    ranges = *times(*edges[4:6]), *times(*edges[0:3:2], "baseline-")
    smolder("why", "--state-dir", "state", *ranges, "-o", "diff.smol")
    notes = quality(smolder, "render", "diff.smol")["notes"]
    assert [(note["cause"], note["count"]) for note in notes] == [(FULL_RING, 7)]


def test_why_says_that_the_period_is_incomplete_and_blames_nothing(smolder, history):
    _, edges = history(*[CALM] * 12, STALL, CALM)
    text, report = why(smolder, *times(edges[11], edges[-1]))
    assert report["findings"] == [] and "the period is incomplete" in text and "Nothing changed" not in text
    period = report["period"]
    assert (period["incomplete"], period["left_out_seconds"], period["lost"]) == (True, 60, STALL.lost)
    text, report = why(smolder, *times(edges[12], edges[13]))
    assert report["findings"] == [] and "Too many samples were lost" in text


def test_why_says_that_a_given_baseline_is_incomplete(smolder, history):
    _, edges = history(CALM, STALL, *[CALM] * 6)
    for start in edges[:2]:
        text, report = why(smolder, *times(edges[2], edges[-1]), *times(start, edges[2], "baseline-"))
        assert report["findings"] == [] and "the baseline is incomplete" in text


@pytest.mark.parametrize("period", [
    [STALL] + [Window({"steady": 1000, "hog": 1000})] * 3,
    [Window({"steady": 700, "hog": 2100}, lost=1200)] * 6,
])
def test_why_still_finds_a_cause_beside_a_loss(smolder, history, period):
    _, edges = history(*[CALM] * 12, *period)
    _, report = why(smolder, *times(edges[12], edges[-1]))
    assert [finding["comm"] for finding in report["findings"]] == ["hog"]


def test_why_has_no_baseline_if_all_before_was_lost(smolder, history):
    _, edges = history(STALL, CALM)
    refusal = smolder("why", "--state-dir", "state", *times(*edges[1:]), status=1).stderr
    assert "no complete history" in refusal and "--baseline-since" in refusal


def test_why_works_where_some_time_always_goes_unseen(smolder, history):
    _, edges = history(*[UNSEEN] * 12, *[Window({"steady": 100, "hog": 1000}, unseen=900)] * 6)
    text, report = why(smolder, *times(edges[12], edges[-1]))
    assert report["findings"][0]["comm"] == "hog" and "the baseline is incomplete" in text


def test_the_timeline_marks_incomplete_stretches(can_sample, history, spawn, tmp_path):
    _, edges = history(CALM, STALL, STALL, CALM, UNSEEN, CALM)
    with Daemon(tmp_path / "state", "-p", spawn("sleep", "100").pid) as daemon:
        for step in "10s", "5m":
            answer = daemon.get(f"/v1/timeline?since=@{edges[0]}&until=@{edges[-1]}&step={step}")
            timeline = json.loads(answer.body)
            found = [(*seconds(run), run["kind"], run["missed_seconds"]) for run in timeline["incomplete"]]
            assert found == [(edges[1], edges[3], "lost", 118.72), (edges[4], edges[5], "unseen", 9)]
            assert sum(bucket["missed_seconds"] for bucket in timeline["buckets"]) == pytest.approx(127.72)
            assert list(map(seconds, timeline["covered"])) == [(edges[0], edges[-1])]
