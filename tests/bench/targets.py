"""Printing a figure beside its target."""
import statistics
from pathlib import Path

MOST_GROWTH = 1.15


def add_beside_option(parser):
    parser.add_argument("--beside", metavar="BUILD", action="append", default=[],
                        type=lambda folder: Path(folder).resolve(),
                        help="also measure the programs in BUILD/bin, for comparison. Repeatable")


def check(name, value, limit):
    print(f"{name}: {value:,.4g} (at most {limit:,.4g}: {'met' if value <= limit else 'MISSED'})", flush=True)
    return value <= limit


def check_flat(name, values):
    third = max(len(values) // 3, 1)
    first, last = statistics.median(values[:third]), statistics.median(values[-third:])
    print(f"{name}: {first:.0f} in the first third, {last:.0f} in the last, at most {max(values):.0f}")
    return check("  Last over first", last / first, MOST_GROWTH)
