"""usage: library.py [turns]

Runs a mix of the standard library's own Python until it is killed. With turns, it does one round for each
line of input, and prints how long that took, less the time for which it waited for a CPU.
"""
import ast
import difflib
import io
import pprint
import sys
import textwrap
import time
import tokenize

with open(textwrap.__file__) as file:
    SOURCE = file.read()
TREE = ast.parse(SOURCE)


def one_round():
    tokens = [token.string for token in tokenize.generate_tokens(io.StringIO(SOURCE).readline)]
    difflib.SequenceMatcher(None, SOURCE[:3000], ast.unparse(TREE)[:3000]).ratio()
    textwrap.fill(SOURCE)
    pprint.pformat(tokens)


def clock():
    with open("/proc/self/schedstat") as statistics:
        return time.monotonic() - int(statistics.read().split()[1]) / 1e9


while len(sys.argv) == 1:
    one_round()
for _ in sys.stdin:
    started = clock()
    one_round()
    print(clock() - started, flush=True)
