"""Compares the answers of `lockstep train --do_eval` with transformers', for a model and a file.

    python tests/peers/compare_answers.py --binary build/bin/lockstep \\
        --model distilbert/distilbert-base-cased-distilled-squad --file xquad.en.json

Both use run_qa.py's defaults. The exit code is 1 if fewer than 99.5% of the answers are equal.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import qa_peer
import torch
from transformers import AutoModelForQuestionAnswering, AutoTokenizer

BATCH_SIZE = 8
LEAST_AGREEMENT = 0.995


def peer_answers(name: str, rows: Sequence[qa_peer.Row], pad_to_max_length: bool) -> dict[str, str]:
    options = qa_peer.Options()
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForQuestionAnswering.from_pretrained(name, dtype=torch.float32).eval()
    windows = qa_peer.make_windows(rows, tokenizer, options, pad_to_max_length)
    by_length = sorted(range(len(windows)), key=lambda i: len(windows[i].offsets))
    logits: list[Any] = [None] * len(windows)
    for first in range(0, len(windows), BATCH_SIZE):
        chosen = by_length[first : first + BATCH_SIZE]
        batch = tokenizer.pad([windows[i].inputs for i in chosen], return_tensors="pt")
        with torch.inference_mode():
            output = model(**batch)
        both = torch.stack([output.start_logits, output.end_logits], dim=-1)
        for i, values in zip(chosen, both.numpy(), strict=True):
            logits[i] = values
    return qa_peer.decode(rows, windows, logits, options).predictions


def lockstep_answers(arguments: argparse.Namespace, questions: int) -> tuple[Any, Any]:
    """The predictions, and the results that the run reports."""
    with tempfile.TemporaryDirectory() as folder:
        command = [arguments.binary, "train", "--do_eval", "--output_dir", folder]
        command += ["--model_name_or_path", arguments.model, "--validation_file", arguments.file]
        subprocess.run([*command, "--max_eval_samples", str(questions)], check=True)
        return (
            json.loads(Path(folder, "eval_predictions.json").read_bytes()),
            json.loads(Path(folder, "eval_results.json").read_bytes()),
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--model", required=True, help="a folder, or a name on the Hub")
    parser.add_argument("--file", type=Path, required=True, help="SQuAD version 1")
    parser.add_argument("--questions", type=int, help="use only the first ones")
    parser.add_argument(
        "--pad_to_max_length",
        action="store_true",
        help="pad transformers' windows as run_qa.py does, not just to their batch's longest",
    )
    parser.add_argument(
        "--peer_answers",
        type=Path,
        help="keep transformers' answers in this file; if it exists they are not computed again",
    )
    arguments = parser.parse_args()

    rows = qa_peer.read_rows(arguments.file)[: arguments.questions]
    kept = arguments.peer_answers
    if kept and kept.exists():
        theirs = json.loads(kept.read_bytes())
    else:
        theirs = peer_answers(arguments.model, rows, arguments.pad_to_max_length)
        if kept:
            kept.write_text(json.dumps(theirs))
    ours, reported = lockstep_answers(arguments, len(rows))

    differing = [row.id for row in rows if ours[row.id] != theirs[row.id]]
    for name in differing:
        print(f"{name}: transformers {theirs[name]!r}, Lockstep {ours[name]!r}")
    agreement = 1 - len(differing) / len(rows)
    print(f"equal answers: {len(rows) - len(differing)} of {len(rows)} ({agreement:.2%})")
    for name, answers in (("transformers", theirs), ("Lockstep", ours)):
        scores = qa_peer.score(rows, answers, qa_peer.Options())
        print(f"{name}: exact match {scores['exact_match']:.3f}, F1 {scores['f1']:.3f}")
    print(
        f"Lockstep's own scoring: exact match {reported['eval_exact_match']:.3f}, "
        f"F1 {reported['eval_f1']:.3f}"
    )
    return 0 if agreement >= LEAST_AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main())
