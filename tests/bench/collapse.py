"""What collapsing 125 MB of perf text costs. Exits with 1 if a target is missed.

Debian lacks stackcollapse-perf.pl. A twenty-fifth of its time is 2.4% of what flamegraph.pl takes
on a folded file of that size, so that is the peer.
"""
import random
import sys

from support.paths import SMOLDER

from record import check
from render import FLAMEGRAPH, FUNCTIONS, LARGER, MOST_GROWTH, SHAPES, draw, main, write_stacks

STACKS = 200_000
SIZE = 125_000_000
MOST_TIME_BESIDE_PERL = 0.024
MODULES = ["/usr/sbin/server", "/usr/lib/x86_64-linux-gnu/libc.so.6", "[kernel.kallsyms]"]


def write_samples(path, size, usual):
    generator = random.Random(1)
    names = [f"module{number % 97:02}_{'abcdefghijklmnop'[:generator.randint(2, 16)]}_{number}"
             for number in range(FUNCTIONS)]
    frames = [[f"\t{0x7f0000000000 + number * 4096 + offset:16x} {name}+{offset:#x} ({MODULES[number % 3]})\n"
               for offset in generator.sample(range(4096), 8)] for number, name in enumerate(names)]
    with open(path, "w") as file:
        while size > 0:
            function, lines = 0, ["\n"]
            for _ in range(generator.randint(12, 28)):
                callee = 0 if generator.random() < usual else generator.randrange(1, 8)
                function = (function * 31 + callee * 977 + 1) % FUNCTIONS
                lines.append(frames[function][generator.getrandbits(3)])
            thread, cpu = 4000 + generator.randrange(16), generator.randrange(8)
            lines.append(f"server {thread} [{cpu:03}] {(2e9 - size) / 1e5:.6f}:   10101010 cpu-clock:ppp: \n")
            size -= file.write("".join(reversed(lines)))


def compare(shape, quick):
    print(f"\n| {shape} | Input | CPU time | Peak memory |\n|---|---|---|---|")
    write_stacks("input", STACKS, SHAPES[shape])
    perl = draw("flamegraph.pl", "perl", FLAMEGRAPH, "input")
    write_samples("input", SIZE, SHAPES[shape])
    smolder = draw("smolder collapse", SMOLDER, "collapse", "input", repeats=3)
    ratios = [("CPU time beside flamegraph.pl", smolder.seconds / perl.seconds, MOST_TIME_BESIDE_PERL)]
    if not quick:
        write_samples("input", SIZE * LARGER, SHAPES[shape])
        larger = draw("smolder collapse", SMOLDER, "collapse", "input", repeats=2)
        ratios += [("Time growth", larger.seconds / smolder.seconds, MOST_GROWTH),
                   ("Memory growth", larger.peak_mib / smolder.peak_mib, MOST_GROWTH)]
    return [check(*ratio) for ratio in ratios]


if __name__ == "__main__":
    sys.exit(main(__doc__, compare))
