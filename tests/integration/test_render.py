"""smolder render, with flamegraph.pl's flags and the output options."""
import collections
import json
import os
import random
import re
from xml.etree import ElementTree

import pytest

from support.flame_graph import FlameGraph
from support.folded import Folded
from support.programs import wait_until

STACKS = "main;work;hash 60\nmain;read;sys_read_[k] 30\nmain 9\nmain;tiny 1\n"


@pytest.fixture
def draw(smolder):
    return lambda *flags, stacks=STACKS: FlameGraph(smolder("render", *flags, input=stacks).stdout)


def test_frames_are_as_wide_as_their_counts(draw):
    graph = draw()
    assert graph.text("title") == "Flame Graph"
    assert [(frame.name, frame.x, frame.width) for frame in graph.frames] == [
        ("all", 10, 1180), ("main", 10, 1180), ("read", 116.2, 354), ("sys_read", 116.2, 354),
        ("tiny", 470.2, 11.8), ("work", 482, 708), ("hash", 482, 708)]
    assert graph["work"].title == "work (60 samples, 60.00%)"
    assert graph["main"].y - graph["work"].y == 16


def test_sizes_and_words(draw):
    graph = draw("--title", "T <&>", "--subtitle", "S", "--width", "520", "--height", "30",
                 "--fontsize", "20", "--fontwidth", "4", "--fonttype", 'A "B"', "--countname", "bytes",
                 "--nametype", "Stage:", "--factor", "0.5")
    assert (graph.text("title"), graph.text("subtitle")) == ("T <&>", "S")
    assert [graph.root.get(key) for key in ("width", "font-size", "font-family")] == ["520", "20", 'A "B"']
    assert (graph["work"].width, graph["main"].y - graph["work"].y) == (300, 30)
    assert graph["tiny"].title == "tiny (0.5 bytes, 1.00%)"
    assert (graph["main"].label, graph["work"].label, graph["tiny"].label) == ("main", "w..", "")
    assert graph.element("frames").get("data-name-type") == "Stage:"


@pytest.mark.parametrize("minimum, drawn", [("11.8", True), ("12", False), ("1%", True), ("1.5%", False)])
def test_minwidth(draw, minimum, drawn):
    assert ("tiny" in draw("--minwidth", minimum).source) == drawn


def test_total_sets_the_scale_unless_it_is_too_small(draw, smolder):
    assert draw("--total", "200")["work"].title == "work (60 samples, 30.00%)"
    result = smolder("render", "--total", "50", input=STACKS)
    assert "--total is less" in result.stderr
    assert FlameGraph(result.stdout)["work"].width == 708


def test_reverse_and_inverted_by_their_abbreviations(draw):
    graph = draw("--rev", "--invert", "--color=java")
    assert graph.text("title") == "Icicle Graph"
    assert graph["all"].y < graph["hash"].y < graph["work"].y


def test_flamechart_keeps_the_order_and_merges_only_neighbours(draw):
    graph = draw("--flamechart", "--width", "120", stacks="m;z 10\nm;z 10\nm;a 30\nm 10\nm;z 40\n")
    assert [(frame.name, frame.x - 10, frame.width) for frame in graph.frames[1:]] == [
        ("m", 0, 100), ("z", 0, 20), ("a", 20, 30), ("z", 60, 40)]


def test_colours_are_stable_and_tell_kinds_apart(draw):
    stacks = "f 1\nf_[k] 1\nf_[j] 1\nf_[i] 1\n"
    assert len({frame.color for frame in draw(stacks=stacks).frames if frame.name == "f"}) == 4
    assert draw()["hash"].color == draw("--hash", stacks="x;hash 1\n")["hash"].color
    assert draw("--random").source != draw("--random").source


@pytest.mark.parametrize("palette, name, hue", [
    ("hot", "f", "red"), ("mem", "f", "green"), ("io", "f", "blue"), ("red", "f", "red"),
    ("green", "f", "green"), ("blue", "f", "blue"), ("java", "java/util/Map.get", "green"),
    ("java", "f_[j]", "green"), ("java", "f", "red"), ("js", "f /srv/app.js:1", "green"),
    ("perl", "Perl_pp_add", "green"), ("chain", "f", "blue")])
