"""Runs every comparison with the peers, and writes the tables and plots of docs/speed.md.

    training    the five jobs, against their peers at their defaults and at their best
    ranks       2 ranks against 1, and against PyTorch's DDP and DeepSpeed's ZeRO
    inference   evaluation and generation
    growth      ten times the batch, and ten times the length

Each job's measurements stay in the output folder, and are taken again only if they are deleted.
Run it with a Python that has torch, torchvision, transformers, accelerate and matplotlib.
"""

import argparse
import json
import re
import statistics
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import compare_inference
import compare_opennmt
import compare_ranks
import compare_trainer
import figures
import growth
import side_by_side
from side_by_side import Measurement, Results, mean_seconds, peak_gibibytes

HERE = Path(__file__).resolve().parent
Jobs = dict[str, Callable[[], Results]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--squad", required=True, help="a training file in SQuAD's format")
    parser.add_argument("--lang2ltl", required=True, help="a CSV file of Lang2LTL")
    parser.add_argument("--images", required=True, help="a folder of images for each class")
    parser.add_argument("--onmt_python", required=True, help="a Python that has OpenNMT-py 3")
    parser.add_argument("--binary", default=str(HERE.parent / "build/bin/lockstep"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=list(PARTS), default=list(PARTS))
    parser.add_argument("--output", type=Path, default=Path("out/speed"))
    return parser.parse_args()


def training_jobs(options: argparse.Namespace, shared: list[str]) -> Jobs:
    def trainer(*flags: str) -> Callable[[], Results]:
        return partial(compare_trainer.main, [*flags, *shared, "--best"])

    return {
        "roberta-base, SQuAD, batch 8": trainer(options.squad, "--steps=5"),
        "t5-small, Lang2LTL, batch 30": trainer(f"--t5={options.lang2ltl}", "--steps=5"),
        "ViT-base, batch 8": trainer(f"--vit={options.images}", "--steps=4", "--warm_up=1"),
        "Llama of 125M, 2 x 512 tokens": trainer("--llama", "--steps=4", "--warm_up=1"),
        "LSTM of 188M, batch 128": partial(
            compare_opennmt.main, [*shared, f"--python={options.onmt_python}", "--steps=6"]
        ),
    }


def rank_jobs(options: argparse.Namespace, shared: list[str]) -> Jobs:
    return {"Llama of 125M, 2 x 512 tokens a rank": partial(compare_ranks.main, shared)}


def inference_jobs(options: argparse.Namespace, shared: list[str]) -> Jobs:
    return {
        "roberta-base evaluates 8 windows": partial(
            compare_inference.main, [options.squad, *shared]
        ),
        "t5-small generates 30 formulas": partial(
            compare_inference.main, [f"--t5={options.lang2ltl}", *shared]
        ),
    }


def growth_jobs(options: argparse.Namespace, shared: list[str]) -> Jobs:
    return {"Llama of 4 layers": partial(growth.main, shared)}


PARTS = {
    "training": training_jobs,
    "ranks": rank_jobs,
    "inference": inference_jobs,
    "growth": growth_jobs,
}


def kept_or_measured(job: str, take: Callable[[], Results], folder: Path) -> Results:
    file = folder / f"{re.sub(r'[^a-z0-9]+', '-', job.lower())}.json"
    if not file.exists():
        file.write_text(json.dumps(take(), default=asdict, indent=1))
    kept = json.loads(file.read_text())
    return {engine: [Measurement(**run) for run in runs] for engine, runs in kept.items()}


def own_figure(runs: list[Measurement], pattern: str) -> str:
    """The mean of a number in Lockstep's closing line."""
    found = [re.search(pattern, run.speed_line) for run in runs]
    return f"{statistics.mean(float(f[1]) for f in found if f):.0f}" if all(found) else ""


def rows_of(job: str, results: Results) -> Iterator[list[str]]:
    for number, (engine, runs) in enumerate(results.items()):
        ours = results.get("Lockstep", runs)
        starts = [run.seconds_to_step_1 for run in runs]
        yield [
            "" if number else job,
            engine,
            figures.with_range(runs),
            "" if runs is ours else f"{mean_seconds(runs) / mean_seconds(ours):.2f}x",
            f"{peak_gibibytes(runs):.2f}",
            f"{min(starts):.1f}" if any(starts) else "",
            own_figure(runs, r"([\d.]+) useful GFLOP"),
            own_figure(runs, r"(\d+)% of the limit"),
        ]


def table_of(jobs: dict[str, Results]) -> str:
    header = ["Work", "Engine", "s a step", "Over Lockstep's", "Peak GiB", "s to step 1"]
    header += ["Useful GFLOP/s", "% of the limit"]
    rows = [row for job, results in jobs.items() for row in rows_of(job, results)]
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return figures.table([header[c] for c in used], ([row[c] for c in used] for row in rows))


def main() -> None:
    options = parse_arguments()
    options.output.mkdir(parents=True, exist_ok=True)
    shared = [f"--binary={options.binary}", f"--rounds={options.rounds}"]
    measured = {
        part: {
            job: kept_or_measured(job, take, options.output)
            for job, take in PARTS[part](options, shared).items()
        }
        for part in options.parts
    }
    machine = side_by_side.describe_machine()
    text = f"{machine}\n"
    for part, jobs in measured.items():
        text += f"\n## {part.capitalize()}\n\n{table_of(jobs)}"
        figures.plot_engines(jobs, machine, options.output / f"{part}.svg")
    (options.output / "tables.md").write_text(text)
    print(text)


if __name__ == "__main__":
    main()
