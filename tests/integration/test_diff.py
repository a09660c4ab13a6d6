import json
import re
import shutil

import pytest

from support.flame_graph import FlameGraph

BEFORE = "main;steady 50\nmain;grows 10\nmain;shrinks 30\nmain;gone 10\n"
AFTER = "main;steady 100\nmain;grows 70\nmain;shrinks 20\nmain;new 10\n"


@pytest.fixture
def diff(smolder, tmp_path):
    def run(*flags, before=BEFORE, after=AFTER, **options):
        (tmp_path / "before").write_text(before)
        (tmp_path / "after").write_text(after)
        return smolder("diff", "before", "after", *flags, **options).stdout
    return run


def tint(frame):
    red, _, blue = frame.color
    return "red" if red > blue else "blue" if blue > red else "none"


def test_two_columns(diff):
    assert diff() == ("main;gone 10 0\nmain;grows 10 70\nmain;new 0 10\n"
                      "main;shrinks 30 20\nmain;steady 50 100\n")


def test_normalizing_keeps_whole_numbers_fractions_and_vanished_stacks(diff):
    assert diff("-n", before="a 1\nb 2\n", after="a 5\nb 5\n") == "a 3 5\nb 6 5\n"
    assert diff("-n", before="a 1\nb 3\n", after="a 0.5\nb 0.5\n") == "a 0.25 0.5\nb 0.75 0.5\n"
    assert diff("-n", before="a 99\ngone 1\n", after="a 10\n") == "a 9 10\ngone 0.1 0\n"


def test_stripping_addresses_merges_stacks(diff):
    assert diff("-s", before="f;0x7f1a 1\nf;0x7f2b 2\n", after="f;0x55aa 4\n") == "f;0x... 3 4\n"


def test_a_graph_of_unequal_runs_is_normalized_and_shows_vanished_code(diff, tmp_path):
    diff("-o", "diff.svg", "-o", "diff.folded")
    graph = FlameGraph((tmp_path / "diff.svg").read_text())
    assert {name: tint(graph[name]) for name in ("steady", "grows", "new", "shrinks", "gone")} == {
        "steady": "none", "grows": "red", "new": "red", "shrinks": "blue", "gone": "blue"}
    assert graph["grows"].title == "grows (70 samples, 35.00%; +25.00%, self +25.00%)"
    assert graph["gone"].title == "gone (10 samples before, scaled to 20, none now; -10.00%)"
    assert graph["gone"].x == pytest.approx(graph["all"].x + graph["all"].width, abs=0.02)
    assert "scaled by 2" in graph.text("subtitle")
    assert "main;steady 50 100\n" in (tmp_path / "diff.folded").read_text()


def test_no_normalize_and_negate(diff):
    assert tint(FlameGraph(diff("--format", "svg", "--no-normalize"))["steady"]) == "red"
    assert tint(FlameGraph(diff("--format", "svg", "--negate"))["grows"]) == "blue"


def test_render_draws_two_columns_as_they_are(diff, smolder):
    graph = FlameGraph(smolder("render", input=diff()).stdout)
    assert (tint(graph["steady"]), tint(graph["gone"])) == ("red", "blue")


def test_tables_rank_by_change_under_a_view(diff):
    functions = json.loads(diff("--format", "json"))["functions"]
    assert [(row["function"], row["self_before"], row["self"]) for row in functions[:3]] == [
        ("grows", 20, 70), ("shrinks", 60, 20), ("gone", 20, 0)]
    assert diff("--format", "text").splitlines()[3].split() == ["+25.00%", "+25.00%", "20", "70", "grows"]
    assert diff("--focus", "^g") == "main;gone 10 0\nmain;grows 10 70\n"


def test_every_output_gives_the_counted_totals_and_marks_scaled_figures(diff, smolder):
    sides = {"before": "main;a 117\nmain;b 965\n", "after": "main;a 400\nmain;b 412\n"}
    totals = "1,082 samples → 812 samples, with before scaled by 0.7505"
    for form in "text", "tree", "svg", "html":
        assert totals in diff("--format", form, **sides)
    heading, first = diff("--format", "text", **sides).splitlines()[2:4]
    assert heading.split()[4:6] == ["scaled", "after"] and first.split()[2:] == ["88", "400", "a"]
    table = json.loads(diff("--format", "json", **sides))
    assert (table["counted_before"], table["total"], round(table["scale"], 4)) == (1082, 812, 0.7505)
    diff("-o", "saved.smol", **sides)
    assert totals in smolder("render", "saved.smol", "--format", "text").stdout
    assert "1,082 samples → 812 samples\n" in diff("--format", "text", "--no-normalize", **sides)


def test_reversed_it_colours_the_function_and_not_the_process(diff):
    graph = FlameGraph(diff("--format", "svg", "--reverse"))
    assert [tint(graph[name]) for name in ("all", "steady", "grows", "shrinks", "gone")] == [
        "none", "none", "red", "blue", "blue"]
    assert graph["grows"].title == "grows (70 samples, 35.00%; +25.00%)"


def test_programs_with_two_names_are_compared_by_function(diff):
    sides = {"before": "old;main;same 50\nold;main;a 50\n", "after": "new;main;same 50\nnew;main;b 50\n"}
    graph = FlameGraph(diff("--format", "svg", **sides))
    assert [tint(graph[name]) for name in ("old → new", "same", "b", "a")] == ["none", "none", "red", "blue"]
    assert "old;main;same 50 0\n" in diff(**sides), "folded text from folded text is difffolded.pl's"
    unrelated = FlameGraph(diff("--format", "svg", before="f;a 1\n", after="g;b 1\n"))
    assert [frame.name for frame in unrelated.frames] == ["all", "g", "b", "vanished", "f", "a"]


def test_recordings_of_two_builds_are_compared_by_function(can_sample, smolder, workload, tmp_path):
    for name in "app_old", "app_new":
        shutil.copy(workload("split.c"), tmp_path / name)
        smolder("record", "-F", "999", "-o", f"{name}.smol", "--", f"./{name}", 100)
    for roots in "comm", "pid":
        lines = smolder("diff", "app_old.smol", "app_new.smol", "--by", roots).stdout.splitlines()
        heavy, = [line for line in lines if re.search(r";work;heavy \d+ \d+$", line)]
        assert " → " in heavy.split(";")[0] and "0" not in heavy.split()[-2:]


def test_it_takes_exactly_two_files(smolder):
    assert "two files" in smolder("diff", "one", status=2).stderr
    assert "two files" in smolder("diff", "a", "b", "c", status=2).stderr


def test_a_filter_that_one_file_was_saved_through_is_not_said_of_the_other(smolder):
    for name, flags in ("part.smol", ["--focus", "parse"]), ("whole.smol", []):
        smolder("render", *flags, "-o", name, input="main;parse 3\nmain;send 5\n")

    def said(*words):
        return json.loads(smolder(*words, "--format", "json").stdout)["attributes"]["filter"]

    assert said("diff", "part.smol", "part.smol") == "stacks with parse"
    assert said("diff", "part.smol", "whole.smol") == 'stacks with parse in "before"'
    assert said("diff", "whole.smol", "part.smol") == 'stacks with parse in "after"'
    assert said("render", "part.smol", "part.smol") == "stacks with parse"
    for pair in ("part.smol", "whole.smol"), ("whole.smol", "part.smol"):
        assert said("render", *pair) == "several selections"
