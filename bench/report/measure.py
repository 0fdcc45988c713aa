"""Runs rows of ferry_bench in child processes, and gathers their medians."""

import json
import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

NO_DEVICE_STATUS = 77
FIRST_CALL_PROCESSES = 3
JEMALLOC_ROWS = re.compile(r"^(particles|vertices|octree|population)/large/\w+/(upload|pull)/(ferry|expert|streamed)$")
COUNTERS = ("bytes", "arrays", "plan_bytes", "pinned_bytes", "fresh_bytes")


@dataclass
class Job:
    """The rows of one process: their names in the report, each with its name in the program."""

    rows: dict
    preload: str = ""


def with_jemalloc(row):
    shape, size, heap, call, way = row.split("/")
    return f"{shape}/{size}/{heap}-jemalloc/{call}/{way}"


def plan(binary, pattern, jemalloc):
    """Gives each large workload a process, and so a heap, of its own. Small ones free nothing, and share one."""
    rows = subprocess.run([binary], check=True, capture_output=True, text=True).stdout.split()
    named = [(row, row, "") for row in rows]
    if jemalloc:
        named += [(with_jemalloc(row), row, jemalloc) for row in rows if JEMALLOC_ROWS.match(row)]
    jobs = {}
    for name, row, preload in named:
        if not re.search(pattern, name):
            continue
        shape, size, heap, call, _ = name.split("/")
        if call == "first":
            keys = [(name, copy) for copy in range(FIRST_CALL_PROCESSES)]
        elif size == "small" or size.endswith("KB"):
            keys = [heap]
        else:
            keys = [(shape, size, heap)]
        for key in keys:
            jobs.setdefault(key, Job({}, preload)).rows[name] = row
    return list(jobs.values())


class Child:
    """A process that prepares at once, but measures only when told to."""

    def __init__(self, binary, job, shrink):
        self.job = job
        self.timed_out = False
        self.errors = tempfile.TemporaryFile("w+")
        flags = ["--paced", f"--shrink={shrink}", "--benchmark_format=json"]
        self.process = subprocess.Popen(
            [binary, *flags, *job.rows.values()],
            env={**os.environ, "LD_PRELOAD": job.preload} if job.preload else None,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )

    def read_until(self, stage):
        """What it printed, and whether it lived to reach the stage."""
        lines = []
        for line in self.process.stdout:
            if line.strip() == stage:
                return "".join(lines), True
            lines.append(line)
        return "".join(lines), False

    def measure(self, timeout):
        """Google Benchmark's report. If the process ends early, it holds the rows that were finished."""
        watchdog = threading.Timer(timeout, self.process.kill)
        watchdog.daemon = True
        watchdog.start()
        print(file=self.process.stdin, flush=True)
        output, finished = self.read_until("done")
        self.timed_out = watchdog.finished.is_set()
        watchdog.cancel()
        try:
            return json.loads(output if finished else output + "]}")
        except json.JSONDecodeError:
            return None

    def obituary(self):
        if self.timed_out:
            return "the workload ran past --timeout"
        self.process.stdin.close()
        status = self.process.wait()
        self.errors.seek(0)
        last_words = self.errors.read().strip()[-300:]
        if status == NO_DEVICE_STATUS:
            print(last_words, file=sys.stderr)
            sys.exit(1 if os.environ.get("FERRY_REQUIRE_GPU") == "1" else status)
        return f"the process ended with status {status}. {last_words}"


class Tally:
    def __init__(self):
        self.context = {}
        self.times = defaultdict(list)
        self.cpu_times = defaultdict(list)
        self.rows = defaultdict(dict)

    def record(self, job, output):
        """Gives the names of the rows that it found."""
        reported = set()
        self.context = output["context"]
        names = {row: name for name, row in job.rows.items()}
        for run in output["benchmarks"]:
            name = names[run["run_name"].split("/iterations:")[0]]
            reported.add(name)
            if run.get("error_occurred"):
                self.rows[name]["error"] = run["error_message"]
            elif run["run_type"] == "iteration":
                self.times[name].append(run["real_time"])
                self.cpu_times[name].append(run["cpu_ms"])
                self.rows[name].update({counter: run[counter] for counter in COUNTERS if counter in run})
        return reported

    def results(self):
        for name, times in self.times.items():
            if "error" not in self.rows[name]:
                self.rows[name].update(ms=statistics.median(times), least_ms=min(times), repetitions=len(times))
                self.rows[name].update(cpu_ms=statistics.median(self.cpu_times[name]))
        machine = {"device": self.context.get("device", "no device"), "cores": len(os.sched_getaffinity(0))}
        return {"machine": machine, "rows": dict(self.rows)}


def measure_batch(children, timeout, tally, started):
    prepared = [child.read_until("ready")[1] for child in children]
    for child, ready in zip(children, prepared):
        workload = next(iter(child.job.rows)).rsplit("/", 2)[0]
        print(f"{time.monotonic() - started:5.1f} s  {workload}", file=sys.stderr)
        output = child.measure(timeout) if ready else None
        reported = tally.record(child.job, output) if output else set()
        for name in child.job.rows:
            if name not in reported:
                tally.rows[name]["error"] = child.obituary()
    for child in children:
        child.process.stdin.close()
    for child in children:
        child.process.wait()


def measure(binary, jobs, shrink, batch, timeout):
    """Builds a batch of workloads side by side, then times them one by one while the others sleep."""
    tally = Tally()
    started = time.monotonic()
    try:
        for first in range(0, len(jobs), batch):
            measure_batch([Child(binary, job, shrink) for job in jobs[first : first + batch]], timeout, tally, started)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        print("Interrupted: the tables show the workloads that had finished.", file=sys.stderr)
    return tally.results()
