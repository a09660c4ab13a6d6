"""What the daemon's pipeline costs on 64 busy CPUs, by replay. Exits with 1 if a target is missed."""
import json
import shlex
import sys
import tempfile

from support.paths import BUILD, WORKLOADS
from support.programs import run

COMPILE = f"g++ -O2 -DSLOW_TO_COMPILE -c {shlex.quote(str(WORKLOADS / 'templates.cc'))} -o /dev/null"
LOADS = [("python3", 0.10, ["/usr/bin/python3", WORKLOADS / "busy.py"]),
         ("C++ compiles", 0.25, ["sh", "-c", f"while {COMPILE}; do :; done"])]
# 64 rings of 2 MiB hold 31 samples each, and wake the collector when they are half full.
SECONDS_UNTIL_LOSS = 15 / 99


def measure(name, most, command):
    with tempfile.TemporaryDirectory() as folder:
        result = json.loads(run(BUILD / "tests/bench/replay_collector", folder, *command, timeout=600).stdout)
    for when, costs in result.items():
        print(f"{name}, {when}: collecting {costs['collecting']:.1%}, naming {costs['naming']:.1%} and "
              f"saving {costs['saving']:.1%} of a core; "
              f"0.1 s of events took at most {costs['longest_drain']:.3f} s; "
              f"{costs['kept']:,} of {costs['replayed']:,} samples kept, {costs['truncated']:,} truncated")
    later = result["later"]
    met = (later["collecting"] + later["naming"] + later["saving"] < most
           and all(costs["kept"] == costs["replayed"] and costs["longest_drain"] < SECONDS_UNTIL_LOSS
                   for costs in result.values()))
    print(f"{name}: under {most:.0%} and nothing lost: {'yes' if met else 'MISSED'}", flush=True)
    return met


if __name__ == "__main__":
    sys.exit(not all([measure(*load) for load in LOADS]))
