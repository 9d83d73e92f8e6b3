"""Times a peer and Lockstep in alternation, each as its own process.

A step's time is the gap between two log lines, so start-up and the first steps do not count.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

STEP_LINE = re.compile(r"(?:\[.*\] )?[Ss]tep +(\d+)")


@dataclass(frozen=True)
class Measurement:
    seconds_a_step: float
    peak_bytes: int


def measure(command: list[str], warm_up: int, steps: int) -> Measurement:
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout is not None
    lines = []
    ended_at: dict[int, float] = {}
    for line in process.stdout:
        lines.append(line)
        if step := STEP_LINE.match(line):
            ended_at.setdefault(int(step[1]), time.perf_counter())
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed:\n{''.join(lines)}")
    seconds = ended_at[warm_up + steps] - ended_at[warm_up]
    return Measurement(seconds / steps, usage.ru_maxrss * 1024)


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{name[1] if name else 'unknown processor'}, {len(os.sched_getaffinity(0))} cores"


def compare(job: str, rounds: Iterable[dict[str, list[str]]], warm_up: int, steps: int) -> None:
    """Each round has a command for each engine, one of which is "Lockstep"."""
    print(f"{describe_machine()}; {job}", flush=True)
    results: dict[str, list[Measurement]] = defaultdict(list)
    for number, commands in enumerate(rounds, start=1):
        for engine, command in commands.items():
            result = measure(command, warm_up, steps)
            results[engine].append(result)
            print(f"round {number}: {engine} {result.seconds_a_step:.4g} s a step", flush=True)

    mean = {name: statistics.mean(m.seconds_a_step for m in runs) for name, runs in results.items()}
    peak = {name: max(m.peak_bytes for m in runs) for name, runs in results.items()}
    for engine in results:
        print(f"{engine}: {mean[engine]:.4g} s a step, {peak[engine] / 2**30:.2f} GiB resident")
    for peer in results:
        if peer != "Lockstep":
            print(
                f"Lockstep runs at {mean[peer] / mean['Lockstep']:.2f} times {peer}'s speed, "
                f"in {peak['Lockstep'] / peak[peer]:.2f} of its host memory"
            )
