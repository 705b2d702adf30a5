"""Counts the causes in the folder that fuzz_causes.sh fills."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

TIMED_OUT = 124


def is_confirmed(finding: dict[str, Any]) -> bool:
    """The last build of run.sh fails as the finding says, and the other, if any, does not."""
    log = Path(f"bug{finding['id']}.txt").read_text()
    before, found, after = log.partition("== the build that fails")
    status = int(log.split()[-1])
    if not found:
        return False
    if finding["verdict"] == "compiler-crash":
        return status == TIMED_OUT or status > 128
    return status == 1 and "WRONG" not in before and "right" not in after.split()


def most_different(causes: list[set[str]], differ: Callable[..., object]) -> int:
    """The size of the largest set of causes of which every two differ."""

    @cache
    def search(left: frozenset[int]) -> int:
        if not left:
            return 0
        alike = {
            a: {b for b in left if a == b or not differ(causes[a], causes[b])}
            for a in left
        }
        # A largest set has a cause, or one that is like it.
        return 1 + max(search(left - alike[a]) for a in min(alike.values(), key=len))

    return search(frozenset(range(len(causes))))


run = json.loads(Path("result.json").read_text())
confirmed = {finding["kernel"] for finding in run["findings"] if is_confirmed(finding)}
for cause in run["causes"]:
    mark = "" if cause["kernel"] in confirmed else ", NOT CONFIRMED"
    print(
        f"{cause['kernel']}: {cause['instructions']} instructions, {cause['variants']} variants{mark}"
    )
print(f"{run['programs']} programs in {run['seconds']:.0f} s, {run['failing']} failing")
total = len(run["findings"])
print(
    f"{total} findings, {len(confirmed)} confirmed, {len(run['left_out'])} programs left out"
)
if total:
    print(
        f"median: {median(c['instructions'] for c in run['causes'])} instructions,",
        f"{median(c['reduce_seconds'] for c in run['causes']):.2f} s to reduce",
    )
    telling = [set(c["telling"]) for c in run["causes"] if c["kernel"] in confirmed]
    for rule, differ in (
        ("share no operation but glue", lambda a, b: not a & b),
        ("each need an operation that the other lacks", lambda a, b: a - b and b - a),
    ):
        count = most_different(telling, differ)
        print(f"{count} causes {rule}; the other findings are {1 - count / total:.0%}")
