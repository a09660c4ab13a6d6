"""What smolderd costs with two busy processes of one runtime. Exits with 1 if a target is missed."""
import argparse
import contextlib
import subprocess
import sys
import tempfile

from daemon import cpu_share, growth, peak_memory, watch
from support import php, python, ruby
from support.daemon import Daemon
from support.paths import WORKLOADS
from support.programs import background
from targets import check

# Each gives a command that stays busy until it is killed.
COMMANDS = {
    "php": lambda: php.php_command("through_c", 10 ** 9, mode="tracing"),
    "python": lambda: [python.DEBIAN, python.PYTHON / "library.py"],
    "ruby": lambda: [ruby.find_ruby(ruby.DEBIAN), ruby.RUBY / "library.rb"],
    "node": lambda: ["node", WORKLOADS / "node/split.js", 10**9],
}


def measure(name, seconds):
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        pids = [stack.enter_context(background(*COMMANDS[name](), stdout=subprocess.DEVNULL)).pid
                for _ in range(2)]
        daemon = stack.enter_context(Daemon(scratch, "-p", ",".join(map(str, pids))))
        statuses = watch(daemon, seconds)
        folded = daemon.folded(f"since={seconds}s")
    named = folded.where(lambda stack: any(frame.endswith(")_[j]") for frame in stack)
                         and not any(frame.startswith(("[truncated]", "[unknown")) for frame in stack))
    print(f"{name}: {growth(statuses, 'quality', 'samples'):,} samples")
    return [check("CPU, % of the time sampled", cpu_share(statuses), 0.2),
            check("Peak summed PSS, MB", peak_memory(statuses), 64),
            check("Stacks that are not whole and named, %", 100 * (1 - named.total / folded.total), 5)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(COMMANDS)}; the default is all")
    parser.add_argument("--seconds", type=int, default=120, help="after a minute of warm-up")
    options = parser.parse_args()
    results = [result for name in options.names or COMMANDS for result in measure(name, options.seconds)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
