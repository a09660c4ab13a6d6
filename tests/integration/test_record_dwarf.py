"""Lines and inlined frames in profiles, and what is left of them when the debug data or the helper fails."""
import contextlib
import os
import random
import shutil
import signal
import threading
from pathlib import Path

import pytest

from support import inlines
from support.programs import read_threads, run

INLINED = ("main", "outer", "middle_[i]", "inner_[i]", "landmark")
PLAIN = ("main", "outer", "landmark")


def test_inlined_frames_are_shown_unless_turned_off(record):
    assert record(inlines.shared_build(), 200).folded.share(*INLINED) > 0.8
    folded = record("--no-inline", inlines.shared_build(), 200).folded
    assert folded.share(*PLAIN) > 0.8 and not any(frame.endswith("_[i]") for frame in folded.frames)


def test_a_function_inlined_into_itself_keeps_its_public_name(record, as_root):
    folded = record("-F", 999, "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50").folded
    assert folded.count("read") and not any("libc_read" in frame for frame in folded.frames)


def test_lines(record):
    chain = inlines.expected_chain()
    inner, middle, outer = (f"{name} ({Path(file).name}:{line})" for name, file, line in chain)
    folded = record("--lines", inlines.shared_build(), 200).folded
    assert folded.share(outer, f"{middle}_[i]", f"{inner}_[i]") > 0.8


def test_private_dwo_files_reach_the_helper(tmp_path, record):
    program = inlines.build(tmp_path, "g++ -x c++ -gsplit-dwarf").rename(tmp_path / "released")
    (tmp_path / "saved").mkdir()
    for dwo in tmp_path.glob("*.dwo"):
        dwo.rename(tmp_path / "saved" / dwo.name).chmod(0o600)
    inlines.build(tmp_path, "gcc -gsplit-dwarf")
    assert record("--debug-dir", "saved", program, 200).folded.share(*INLINED) > 0.8
    recording = record(program, 200)
    assert recording.folded.share(*PLAIN) > 0.8 and ".dwo file is missing" in recording.stderr


def test_the_helper_drops_ambient_capabilities(build_dir, as_root):
    capabilities = "+dac_read_search"
    result = run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps={capabilities}",
                 f"--ambient-caps={capabilities}", build_dir / "tests/unit/symbol_helper_test",
                 "the_helper_has_no_privileges*", env={**os.environ, "TMPDIR": "/tmp"})
    assert "[  PASSED  ] 1 test(s)" in result.stderr


def helpers_of(pid):
    for children in read_threads(pid, "children").values():
        for child in children.split():
            if Path(f"/proc/{child}/comm").read_text() == "smolder-symbols\n":
                yield int(child)


@pytest.mark.long
@pytest.mark.parametrize("kills", [1, 1000])
def test_killing_the_helper_still_gives_a_profile(start_recording, kills):
    recorder = start_recording("--capture", "perf", "python3.11d", "-c",
                               "sum(i * i for i in range(3_000_000))")
    killed, is_over = set(), threading.Event()

    def kill_helpers():
        while len(killed) < kills and not is_over.wait(0.0005):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                for helper in helpers_of(recorder.pid):
                    os.kill(helper, signal.SIGKILL)
                    killed.add(helper)

    killer = threading.Thread(target=kill_helpers)
    killer.start()
    try:
        recording = recorder.finish()
    finally:
        is_over.set()
        killer.join()
    assert killed and recording.folded.share("main", "_PyEval_EvalFrameDefault") > 0.8
    assert ("the symbol helper" in recording.stderr) == (kills > 1)


def damage(program, section, seed):
    """Overwrites a few runs of bytes in one section. The program still runs, under a build id of its own."""
    generator = random.Random(f"{section}{seed}")
    content, places = bytearray(program.read_bytes()), inlines.sections(program)
    offset, size = places[section]
    for _ in range(generator.choice([1, 4, 30])):
        start = offset + generator.randrange(size - 4)
        content[start:start + 4] = generator.choice([b"\xff" * 4, bytes(4), generator.randbytes(4)])
    note_end = sum(places[".note.gnu.build-id"])
    content[note_end - 8:note_end] = generator.randbytes(8)
    return content


def test_damaged_copies_cost_only_their_own_detail(tmp_path, record):
    intact = inlines.copy_to(tmp_path)
    run("objcopy", "--compress-debug-sections=zlib", intact, tmp_path / "packed")
    copies = [damage(original, f".debug_{section}", seed) for original in [intact, tmp_path / "packed"]
              for section in ["info", "abbrev", "line", "str", "rnglists"] for seed in range(2)]
    copies.append(damage(intact, ".debug_info", "cut")[:sum(inlines.sections(intact)[".debug_info"]) - 99])
    for number, content in enumerate(copies):
        shutil.copy(intact, tmp_path / f"copy{number}").write_bytes(content)

    recording = record("sh", "-c", 'for copy in ./copy*; do $copy 20; done; ./program 100')
    assert recording.folded.under("program").share(*INLINED) > 0.7
    for number in range(len(copies) - 1):
        assert recording.folded.under(f"copy{number}").count("main", "landmark")
    assert recording.folded.under(f"copy{len(copies) - 1}").total
    assert "its DWARF is damaged" in recording.stderr
