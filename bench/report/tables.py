"""Turns results into Markdown tables. A row is named shape/size/heap/call/way; shape/size/heap is its workload."""

import math
import re

REFERENCE = ["particles", "vertices", "octree", "population"]


def number(value):
    """Three significant digits, and never an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"


def markdown(header, lines):
    rule = ["---"] * len(header)
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, rule, *lines])


class Results:
    def __init__(self, results):
        self.machine = results["machine"]
        self.rows = results["rows"]
        workloads = dict.fromkeys(name.rsplit("/", 2)[0] for name in self.rows)
        shapes = list(dict.fromkeys(workload.split("/")[0] for workload in workloads))
        self.workloads = sorted(
            workloads, key=lambda w: ("/small/" in w, shapes.index(w.split("/")[0]), size_in_bytes(w) or 0)
        )

    def hardware(self):
        return f"{self.machine['device']}, {self.machine['cores']} cores"

    def value(self, workload, row, field="ms"):
        return self.rows.get(f"{workload}/{row}", {}).get(field)

    def ratio(self, workload, above, below):
        times = self.value(workload, above), self.value(workload, below)
        return times[0] / times[1] if all(times) else None


def time(row, field="ms"):
    def cell(results, workload):
        if results.value(workload, row, "error"):
            return "**failed**"
        value = results.value(workload, row, field)
        return number(value) if value else ""

    return cell


def times_as_long(figure):
    return lambda results, workload: f"{number(value)}×" if (value := figure(results, workload)) else ""


def ratio(above, below):
    return times_as_long(lambda results, workload: results.ratio(workload, above, below))


def size_in_bytes(workload):
    """For a workload whose name gives its size, such as vertices/80MB/fresh."""
    found = re.search(r"/(\d+)([KMG])B/", workload)
    return found and int(found[1]) * 1000 ** " KMG".index(found[2])


def tenfold(row):
    """A row's time divided by that of the same shape at a tenth of the size."""

    def figure(results, workload):
        shape = workload.split("/")[0]
        for other in results.workloads:
            if other.startswith(f"{shape}/") and 10 * (size_in_bytes(other) or 0) == size_in_bytes(workload):
                times = results.value(workload, row), results.value(other, row)
                return times[0] / times[1] if all(times) else None
        return None

    return figure


def megabytes(results, workload):
    size = results.value(workload, "upload/link", "bytes") or results.value(workload, "destroy/ferry", "bytes")
    return number(size / 1e6) if size else ""


def table(results, needs, columns, keep=lambda workload: True):
    """A line for each workload that has one of the rows in `needs`. Empty columns are left out."""
    workloads = [w for w in filter(keep, results.workloads) if any(f"{w}/{row}" in results.rows for row in needs)]
    cells = {title: [cell(results, w) for w in workloads] for title, cell in columns.items()}
    cells = {title: column for title, column in cells.items() if any(column)}
    names = [workload.replace("/", ", ") for workload in workloads]
    return markdown(["workload", *cells], zip(names, *cells.values())) if workloads else ""


def beside(results, call, rivals, others=()):
    """ferry's time for a call beside the baselines', and how many times as long each rival takes."""
    columns = {"MB": megabytes}
    columns |= {way: time(f"{call}/{way}") for way in [*others, *rivals, "ferry"]}
    columns |= {f"{way} ÷ ferry": ratio(f"{call}/{way}", f"{call}/ferry") for way in rivals}
    return table(results, [f"{call}/{way}" for way in [*others, *rivals]], columns)


def threads(results):
    columns = {"pinned": time("upload/pinned")}
    columns |= {f"ferry on {count}": time(f"upload/threads-{count}") for count in (1, 4, 16)}
    columns["pinned ÷ ferry on 1"] = ratio("upload/pinned", "upload/threads-1")
    return table(results, [f"upload/threads-{count}" for count in (1, 4, 16)], columns)


