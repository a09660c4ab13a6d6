import time


def alternate():
    total = 0
    for i in range(20000):
        total += i % 7
    time.sleep(0.05)


open("py.ready", "w").close()
while True:
    alternate()