def test_palettes(draw, palette, name, hue):
    color = draw("--colors", palette, stacks=f"{name} 1\n").frames[1].color
    assert ["red", "green", "blue"][color.index(max(color))] == hue


def test_remaining_palettes_and_backgrounds(draw):
    assert len({draw("--colors", name)["work"].color for name in ("aqua", "yellow", "purple", "orange")}) == 4
    chain = draw("--colors", "chain", stacks="a;--;b 1\n")
    assert chain["b"].color == draw("--colors", "wakeup", stacks="b 1\n")["b"].color
    assert 'stop-color="#102030"' in draw("--bgcolors", "#102030").source


def test_cp_keeps_colours_between_graphs(draw, tmp_path):
    (tmp_path / "palette.map").write_text("operator->->rgb(1,2,3)\r\n")
    first = draw("--cp", "--colors", "mem")
    second = draw("--cp", "--colors", "io", stacks=STACKS + "operator-> 10\n")
    assert second["work"].color == first["work"].color
    assert second["operator->"].color == (1, 2, 3)


def test_files_of_names_may_mark_kernel_frames(draw, tmp_path):
    (tmp_path / "palette.map").write_text("sys_read_[k]->rgb(1,2,3)\n")
    (tmp_path / "attributes").write_text("sys_read_[k]\ttitle=Kernel\n")
    frame = draw("--cp", "--nameattr=attributes")["sys_read"]
    assert (frame.color, frame.title) == ((1, 2, 3), "Kernel")


