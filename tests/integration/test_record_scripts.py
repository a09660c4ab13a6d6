"""A script that is over in a moment is named from its first samples."""
import pytest

SCRIPTS = {
    "python": (["/usr/bin/python3", "-IS", "-c"],
               "import time\ndef brief():\n    while time.process_time() < 0.3: pass\nbrief()"),
    "php": (["php", "-n", "-r"],
            "function brief() { while (getrusage()['ru_utime.tv_usec'] < 300000) "
            "for ($i = 0; $i < 20000; $i++); } brief();"),
    "ruby": (["ruby", "--disable-gems", "-e"],
             "def brief; 2000.times {} while Process.times.utime < 0.3; end; brief"),
    "node": (["node", "-e"],
             "function brief() { const end = process.cpuUsage().user + 300000; "
             "while (process.cpuUsage().user < end) for (let i = 0; i < 1e5; i++); } brief()"),
}


@pytest.mark.long
@pytest.mark.parametrize("language", SCRIPTS)
def test_a_third_of_a_second_is_named(as_root, record, language):
    """It yields to Smolder, so that a busy machine delays both. The interpreter's own start has no name."""
    command, script = SCRIPTS[language]
    folded = record("-F", 99, "nice", "-n", 5, *command, script).folded
    assert folded.where(lambda stack: any("brief (" in name for name in stack)).total >= 24, folded
