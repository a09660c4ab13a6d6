"""The functions of Debian's stripped CPython."""
import shutil

import pytest

from support.python import CHAINS, SHAPES, frame, split_of


@pytest.mark.parametrize("shape", ["plain", "generators", "through_c", "released", "forked"])
def test_chain_and_split(record, tmp_path, shape):
    script = shutil.copy(SHAPES, tmp_path)
    recording = record("--", "python3", "-IS", script, shape, 4000, 5)
    # In that shape the main thread only starts others and sleeps, which is dear under emulation.
    folded = recording.folded.where(lambda stack: frame("released", file=script) not in stack)
    share, heavy = split_of(folded, CHAINS[shape], file=script)
    print(f"{shape}: chain {share:.2%}, heavy {heavy:.2%}\n{recording.stderr}")
    assert share >= 0.98 and heavy == pytest.approx(0.75, abs=0.04), recording
    assert not recording.folded.through(frame("heavy", file=script)).count("_PyEval_EvalFrameDefault")
