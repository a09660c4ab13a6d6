"""usage: count_results.py FAILED_STAGES FOLDER...

Prints one closing line for the JUnit files in the folders.
"""
import collections
import sys
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main(failed_stages: str, *folders: str) -> None:
    reports = [report for folder in folders for report in Path(folder).glob("*.xml")]
    counts = collections.Counter(
        outcome(case) for report in reports for case in ElementTree.parse(report).iter("testcase"))
    # A build or a linter can fail without any test failing.
    failed = max(counts["failed"], int(failed_stages))
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {failed} failed{skipped}")


if __name__ == "__main__":
    main(*sys.argv[1:])
