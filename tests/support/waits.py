"""What tests/workloads/waits.c measured of itself."""


def measured(output):
    """Maps each function to its microseconds (off the CPU, in all)."""
    rows = (line.split() for line in output.splitlines())
    return {name: (int(off_cpu), int(whole)) for name, off_cpu, whole in rows}
