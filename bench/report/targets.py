"""The speed and memory that ferry aims for, and whether a run reaches them. Each is judged by its worst workload."""

import operator
from dataclasses import dataclass
from typing import Callable

from tables import REFERENCE, markdown, number, tenfold


@dataclass
class Bound:
    words: str
    holds: Callable
    worst: Callable


AT_LEAST = Bound("≥", operator.ge, min)
AT_MOST = Bound("≤", operator.le, max)


@dataclass
class Target:
    title: str
    workloads: list
    figure: Callable  # (results, workload) -> a number, or None if the run lacks a row
    bound: Bound
    limit: float
    unit: str = "×"
    goal: float = None


def large(shapes, heaps=("fresh",)):
    return [f"{shape}/large/{heap}" for shape in shapes for heap in heaps]


def ratio(above, below):
    return lambda results, workload: results.ratio(workload, above, below)


def against(call, way):
    return ratio(f"{call}/{way}", f"{call}/ferry")


def value(row, field="ms", scale=1):
    return lambda results, workload: (found := results.value(workload, row, field)) and found * scale


def microseconds_behind_pinned(results, workload):
    ferry, pinned = results.value(workload, "upload/ferry"), results.value(workload, "upload/pinned")
    return ferry and pinned and (ferry - pinned) * 1000


def slower_member_call(results, workload):
    times = [results.value(workload, f"{call}-member/ferry") for call in ("push", "pull")]
    return max(times) * 1000 if all(times) else None


def plan_bytes_an_array(results, workload):
    arrays = results.value(workload, "destroy/ferry", "arrays")
    return arrays and results.value(workload, "destroy/ferry", "plan_bytes") / arrays


def seconds_added(results, workload):
    times = results.value(workload, "compile/ferry"), results.value(workload, "compile/without")
    return (times[0] - times[1]) / 1000 if all(times) else None


def ten_among_more(results, workload):
    times = results.value(workload, "step/ten"), results.value(CELLS[0], "step/ten")
    return times[0] / times[1] if all(times) else None


def memory_after_churn(results, workload):
    fresh = results.value(workload, "churn/ferry", "fresh_bytes")
    return fresh and results.value(workload, "churn/ferry", "bytes") / fresh


CELLS = ["cells/50000/fresh", "cells/5000000/fresh"]
OUTBOXES = large(["outboxes"])
FRESH = large(REFERENCE)
AGED = large(REFERENCE, ["aged"])
GRAPH_HEAPS = ["fresh", "shuffled"]
SIZES = [
    f"{shape}/{size}/fresh" for shape in ("particles", "vertices") for size in "80KB 800KB 8MB 80MB 800MB 8GB".split()
]
NESTED = large(["nested-particles", "nested-vertices", "nested-floats"])
FOREIGN = large(["cudaMalloc-particles", "cudaMalloc-vertices"])
HASH_MAP = against("upload", "hash-map")

