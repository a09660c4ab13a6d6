"""usage: shapes.py SHAPE MILLISECONDS [SECONDS TO WAIT FIRST]

Reaches run() by the way that SHAPE names. That spends 3/4 of its time in heavy() and 1/4 in light().
Meanwhile the process is called "working". It imports only C, so that no stack has a path in it.
"""
import _thread
import itertools
import os
import sys
import time


def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        total = 0
        for number in range(300):
            total += number


def heavy():
    burn(0.03)


def light():
    burn(0.01)


def run(*_):
    rename("working")
    for _ in range(int(sys.argv[2]) // 40):
        heavy()
        light()
    os._exit(0)


def rename(name):
    comm = os.open("/proc/self/comm", os.O_WRONLY)
    os.write(comm, name.encode())
    os.close(comm)


def plain():
    run()


def producer():
    yield run()


def relay():
    yield from producer()


def generators():
    list(relay())


async def handler():
    run()


async def dispatch():
    await handler()


def coroutines():
    dispatch().send(None)


def through_c():
    import ctypes
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(run)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, compare)


class Größe:
    def __init__(self, is_due):
        if is_due:
            self.测量()

    def 测量(self):
        run()


def methods():
    for number in range(100):
        Größe(number == 99)


def squeeze(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        compressor.compress(NOISE)


def released():
    """It runs in C without the GIL, which another thread keeps taking, behind many newer threads."""
    global burn, compressor
    import zlib
    burn, compressor = squeeze, zlib.compressobj()
    _thread.start_new_thread(plain, ())
    for _ in range(40):
        _thread.start_new_thread(time.sleep, (600,))
    while True:
        time.sleep(0.05)


def forked():
    if os.fork():
        os.wait()
    else:
        run()


def descend(depth):
    descend(depth - 1) if depth else run()


def deep():
    descend(900)


def too_deep():
    sys.setrecursionlimit(10000)
    descend(3000)


def redefine():
    """Each round frees its functions, so that the next round's take their addresses."""
    for number in itertools.count(10000):
        names = {}
        source = "def inner#(): sum(range(9999))\ndef outer#(): inner#()\nouter#()"
        exec(compile(source.replace("#", str(number)), f"file{number}", "exec"), names)
        names.clear()
        if time.process_time() > int(sys.argv[2]) / 1000:
            break


def doze():
    time.sleep(0.3)


def hoard():
    return [bytearray(1 << 20) for _ in range(100)]


def knock():
    for _ in range(3000):
        os.getppid()


def kinds():
    os.getppid()
    doze()
    kept = hoard()
    knock()
    os._exit(not kept)


burn = spin
NOISE = os.urandom(4096)
time.sleep(float(sys.argv[3]) if sys.argv[3:] else 0.2)
globals()[sys.argv[1]]()
