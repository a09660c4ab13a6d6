"""Keeps a Python interpreter busy with a mix of work until it is killed."""
import json
import re


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def shuffle_data():
    records = [{"id": number, "name": f"item {number * 7919 % 1000}"} for number in range(500)]
    text = json.dumps(sorted(records, key=lambda record: record["name"]))
    return len(re.findall(r"item \d*7", text)) + len(json.loads(text))


print("ready", flush=True)
while True:
    fibonacci(18)
    shuffle_data()
