"""Projects scaling to many ranks, from lockstep plan's traffic and a stated network.

    project_scaling.py --step_seconds 2.5 --plot projection.svg -- FLAGS OF TRAIN

Nothing is measured here. A step is taken to cost its computation, plus its bytes at the network's
rate, plus a delay for each message, with no overlap, contention or slow rank. Weak scaling keeps
each rank's batch. Strong scaling keeps the global batch of the most ranks, by accumulation.
"""

import argparse
import json
import subprocess
from pathlib import Path

import figures
from plot_scaling import plot_speed_ups

HERE = Path(__file__).resolve().parent
RANKS = [1, 4, 16, 64, 256, 1024]
STAGES = (1, 3)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--step_seconds", type=float, required=True, help="of one rank alone")
    parser.add_argument("--gigabits", type=float, default=25, help="a second, for each rank")
    parser.add_argument("--microseconds", type=float, default=2, help="for each message")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "build/bin/lockstep")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("flags", nargs="+")
    return parser.parse_args()


def step_seconds(options: argparse.Namespace, ranks: int, stage: int, batches: int) -> float:
    command = [options.binary, "plan", "--json", f"--ranks={ranks}", *options.flags]
    command += [f"--zero_stage={stage}", f"--gradient_accumulation_steps={batches}"]
    plan = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    rank = json.loads(plan)["ranks"][0]
    # A collective is a message to each rank. A unit has two a step, or at ZeRO-3 three a batch.
    messages = rank["unit_count"] * (3 * batches if stage == 3 else 2) * (ranks - 1)
    sending = rank["sent_bytes_per_step"] * 8 / (options.gigabits * 1e9)
    return float(batches * options.step_seconds + sending + messages * options.microseconds / 1e6)


def speed_up(options: argparse.Namespace, ranks: int, stage: int, is_strong: bool) -> float:
    batches = RANKS[-1] // ranks if is_strong else 1
    return float(
        ranks * batches * options.step_seconds / step_seconds(options, ranks, stage, batches)
    )


def main() -> None:
    options = parse_arguments()
    curves = {
        f"ZeRO-{stage}, {kind}": {n: speed_up(options, n, stage, kind == "strong") for n in RANKS}
        for stage in STAGES
        for kind in ("weak", "strong")
    }
    rows = ([name, *(f"{curve[n] / n:.0%}" for n in RANKS)] for name, curve in curves.items())
    print(figures.table(["Projected efficiency", *(f"{n:,}" for n in RANKS)], rows), end="")
    if options.plot:
        network = f"{options.gigabits:g} Gbit/s a rank, {options.microseconds:g} µs a message"
        plot_speed_ups(curves, f"A projection, not a measurement: {network}", options.plot)


if __name__ == "__main__":
    main()
