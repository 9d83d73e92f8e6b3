"""Prepares a corpus of SQuAD's size and one of ten times that, and starts again on each.

    python bench/large_data.py train-v1.1.json --tokenizer FacebookAI/roberta-base

The corpora repeat the given file's articles, with new ids and a word of their own after each
context. A start is timed from the launch to the log line of step 1, with a model of a few weights.
It exits with 1 if a limit is missed.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from side_by_side import describe_machine

ROOT = Path(__file__).resolve().parent.parent
MIB = 2**20
SMALL_MODEL = "vocab_size=50265,hidden_size=8,num_attention_heads=2,intermediate_size=8"

Json = dict[str, Any]


@dataclass(frozen=True)
class Start:
    seconds: float  # To step 1.
    cpu_seconds: float  # Of the whole run of one step, as the peak is.
    peak_bytes: int
    data: str


def copies_of(articles: list[Json], questions: int) -> Iterator[Json]:
    ids = iter(range(questions))
    for copy in itertools.count():
        for article in articles:
            paragraphs = []
            for paragraph in article["paragraphs"]:
                qas = [
                    qa | {"id": f"{n:024x}"} for qa, n in zip(paragraph["qas"], ids, strict=False)
                ]
                if qas:
                    paragraphs.append({"context": f"{paragraph['context']} {copy}", "qas": qas})
                    questions -= len(qas)
            yield {"title": article.get("title", ""), "paragraphs": paragraphs}
            if questions == 0:
                return


def write_corpus(articles: list[Json], questions: int, path: Path) -> None:
    with path.open("w") as out:
        out.write('{"data": [')
        for number, article in enumerate(copies_of(articles, questions)):
            out.write((", " if number else "") + json.dumps(article))
        out.write('], "version": "1.1"}')


def start(args: argparse.Namespace, corpus: Path, folder: Path) -> Start:
    command = [
        *(args.binary, "train", "--use_cpu", "--do_train", "--train_file", corpus),
        *("--config_name", ROOT / "inputs/tiny-roberta", "--config_overrides", SMALL_MODEL),
        *("--tokenizer_name", args.tokenizer, "--max_steps", "1", "--logging_steps", "1"),
        *("--output_dir", folder / "out", "--overwrite_output_dir", "--save_strategy", "no"),
    ]
    environment = os.environ | {"HF_DATASETS_CACHE": str(folder / "cache")}
    launched = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
    assert process.stdout is not None
    log = ""
    seconds = None
    for line in process.stdout:
        log += line
        if seconds is None and line.startswith("step 1"):
            seconds = time.perf_counter() - launched
    _, status, usage = os.wait4(process.pid, 0)
    data = re.search(r"^training data: (.*)", log, re.MULTILINE)
    if status != 0 or seconds is None or data is None:
        sys.exit(f"the run failed:\n{log}")
    return Start(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, data[1])


def first_and_second_start(args: argparse.Namespace, questions: int) -> list[Start]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        corpus = folder / "train.json"
        write_corpus(json.loads(args.squad.read_text())["data"], questions, corpus)
        starts = [start(args, corpus, folder) for _ in range(2)]
        cached = sum(file.stat().st_size for file in folder.rglob("*.tokens"))
        print(f"{starts[0].data}: {corpus.stat().st_size / MIB:.0f} MiB, {cached / MIB:.0f} cached")
    for which, one in zip(["first", "second"], starts, strict=True):
        print(
            f"  {which} start: {one.seconds:.2f} s to step 1, {one.cpu_seconds:.2f} s of CPU time, "
            f"{one.peak_bytes / MIB:.0f} MiB resident",
            flush=True,
        )
    return starts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("squad", type=Path, help="a file in SQuAD's nested form")
    parser.add_argument("--tokenizer", default="FacebookAI/roberta-base")
    parser.add_argument("--questions", type=int, default=87_600, help="in the smaller corpus")
    parser.add_argument("--binary", type=Path, default=ROOT / "build/bin/lockstep")
    args = parser.parse_args()
    print(describe_machine(), flush=True)
    # Fetches the tokenizer, so that no timed start waits for the Hub.
    fetch = [args.binary, "tokenize", "--tokenizer_name", args.tokenizer, "--text", "a"]
    subprocess.run(fetch, check=True, stdout=subprocess.DEVNULL)
    os.environ["HF_HUB_OFFLINE"] = "1"

    small, _ = first_and_second_start(args, args.questions)
    large, again = first_and_second_start(args, 10 * args.questions)
    figures = [
        ("times as long to prepare", large.seconds / small.seconds, 11),
        ("times the CPU time", large.cpu_seconds / small.cpu_seconds, 11),
        ("MiB more memory", (large.peak_bytes - small.peak_bytes) / MIB, 200),
        ("s to step 1 at the second start", again.seconds, 3),
    ]
    for name, value, limit in figures:
        print(f"{value:.2f} {name}: {'within' if value <= limit else 'OVER'} the limit of {limit}")
    return int(any(value > limit for _, value, limit in figures))


if __name__ == "__main__":
    sys.exit(main())
