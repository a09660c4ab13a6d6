"""A Flask application in which one handler is slow."""
import flask

application = flask.Flask(__name__)
PAGE = application.jinja_env.from_string("{% for row in rows %}<li>{{ row.name }}{% endfor %}")


def slow_checksum():
    total = 0
    for number in range(6000):
        total = (total * 31 + number) % 65521
    return total


@application.route("/")
def index():
    rows = [{"name": f"item {number}"} for number in range(20)]
    return flask.jsonify(page=PAGE.render(rows=rows), checksum=slow_checksum())
