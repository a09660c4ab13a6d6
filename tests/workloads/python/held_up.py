"""held_up.py log|pool|child: a server with a thread for each client, held up while the file `hold` exists."""
import http.server
import os
import socket
import subprocess
import sys
import threading
import time

import urllib3


def is_held():
    return os.path.exists("hold")


def start(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def in_child(function, *arguments):
    """It ends with this process, which has the other end of a pipe."""
    alive, parent = os.pipe()
    if os.fork() == 0:
        os.close(parent)
        start(function, *arguments)
        os.read(alive, 1)
        os._exit(0)


class Origin(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.send_header("Content-Length", "1")
        self.end_headers()
        self.wfile.write(b"x")


def collect_log():
    while True:
        time.sleep(0.1) if is_held() else os.read(log_reader, 65536)


def browse(connection):
    while connection.send(b"?") and connection.recv(1):
        time.sleep(0.04)


def write_log():
    os.write(log, b"x" * 2000)


def look_up():
    pool.request("GET", "/")


def convert():
    if is_held():
        subprocess.run(["sleep", "0.5"], check=True)


def handle(connection, step):
    while connection.recv(1):
        sum(number * number for number in range(10000))
        step()
        connection.send(b"!")


log_reader, log = os.pipe()
origin = http.server.HTTPServer(("127.0.0.1", 0), Origin)
pool = urllib3.HTTPConnectionPool(*origin.server_address, maxsize=1, block=True)
pairs = [socket.socketpair() for _ in range(3)]
in_child(origin.serve_forever)
in_child(collect_log)
for _, client in pairs:
    in_child(browse, client)
for served, _ in pairs:
    start(handle, served, {"log": write_log, "pool": look_up, "child": convert}[sys.argv[1]])
while True:
    time.sleep(0.1)
    if sys.argv[1] == "pool" and is_held():
        unread = pool.request("GET", "/", preload_content=False)
        while is_held():
            time.sleep(0.1)
        unread.read()
