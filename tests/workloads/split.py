"""usage: split.py MILLISECONDS alone|forked

Spends three quarters of them in heavy() and one quarter in light(), with C between their callers.
"""
import os
import pathlib
import sys
import time


def spin(rounds):
    total = 0
    for number in range(rounds):
        total += number


def heavy():
    spin(150000)


def light():
    spin(50000)


def middle(_):
    heavy()
    light()


def outer():
    if sys.argv[2] == "forked" and os.fork():
        os.wait()
        return
    while time.process_time() < int(sys.argv[1]) / 1000:
        list(map(middle, [0]))


outer()
pathlib.Path(f"/tmp/perf-{os.getpid()}.map").unlink(missing_ok=True)
