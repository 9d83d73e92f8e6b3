"""Sets `lockstep plan`'s peak memory for each rank against what `lockstep train` then takes.

    python3 bench/plan_memory.py --model_name_or_path MODEL --train_file FILE --max_steps 2

The flags are train's. Each layout is planned and then run on the CPU, and saves its final model.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MIB = 2**20
LAYOUTS = [
    (1, ""),
    (2, "--zero_stage 1"),
    (2, "--zero_stage 2 --bf16"),
    (2, "--zero_stage 3 --gradient_checkpointing"),
    (2, "--pipeline_parallel_size 2"),
    (2, "--zero_stage 3 --lora_r 8"),
]


def output_of(command: list[str]) -> str:
    job = subprocess.run(command, capture_output=True, text=True, check=False)
    if job.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{job.stdout}{job.stderr}")
    return job.stdout


def planned_and_measured(binary: str, ranks: int, flags: list[str]) -> list[tuple[int, int]]:
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["--save_strategy=no", *flags, "--do_train", "--use_cpu"]
        flags.append(f"--output_dir={scratch}/out")
        plan = json.loads(output_of([binary, "plan", "--json", f"--ranks={ranks}", *flags]))
        meter = [sys.executable, str(HERE / "peak_memory.py"), scratch]
        output_of(["mpirun", "--oversubscribe", "-n", str(ranks), *meter, binary, "train", *flags])
        return [
            (entry["peak_bytes"], int(Path(scratch, str(rank)).read_text()))
            for rank, entry in enumerate(plan["ranks"])
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--binary", default=str(HERE.parent / "build/bin/lockstep"))
    options, flags = parser.parse_known_args()
    print("| Ranks | Layout | Planned / measured MiB, by rank | Largest error |\n|---|---|---|---|")
    for ranks, layout in LAYOUTS:
        pairs = planned_and_measured(options.binary, ranks, [*flags, *layout.split()])
        sizes = ", ".join(f"{plan / MIB:.0f} / {real / MIB:.0f}" for plan, real in pairs)
        error = max((plan / real - 1 for plan, real in pairs), key=abs)
        print(f"| {ranks} | {layout} | {sizes} | {error:+.1%} |", flush=True)


if __name__ == "__main__":
    main()
