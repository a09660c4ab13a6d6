import json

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
    assert graph["gone"].title == "gone (20 samples before, none now; -10.00%)"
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


def test_it_takes_exactly_two_files(smolder):
    assert "two files" in smolder("diff", "one", status=2).stderr
    assert "two files" in smolder("diff", "a", "b", "c", status=2).stderr
