"""Times Lockstep and Hugging Face Trainer in alternation, on the same SQuAD rows and cores.

Run it with a Python that has torch, transformers and accelerate. Each engine is its own process.
A step's time is the gap between two log lines, so start-up and the first steps do not count.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests" / "peers"))


@dataclass(frozen=True)
class Measurement:
    seconds_a_step: float
    peak_bytes: int


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", type=Path, help="a training file in SQuAD's format")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "build/bin/lockstep")
    parser.add_argument("--model", default="FacebookAI/roberta-base", help="a name or a folder")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--steps", type=int, default=6, help="timed steps in a round")
    parser.add_argument("--warm_up", type=int, default=2, help="steps before the timed ones")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--tf32", action="store_true")
    parser.add_argument(
        "--dynamic_padding", action="store_true", help="Trainer pads to the batch, not to 384"
    )
    return parser.parse_args()


def write_sample(squad: Path, count: int, seed: int, file: Path) -> None:
    from qa_peer import read_rows

    with file.open("w", encoding="utf-8") as out:
        for row in random.Random(seed).sample(read_rows(squad), count):
            answers = [{"text": text, "answer_start": start} for text, start in row.answers]
            record = {"id": row.id, "question": row.question, "context": row.context}
            print(json.dumps(record | {"answers": answers}), file=out)


def measure(command: list[str], warm_up: int, steps: int) -> Measurement:
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout is not None
    lines = []
    ended_at = {}
    for line in process.stdout:
        lines.append(line)
        if step := re.match(r"step (\d+)", line):
            ended_at[int(step[1])] = time.perf_counter()
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed:\n{''.join(lines)}")
    seconds = ended_at[warm_up + steps] - ended_at[warm_up]
    return Measurement(seconds / steps, usage.ru_maxrss * 1024)


def commands(options: argparse.Namespace, rows: Path, output: Path) -> dict[str, list[str]]:
    shared = [
        f"--model_name_or_path={options.model}",
        f"--train_file={rows}",
        f"--output_dir={output}",
        f"--per_device_train_batch_size={options.batch}",
        f"--max_steps={options.warm_up + options.steps}",
        f"--use_cpu={not options.gpu}",
        "--train_sampling_strategy=sequential",
        "--logging_steps=1",
        "--save_strategy=no",
        "--disable_tqdm=true",
        "--do_train",
        *(["--tf32=true"] if options.tf32 else []),
    ]
    padding = f"--pad_to_max_length={not options.dynamic_padding}"
    return {
        "Trainer": [sys.executable, str(HERE / "run_trainer.py"), *shared, padding],
        "Lockstep": [str(options.binary), "train", *shared, "--overwrite_output_dir"],
    }


def describe_machine() -> str:
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{name[1] if name else 'unknown processor'}, {len(os.sched_getaffinity(0))} cores"


def main() -> None:
    options = parse_arguments()
    print(f"{describe_machine()}; {options.model}, batch {options.batch}", flush=True)
    results: dict[str, list[Measurement]] = {"Trainer": [], "Lockstep": []}
    # A child's peak memory starts at its parent's, so this process must not import transformers.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as sampler:
        rows = Path(scratch) / "rows.jsonl"
        for seed in range(options.rounds):
            count = options.batch * (options.warm_up + options.steps)
            sampler.submit(write_sample, options.squad, count, seed, rows).result()
            for engine, command in commands(options, rows, Path(scratch) / "output").items():
                result = measure(command, options.warm_up, options.steps)
                results[engine].append(result)
                print(
                    f"round {seed + 1}: {engine} {result.seconds_a_step:.4g} s a step", flush=True
                )

    mean = {name: statistics.mean(m.seconds_a_step for m in runs) for name, runs in results.items()}
    peak = {name: max(m.peak_bytes for m in runs) for name, runs in results.items()}
    for engine in results:
        print(f"{engine}: {mean[engine]:.4g} s a step, {peak[engine] / 2**30:.2f} GiB resident")
    print(
        f"Lockstep runs at {mean['Trainer'] / mean['Lockstep']:.2f} times Trainer's speed, "
        f"in {peak['Lockstep'] / peak['Trainer']:.2f} of its host memory"
    )


if __name__ == "__main__":
    main()
