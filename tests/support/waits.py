"""The workloads that wait."""
import contextlib
import subprocess

from support.programs import background, build_workload


def measured(output):
    """Maps each function of waits.c to its microseconds (off the CPU, in all)."""
    rows = (line.split() for line in output.splitlines())
    return {name: (int(off_cpu), int(whole)) for name, off_cpu, whole in rows}


@contextlib.contextmanager
def idlers(*arguments, wrapper=()):
    """Runs tests/workloads/idlers.c, and yields it once its threads have started."""
    with background(*wrapper, build_workload("idlers.c"), *arguments, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        yield process
