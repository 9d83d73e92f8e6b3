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
class Run:
    lines: list[str]
    steps_ended_at: dict[int, float]  # In seconds from the start.
    peak_bytes: int  # Of the largest process.


@dataclass(frozen=True)
class Measurement:
    seconds_a_step: float
    peak_bytes: int
    seconds_to_step_1: float = 0  # From the start to that step's end.
    speed_line: str = ""  # Lockstep's own account.


Results = dict[str, list[Measurement]]  # By engine, one for each round.


def run(command: list[str]) -> Run:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout is not None
    lines = []
    ended_at: dict[int, float] = {}
    for line in process.stdout:
        lines.append(line)
        if step := STEP_LINE.match(line):
            ended_at.setdefault(int(step[1]), time.perf_counter() - start)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed:\n{''.join(lines)}")
    return Run(lines, ended_at, usage.ru_maxrss * 1024)


def measure(command: list[str], warm_up: int, steps: int) -> Measurement:
    done = run(command)
    ended_at = done.steps_ended_at
    speed = next((line.strip() for line in done.lines if line.startswith("speed: ")), "")
    seconds = ended_at[warm_up + steps] - ended_at[warm_up]
    return Measurement(seconds / steps, done.peak_bytes, ended_at[1], speed)


def describe_machine() -> str:
    facts = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", facts)
    vectors = " with AVX-512" if "avx512f" in facts else " with AVX2" if "avx2" in facts else ""
    cores = len(os.sched_getaffinity(0))
    return f"{name[1] if name else 'unknown processor'}{vectors}, {cores} cores"


def mean_seconds(runs: list[Measurement]) -> float:
    return statistics.mean(run.seconds_a_step for run in runs)


def peak_gibibytes(runs: list[Measurement]) -> float:
    return max(run.peak_bytes for run in runs) / (1 << 30)


def take_turns(
    job: str, rounds: Iterable[dict[str, list[str]]], warm_up: int, steps: int
) -> Results:
    """Each round has a command for each engine."""
    print(f"{describe_machine()}; {job}", flush=True)
    results: Results = defaultdict(list)
    for number, commands in enumerate(rounds, start=1):
        for engine, command in commands.items():
            result = measure(command, warm_up, steps)
            results[engine].append(result)
            print(f"round {number}: {engine} {result.seconds_a_step:.4g} s a step", flush=True)
    return results


def compare(job: str, rounds: Iterable[dict[str, list[str]]], warm_up: int, steps: int) -> Results:
    """One of the engines is "Lockstep"."""
    results = take_turns(job, rounds, warm_up, steps)
    for engine, runs in results.items():
        print(
            f"{engine}: {mean_seconds(runs):.4g} s a step, {peak_gibibytes(runs):.2f} GiB resident"
        )
    ours = results["Lockstep"]
    for peer, runs in results.items():
        if peer != "Lockstep":
            speed = mean_seconds(runs) / mean_seconds(ours)
            memory = peak_gibibytes(ours) / peak_gibibytes(runs)
            print(f"Lockstep has {speed:.2f} times the speed of {peer}, in {memory:.2f} of its RAM")
    return results