def every_call(results):
    calls = "upload push pull first-pull push-member pull-member relink download audit destroy".split()
    columns = {"MB": megabytes} | {call.replace("-", " "): time(f"{call}/ferry") for call in calls}
    needs = [f"{call}/ferry" for call in calls]
    return table(
        results, needs, columns, keep=lambda workload: not size_in_bytes(workload) and "jemalloc" not in workload
    )


def sizes(results):
    columns = {}
    for call in "upload", "pull":
        columns[call] = time(f"{call}/ferry")
        columns[f"{call} ÷ a tenth's"] = times_as_long(tenfold(f"{call}/ferry"))
    return table(results, ["pull/ferry"], columns, keep=size_in_bytes)


def first_calls(results):
    rows = {"flatten": "first/flatten", "first": "first/ferry", "second": "first/second", "warm": "upload/ferry"}
    return table(results, ["first/ferry"], {title: time(row) for title, row in rows.items()})


def paused_calls(results):
    columns = {}
    for call in "upload", "pull":
        columns |= {f"{call}, {way}": time(f"paused-{call}/{way}") for way in ("expert", "ferry")}
    return table(results, ["paused-upload/ferry"], columns)


def cpu_time(results):
    rows = ["upload/expert", "upload/streamed", "upload/ferry", "pull/expert", "pull/ferry"]
    columns = {row.replace("/", ", "): time(row, "cpu_ms") for row in rows}
    return table(results, ["upload/expert"], columns, keep=lambda workload: workload.endswith("/large/fresh"))


def changing_shapes(results):
    rows = {"pull and upload": "step/whole", "10 cells": "step/ten", "1% of them": "step/percent"}
    rows |= {"the first 10": "step/first-ten", "upload": "update/upload", "update": "update/ferry"}
    return table(results, list(rows.values()), {title: time(row) for title, row in rows.items()})


def growables(results):
    rows = ["pull-live/whole-room", "pull-live/ferry", "append/atomicAdd", "append/ferry"]
    return table(results, rows, {row.replace("/", ", "): time(row) for row in rows})


def memory(results):
    def counter(field, scale):
        return lambda results, w: number(value * scale) if (value := results.value(w, "destroy/ferry", field)) else ""

    columns = {
        "device MB": counter("bytes", 1e-6),
        "arrays": lambda results, w: f"{results.value(w, 'destroy/ferry', 'arrays') or 0:,.0f}",
        "plan MB": counter("plan_bytes", 1e-6),
        "pinned MB": counter("pinned_bytes", 1e-6),
    }
    return table(results, ["destroy/ferry"], columns, keep=lambda workload: "/large/" in workload)


def failures(results):
    failed = {}
    for name, row in results.rows.items():
        if "error" in row:
            failed.setdefault(" ".join(row["error"].split()), []).append(name)
    lines = [[names[0] + (f" and {len(names) - 1} more" if names[1:] else ""), why] for why, names in failed.items()]
    return markdown(["row", "failure"], lines) if lines else ""


def sections(results):
    """The tables by title, with those that the run did not reach empty."""
    return {
        "Upload": beside(results, "upload", ["pinned", "expert", "streamed"], ["link", "per-pointer", "flatten"]),
        "Pull": beside(results, "pull", ["pinned", "expert"]),
        "Threads": threads(results),
        "Graphs": beside(results, "upload", ["hash-map"]),
        "Nested vectors": beside(results, "upload", ["raw-pointers", "vecmem"]),
        "Virtual objects": beside(results, "upload", ["new-in-kernel"]),
        "Pulling one member": beside(results, "pull-member", ["memcpy2D", "memcpy2D-pinned"]),
        "Downloading separate allocations": beside(results, "download", ["memcpy-each"]),
        "Shapes that change": changing_shapes(results),
        "Growables": growables(results),
        "Every call": every_call(results),
        "Sizes": sizes(results),
        "First call": first_calls(results),
        "After a pause": paused_calls(results),
        "CPU time": cpu_time(results),
        "Kernels": beside(results, "kernel", ["flat"]),
        "Memory": memory(results),
        "Compile time": table(
            results, ["compile/ferry"], {way: time(f"compile/{way}") for way in ("without", "ferry")}
        ),
        "Failures": failures(results),
    }
