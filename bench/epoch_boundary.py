"""Compares the CPU time of a translator's first step in an epoch with that of its other steps.

The corpus is large, the model is tiny and all pairs are equally long, so that any work on the
corpus at a boundary would stand out.
"""

import argparse
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

FLAGS = "-layers 1 -rnn_size 8 -word_vec_size 8 -learning_rate 0.1 -report_every 1 --threads 1"


def write_corpus(path: Path, pairs: int) -> None:
    draw = random.Random(1)
    words = [f"w{number}" for number in range(50)]
    path.write_text("".join(" ".join(draw.choices(words, k=4)) + "\n" for _ in range(pairs)))


def step_milliseconds(command: list[str]) -> dict[int, float]:
    """By step: what the main thread has run since the line of the step before."""
    ends: list[float] = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout is not None
        clock = Path(f"/proc/{run.pid}/schedstat")
        for line in run.stdout:
            if line.startswith("Step "):
                ends.append(int(clock.read_text().split()[0]) / 1e6)
    if run.returncode != 0:
        raise SystemExit(run.returncode)
    return {index + 1: ends[index] - ends[index - 1] for index in range(1, len(ends))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="build/bin/lockstep")
    parser.add_argument("--batch", type=int, default=2048)
    parser.add_argument("--steps_per_epoch", type=int, default=125)
    parser.add_argument("--boundaries", type=int, default=15)
    arguments = parser.parse_args()
    per_epoch, pairs = arguments.steps_per_epoch, arguments.batch * arguments.steps_per_epoch
    with tempfile.TemporaryDirectory() as folder:
        text = f"{folder}/text"
        write_corpus(Path(text), pairs)
        command = [arguments.binary, "train", "-train_src", text, "-train_tgt", text]
        command += ["-save_model", f"{folder}/model", "-save_checkpoint_steps", "0", "--use_cpu"]
        command += ["-batch_size", str(arguments.batch), *FLAGS.split()]
        command += ["-train_steps", str(per_epoch * arguments.boundaries + 2)]
        times = step_milliseconds(command)
    for title, is_first in (("after a boundary", True), ("elsewhere", False)):
        chosen = [time for step, time in times.items() if (step % per_epoch == 1) == is_first]
        print(
            f"{len(chosen)} steps {title}, on {pairs:,} pairs: median "
            f"{statistics.median(chosen):.1f} ms of CPU, mean {statistics.mean(chosen):.1f} ms"
        )


if __name__ == "__main__":
    main()
