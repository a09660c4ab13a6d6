"""A Flask application with an upstream and a cache, and with a main the clients that keep it busy.

Files in the current folder are its switches, so that a fault needs no restart.
"""
import http.server
import os
import random
import sys
import threading
import time
import urllib.request

import flask

application = flask.Flask(__name__)
PAGE = application.jinja_env.from_string("{% for row in rows %}<li>{{ row }}{% endfor %}")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
kept = []


def fetch_price():
    with OPENER.open(os.environ["UPSTREAM"]) as reply:
        return reply.read()


@application.route("/price")
def price():
    return fetch_price()


@application.route("/page")
def page():
    if os.path.exists("leak"):
        kept.append(b"x" * 300_000)
    return PAGE.render(rows=range(8000))


class Upstream(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.5 if os.path.exists("slow") else 0)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"42")

    def log_message(self, *_):
        pass


def browse(url):
    while True:
        time.sleep(random.uniform(0.05, 0.15) * (20 if os.path.exists("lull") else 1))
        with OPENER.open(url) as reply:
            reply.read()


if __name__ == "__main__":
    if sys.argv[1] == "upstream":
        http.server.ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Upstream).serve_forever()
    for _ in range(4):
        threading.Thread(target=browse, args=sys.argv[2:3]).start()