TARGETS = [
    Target("upload, fresh, against expert", FRESH, against("upload", "expert"), AT_LEAST, 1.6, goal=2),
    Target("upload, aged, against expert", AGED, against("upload", "expert"), AT_LEAST, 1.2, goal=2),
    Target("pull against expert", FRESH + AGED, against("pull", "expert"), AT_LEAST, 1.1, goal=1.8),
    Target("pull against pinned", FRESH, against("pull", "pinned"), AT_LEAST, 3),
    Target(
        "upload on one thread against pinned", FRESH, ratio("upload/pinned", "upload/threads-1"), AT_LEAST, 1, goal=1.3
    ),
    Target(
        "100 particles, time over pinned's",
        ["particles/small/fresh"],
        microseconds_behind_pinned,
        AT_MOST,
        15,
        " µs",
        0,
    ),
    Target("first call, 480 MB", large(["particles"]), value("first/ferry"), AT_MOST, 60, " ms", 30),
    Target("first call, 0.24 MB", ["particles/small/fresh"], value("first/ferry"), AT_MOST, 2, " ms", 1),
    Target("upload time for ten times the input", SIZES, tenfold("upload/ferry"), AT_MOST, 12, goal=10),
    Target("pull time for ten times the input", SIZES, tenfold("pull/ferry"), AT_MOST, 12, goal=10),
    Target("tree and graph against hash map", large(["tree", "graph"], GRAPH_HEAPS), HASH_MAP, AT_LEAST, 5),
    Target("fresh list against hash map", large(["list"]), HASH_MAP, AT_LEAST, 2),
    Target("shuffled list against hash map", large(["list"], ["shuffled"]), HASH_MAP, AT_LEAST, 1),
    Target(
        "nested vectors' time over raw pointers'", NESTED, ratio("upload/ferry", "upload/raw-pointers"), AT_MOST, 1.15
    ),
    Target("nested particles against vecmem", NESTED[:1], against("upload", "vecmem"), AT_LEAST, 10, goal=12),
    Target("nested vertices against vecmem", NESTED[1:2], against("upload", "vecmem"), AT_LEAST, 10, goal=25),
    Target(
        "virtual objects against `new` in a kernel",
        large(["virtual-objects"]),
        against("upload", "new-in-kernel"),
        AT_LEAST,
        5,
    ),
    Target("push against upload", FRESH + AGED, ratio("upload/ferry", "push/ferry"), AT_LEAST, 1),
    Target(
        "one float of 4 million structs against `cudaMemcpy2D`",
        large(["vertices"]),
        against("pull-member", "memcpy2D"),
        AT_LEAST,
        5,
    ),
    Target("a member of 100 structs", ["100-vertices/small/fresh"], slower_member_call, AT_MOST, 30, " µs"),
    Target(
        "download of 20,000 arrays against a `cudaMemcpy` each",
        FOREIGN,
        against("download", "memcpy-each"),
        AT_LEAST,
        20,
    ),
    Target("10 of 50,000 cells against all", CELLS[:1], ratio("step/whole", "step/ten"), AT_LEAST, 50, goal=150),
    Target("their time among 5 million over that", CELLS[1:], ten_among_more, AT_MOST, 2, goal=1.2),
    Target("1% of the cells against all", CELLS, ratio("step/whole", "step/percent"), AT_LEAST, 10, goal=30),
    Target("update against upload", CELLS, against("update", "upload"), AT_LEAST, 1, goal=1.3),
    Target("growables 5% full against their room", OUTBOXES, against("pull-live", "whole-room"), AT_LEAST, 3, goal=8),
    Target(
        "`try_push_back`'s time over `atomicAdd`'s",
        OUTBOXES,
        ratio("append/ferry", "append/atomicAdd"),
        AT_MOST,
        1.5,
        goal=1.1,
    ),
    Target("device memory after 100,000 updates over fresh", CELLS[:1], memory_after_churn, AT_MOST, 2, goal=1.3),
    Target("pinned staging", FRESH + AGED, value("destroy/ferry", "pinned_bytes", 1e-6), AT_MOST, 128, " MB", 64),
    Target("plan kept for each array", FRESH + AGED, plan_bytes_an_array, AT_MOST, 32, " bytes", 8),
    Target("compile time added under g++", ["one-struct/g++/-O2"], seconds_added, AT_MOST, 1.5, " s"),
]


def judge(results, target):
    """The target's line; None if the run has none of its rows."""
    figures = {workload: target.figure(results, workload) for workload in target.workloads}
    figures = {workload: figure for workload, figure in figures.items() if figure is not None}
    if not figures:
        return None
    workload = target.bound.worst(figures, key=figures.get)
    figure = figures[workload]
    if not target.bound.holds(figure, target.limit):
        verdict = "**no**"
    elif len(figures) < len(target.workloads):
        verdict = f"on the {len(figures)} of {len(target.workloads)} measured"
    elif target.goal is not None and target.bound.holds(figure, target.goal):
        verdict = "yes, and the goal"
    else:
        verdict = "yes"
    return [
        target.title,
        f"{target.bound.words} {target.limit}{target.unit}",
        "" if target.goal is None else f"{target.goal}{target.unit}",
        number(figure) + target.unit,
        workload.replace("/", ", ") if len(target.workloads) > 1 else "",
        verdict,
    ]


def table(results):
    lines = {target.title: judge(results, target) for target in TARGETS}
    header = ["target", "limit", "goal", "measured", "worst workload", "holds"]
    missing = sum(line is None for line in lines.values())
    note = f"\n\nNot measured in this run: {missing} of the {len(TARGETS)} targets." if missing else ""
    return markdown(header, filter(None, lines.values())) + note
