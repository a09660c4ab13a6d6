"""What `why` makes of exact, made-up histories of CPU time, which is all that a released daemon kept."""
import json
import re
from datetime import datetime

import pytest

from support.made_up_history import Window, write_history

CAUSE_KEYS = {"kind", "summary", "comm", "unit", "began", "before", "after", "measure", "function", "stack"}


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def ask(smolder, tmp_path):
    """Takes runs of (windows, samples by process). Gives the text, the JSON and the windows' edges."""
    def write_and_ask(*runs, options=lambda edges: []):
        windows = [Window(work) for count, work in runs for _ in range(count)]
        _, edges = write_history(tmp_path / "state", windows)
        command = "why", "--state-dir", "state", *options(edges)
        return smolder(*command).stdout, json.loads(smolder(*command, "--format", "json").stdout), edges
    return write_and_ask


def test_a_quiet_start_is_no_baseline(ask):
    text, report, edges = ask((12, {}), (6, {"service": 250}), (6, {"service": 50}))
    cause, = report["causes"]
    assert CAUSE_KEYS <= set(cause) and (cause["kind"], cause["measure"]) == ("cpu", "cpus")
    assert (cause["before"], cause["after"], seconds(cause["began"])) == (0.25, 0.05, edges[18])
    assert seconds(report["baseline"]["since"]) == edges[12]
    assert "fell by 80%, and nothing here explains it" in text and "History has no waits or counters" in text
    assert not report["has_waits"] and report["findings"][0]["change"] == "shrank"


def test_a_container_is_called_by_its_names(smolder, tmp_path):
    labels = {"unit": "a.scope", "namespace": "shop", "pod_name": "till-0", "container_name": "app"}
    windows = [Window({"java": 100})] * 30 + [Window({"java": 900})] * 6
    write_history(tmp_path / "state", windows, labels=labels)
    command = "why", "--state-dir", "state", "--container", "app"
    assert "java of shop/till-0/app" in smolder(*command).stdout
    report = json.loads(smolder(*command, "--format", "json").stdout)
    assert labels.items() <= report["causes"][0].items() and labels.items() <= report["findings"][0].items()


def test_a_spike_that_is_over_is_found(ask):
    calm = {"service": 250}
    text, report, edges = ask((30, calm), (3, {**calm, "hog": 900}), (24, calm))
    cause, = report["causes"]
    assert (cause["comm"], cause["after"]) == ("hog", 0.9)
    assert (seconds(cause["began"]), seconds(cause["ended"])) == (edges[30], edges[33])
    assert "(when things changed)" in text and "history ends at" in text


@pytest.mark.parametrize("past", [
    [(20, {})],
    [(20, {"service": 250}), (10, {"service": 20})],
    [(5, {"service": 250}), (1, {"service": 250, "cron": 800})] * 4,
], ids=["a start", "a lull", "a periodic job"])
def test_what_was_hot_all_along_is_said_when_nothing_changed(ask, past):
    text, report, _ = ask(*past, (40, {"service": 250}))
    assert report["causes"] == [] and "Nothing changed" in text
    assert "Hot all along: 0.25 CPUs  service in service" in text
    assert [(hot["comm"], hot["cpus_after"]) for hot in report["hot"]] == [("service", 0.25)]


def test_a_process_that_has_spun_for_long_is_still_a_cause(ask):
    _, report, edges = ask((30, {"service": 250}), (100, {"service": 250, "miner": 1000}))
    assert [(cause["comm"], seconds(cause["began"])) for cause in report["causes"]] == [("miner", edges[30])]


@pytest.mark.parametrize("filters, blamed", [([], []), (["--comm", "smolderd"], ["smolderd"])])
def test_smolders_own_work_is_blamed_only_when_asked_about(ask, filters, blamed):
    _, report, _ = ask((12, {"service": 250, "smolderd": 4}), (4, {"service": 250, "smolderd": 900}),
                       options=lambda edges: filters)
    assert [cause["comm"] for cause in report["causes"]] == blamed
    assert [finding["comm"] for finding in report["findings"]] == blamed


def test_a_period_that_is_longer_than_was_asked_for_says_so(ask):
    text, report, edges = ask(
        (12, {"service": 250}),
        options=lambda edges: ["--since", f"@{edges[-2] - 3}", "--until", f"@{edges[-2] + 3}"])
    assert re.search(r"^Note: +this covers 20.0 s, not the 6.0+ s that was asked for", text, re.M)
    assert seconds(report["asked"]["since"]) == edges[-2] - 3


@pytest.mark.parametrize("is_selected", [True, False])
@pytest.mark.parametrize("last", [80, 300, 500])
def test_a_spike_that_ends_in_the_last_window_is_not_a_fall(ask, last, is_selected):
    _, report, edges = ask(
        (30, {"service": 250}), (5, {"service": 250, "job": 1000}), (1, {"service": 250, "job": last}),
        options=lambda edges: ["--since", f"@{edges[30]}", "--until", f"@{edges[-1]}"] if is_selected else [])
    cause, = report["causes"]
    assert cause["comm"] == "job" and cause["before"] == 0 and cause["after"] > 0.8
    assert seconds(report["baseline"]["until"]) == edges[30]


@pytest.mark.parametrize("times, reason", [
    ({"since": 0, "until": 120}, "history is too short for that and a baseline"),
    ({"since": 40, "until": 120, "baseline-until": 80}, "the rest is the baseline"),
    ({"since": -30, "until": 40, "baseline-since": 80}, "history lacks the rest")])
def test_a_period_that_is_shorter_than_was_asked_for_says_why(ask, times, reason):
    text, _, _ = ask((12, {"service": 250}),
                     options=lambda edges: [f"--{key}=@{edges[0] + offset}" for key, offset in times.items()])
    assert f"that was asked for, since {reason}\n" in text


def test_a_long_period_narrows_to_a_change_inside_it(ask):
    text, report, edges = ask((12, {}), (12, {"service": 250}), (6, {"service": 250, "hog": 500}),
                              options=lambda edges: ["--since", f"@{edges[6]}", "--until", f"@{edges[-1]}"])
    assert [cause["comm"] for cause in report["causes"]] == ["hog"]
    assert seconds(report["period"]["since"]) == edges[24] and "to leave out the time before" in text


def test_the_headline_is_the_nearest_function_with_a_name(smolder, tmp_path):
    before = "main;serve;get 5000\n"
    (tmp_path / "before").write_text(before)
    (tmp_path / "after").write_text(before + "main;serve;keysCommand;redis-check-rdb+0x64da0 5000\n")
    assert "1. +50.0%  keysCommand" in smolder("why", "before", "after").stdout
    report = json.loads(smolder("why", "before", "after", "--format", "json").stdout)
    assert report["causes"][0]["function"] == "keysCommand"
    assert report["findings"][0]["function"] == "redis-check-rdb+0x64da0"
