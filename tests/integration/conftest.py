"""These tests run on the developer's machine, so they sample only processes that they start."""
import subprocess

import pytest

from support.paths import SMOLDER
from support.programs import wait_until
from support.recording import OUTPUTS, RATE, Recording, is_sampling


@pytest.fixture
def record(smolder, tmp_path, can_sample):
    """record(*arguments) runs `smolder record` to its end, and returns the Recording."""
    def run(*arguments, **options):
        rate = [] if "--heap" in arguments else ["-F", RATE]
        return Recording(tmp_path, smolder("record", *rate, *OUTPUTS, *arguments, **options).stderr)
    return run


@pytest.fixture
def start_recording(spawn, tmp_path, can_sample):
    """Returns the running recorder. Its finish() waits for it, and returns the Recording."""
    def start(*arguments):
        recorder = spawn(SMOLDER, "record", "-F", RATE, *OUTPUTS, *arguments,
                         stderr=subprocess.PIPE, text=True)

        def finish(status=0):
            stderr = recorder.communicate(timeout=60)[1]
            assert status in (None, recorder.returncode), stderr
            return Recording(tmp_path, stderr)

        recorder.finish = finish
        wait_until(lambda: recorder.poll() is not None or is_sampling(recorder.pid), "sampling to start")
        return recorder
    return start
