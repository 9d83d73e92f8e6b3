"""Times Lockstep and the `tokenizers` library on the lines of a text, in alternation.

    python bench/tokenizer_speed.py wiki.train.txt

Lockstep's time is that of a run that prepares the text for a language model, less that of the same
run on the text's start. So it includes reading the text and writing the token cache. The library
is given lines that are in memory, and its faster call, which computes no offsets. Both must count
the same tokens. It exits with 1 if the library takes less CPU time on any tokenizer.
"""

import argparse
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from side_by_side import describe_machine
from tokenizers import Tokenizer, __version__

ROOT = Path(__file__).resolve().parent.parent
TOKENIZERS = ["FacebookAI/roberta-base", "google-bert/bert-base-uncased", "google-t5/t5-small"]
LINES_AT_ONCE = 1000  # As in datasets' map.
MODEL = {
    "model_type": "llama",
    "vocab_size": 260_000,
    "hidden_size": 2,
    "intermediate_size": 2,
    "num_attention_heads": 1,
    "num_hidden_layers": 1,
    "tie_word_embeddings": True,
}


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float
    seconds: float
    tokens: int

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(
            self.cpu_seconds - other.cpu_seconds,
            self.seconds - other.seconds,
            self.tokens - other.tokens,
        )


def cost_of(count_tokens: Callable[[], int]) -> Cost:
    def so_far() -> Cost:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds = time.process_time() + children.ru_utime + children.ru_stime
        return Cost(cpu_seconds, time.perf_counter(), 0)

    before = so_far()
    tokens = count_tokens()
    spent = so_far() - before
    return Cost(spent.cpu_seconds, spent.seconds, tokens)


def run_library(tokenizer: Tokenizer, lines: list[str]) -> int:
    groups = (lines[at : at + LINES_AT_ONCE] for at in range(0, len(lines), LINES_AT_ONCE))
    return sum(len(one) for group in groups for one in tokenizer.encode_batch_fast(group))


def run_lockstep(args: argparse.Namespace, name: str, text: Path) -> int:
    folder = text.parent
    command = [
        *(args.binary, "train", "--use_cpu", "--do_train", "--train_file", text),
        *("--config_name", folder / "config.json", "--tokenizer_name", name, "--block_size", "64"),
        *("--max_steps", "1", "--per_device_train_batch_size", "1", "--save_strategy", "no"),
        *("--output_dir", folder / "out", "--overwrite_output_dir", "--threads", str(args.threads)),
    ]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"HF_DATASETS_CACHE": cache}
        log = subprocess.check_output(command, text=True, env=environment).replace(",", "")
    found = re.search(r"(\d+) blocks? of (\d+) tokens .*; (\d+) tokens? left over", log)
    assert found, log
    return int(found[1]) * int(found[2]) + int(found[3])


def compare(args: argparse.Namespace, name: str, lines: list[str], folder: Path) -> bool:
    local = Path(name, "tokenizer.json")
    peer = Tokenizer.from_file(str(local)) if local.exists() else Tokenizer.from_pretrained(name)
    peer.no_truncation()
    peer.no_padding()
    run_lockstep(args, name, folder / "start.txt")  # Fetches the tokenizer.
    costs: dict[str, list[Cost]] = {"tokenizers": [], "Lockstep": []}
    for _ in range(args.rounds):
        theirs = cost_of(partial(run_library, peer, lines))
        whole = cost_of(partial(run_lockstep, args, name, folder / "whole.txt"))
        ours = whole - cost_of(partial(run_lockstep, args, name, folder / "start.txt"))
        if ours.tokens != theirs.tokens:
            sys.exit(f"{name}: Lockstep gives {ours.tokens} tokens, the library {theirs.tokens}")
        costs["tokenizers"].append(theirs)
        costs["Lockstep"].append(ours)

    print(f"{name} ({type(peer.model).__name__}), {theirs.tokens:,} tokens")
    cpu = {who: statistics.median(one.cpu_seconds for one in runs) for who, runs in costs.items()}
    for who, runs in costs.items():
        seconds = statistics.median(one.seconds for one in runs)
        print(f"  {who}: {cpu[who]:.2f} s of CPU time, {seconds:.2f} s")
    print(f"  Lockstep has {cpu['tokenizers'] / cpu['Lockstep']:.2f} times the speed", flush=True)
    return cpu["Lockstep"] <= cpu["tokenizers"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="it is repeated up to --megabytes")
    parser.add_argument("--tokenizers", nargs="+", default=TOKENIZERS)
    parser.add_argument("--megabytes", type=float, default=10)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--binary", type=Path, default=ROOT / "build/bin/lockstep")
    args = parser.parse_args()
    os.environ["RAYON_NUM_THREADS"] = str(args.threads)

    lines = [line + "\n" for line in args.text.read_text().rstrip("\n").split("\n")]
    start = lines[:LINES_AT_ONCE]
    lines *= max(1, round(args.megabytes * 1e6 / args.text.stat().st_size))
    megabytes = sum(len(line.encode()) for line in lines) / 1e6
    print(f"{describe_machine()}; tokenizers {__version__}; {megabytes:.1f} MB", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.json").write_text(json.dumps(MODEL))
        (folder / "start.txt").write_text("".join(start))
        (folder / "whole.txt").write_text("".join(start + lines))
        results = [compare(args, tokenizer, lines, folder) for tokenizer in args.tokenizers]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