@pytest.mark.parametrize("encoding, line_end", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_nameattr_however_it_was_saved(draw, smolder, tmp_path, encoding, line_end):
    text = line_end.join(["# Links", "main\t", "", "work\ttitle=Größe"])
    (tmp_path / "attributes").write_bytes(text.encode(encoding))
    assert draw("--nameattr=attributes")["work"].title == "Größe"
    (tmp_path / "attributes").write_bytes(text.replace("\tt", " t").encode(encoding))
    assert "attributes:4: no tab" in smolder("render", "--nameattr=attributes", input=STACKS, status=1).stderr


def test_a_flag_that_no_output_obeys_is_pointed_out(smolder):
    assert "--reverse applies only" in smolder("render", "--reverse", "--format=folded", input=STACKS).stderr
    warnings = smolder("render", "--reverse", "--total=200", "--format=html", input=STACKS).stderr
    assert warnings == "smolder: warning: --total applies only to SVG output\n"
    assert smolder("render", "--reverse", "--format=tree", input=STACKS).stderr == ""


def test_nameattr_notes_and_encoding(smolder, tmp_path):
    (tmp_path / "attributes").write_text("work\thref=page?a=1&b=2\ttitle=Busy\tclass=mine\n")
    svg = smolder("render", "--nameattr", "attributes", "--notes", "a --> b-", "--encoding", "ISO-8859-1",
                  input=(STACKS + "größe€ 50\n").encode()).stdout
    graph = FlameGraph(svg)
    assert graph["work"].title == "Busy"
    assert graph["work"].element.get("{http://www.w3.org/1999/xlink}href") == "page?a=1&b=2"
    assert graph["größe€"].label == "größe€"
    assert b'encoding="ISO-8859-1"' in svg and b"NOTES: a " in svg


@pytest.mark.parametrize("flags, message", [
    (["--colors", "pink"], "unknown palette"), (["--bgcolors", "#12"], "unknown background"),
    (["--width", "nan"], "not a number"), (["--minwidth", "-1"], "not a number"),
    (["--font", "x"], "ambiguous"), (["--foc", "x"], "unknown option"),
    (["-title", "x"], "Write --title, with two"), (["-color=java"], "Write --colors, with two"),
    (["--encoding", 'x"'], "cannot write SVG"),
    (["--value", "bytes"], "no value 'bytes'"), (["--by", "colour"], "no label 'colour'")])
def test_bad_usage(smolder, flags, message):
    result = smolder("render", *flags, input=STACKS, status=2)
    assert message in result.stderr and result.stdout == ""


def test_empty_input_is_an_error_and_an_empty_view_a_warning(smolder):
    assert smolder("render", input="", status=1).stdout == ""
    result = smolder("render", "--focus", "absent", input=STACKS)
    assert "no samples pass the filters" in result.stderr
    assert FlameGraph(result.stdout).frames == []


def test_random_stacks_agree_in_every_format(smolder, tmp_path):
    generator = random.Random(5)
    names = ["f", "f.cold", "f g", "f_[k]", "<a>&'\"", "]]>", "é", "g"]
    stacks = collections.Counter()
    for _ in range(400):
        stacks[("top", *generator.choices(names, k=generator.randrange(6)))] += generator.randrange(1, 2**40)
    halves = [list(stacks.items())[start::2] for start in (0, 1)]
    for name, half in zip("ab", halves):
        (tmp_path / name).write_text("".join(f"{';'.join(stack)} {count}\n" for stack, count in half))
    smolder("render", "a", "b", "-o", "out.folded", "-o", "out.json", "-o", "out.svg")

    assert (tmp_path / "out.folded").read_text() == "".join(
        f"{stack} {count}\n" for stack, count in sorted((";".join(key), n) for key, n in stacks.items()))
    functions = {row["function"]: row for row in json.loads((tmp_path / "out.json").read_text())["functions"]}
    for name in ("g", "]]>", "<a>&'\""):
        assert functions[name]["total"] == Folded(stacks).count(name)
        assert functions[name]["self"] == sum(count for stack, count in stacks.items() if stack[-1] == name)
    assert f"({sum(stacks.values()):,} samples" in FlameGraph((tmp_path / "out.svg").read_text())["top"].title


def test_broken_names_leave_every_output_valid(smolder, tmp_path):
    stacks = b"main;a\xff\x1b[2Jb\xef\xbf\xbe 1\n"
    smolder("render", "-o", "a.svg", "-o", "a.json", "-o", "a.txt", input=stacks)
    ElementTree.parse(tmp_path / "a.svg")
    assert json.loads((tmp_path / "a.json").read_bytes())["total"] == 1
    assert not re.search("[\x00-\x09\x0b-\x1f]", (tmp_path / "a.txt").read_text(encoding="utf-8"))


def test_a_full_device_fails_but_other_outputs_are_written(smolder, tmp_path):
    result = smolder("render", "-o", "/dev/full", "-o", "a.folded", input=STACKS, status=1)
    assert "cannot write /dev/full: No space left" in result.stderr
    assert Folded.read(tmp_path / "a.folded").total == 100


def test_dev_stdout_appends_like_any_redirection(smolder, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    with open(tmp_path / "log", "a") as log:
        smolder("render", "-o", "/dev/stdout", "--format", "folded", input="f 1\n", stdout=log)
    assert (tmp_path / "log").read_text() == "earlier\nf 1\n"


def test_open_hands_a_file_to_the_browser(smolder, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\ncp "$1" copy && mv copy opened\n')
    browser.chmod(0o755)
    environment = {**os.environ, "BROWSER": str(browser), "TMPDIR": str(tmp_path)}
    environment.pop("SUDO_USER", None)
    assert smolder("render", "--open", "--format", "svg", input=STACKS, env=environment).stdout == ""
    wait_until((tmp_path / "opened").exists, "the browser")
    assert FlameGraph((tmp_path / "opened").read_text())["work"].width == 708


def test_a_name_that_extends_the_usual_callee_is_another_frame(smolder):
    stacks = "a;f;x 1\n" * 3 + "a;f_[k];x 1\na;fg;x 1\na;f 1\n"
    assert smolder("render", "--format", "folded", input=stacks).stdout == (
        "a;f 1\na;f;x 3\na;f_[k];x 1\na;fg;x 1\n")


def test_record_takes_the_drawing_flags(smolder, can_sample, tmp_path):
    smolder("record", "--title", "Mine", "--width", "700", "-o", "a.svg", "--", "true")
    graph = FlameGraph((tmp_path / "a.svg").read_text())
    assert (graph.text("title"), graph.root.get("width")) == ("Mine", "700")


@pytest.mark.parametrize("flag, kept", [("--focus", "std::map<int, long>::find 3"), ("--ignore", "find 5")])
def test_a_short_name_can_be_pasted_into_a_filter(smolder, flag, kept):
    stacks = "main;std::map<int, long>::find 3\nmain;find 5\n"
    result = smolder("render", flag, "std::map<…>::find", "--format=folded", input=stacks)
    assert result.stdout == f"main;{kept}\n"
