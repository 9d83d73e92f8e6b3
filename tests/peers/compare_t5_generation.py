"""Checks that `lockstep generate` gives transformers' greedy and beam outputs for real T5 models.

Two outputs that differ count as a tie if transformers itself scores them alike: for greedy search
the two tokens at which they part, and for beams either those prefixes or the whole outputs.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from compare_generation import ours
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MODELS = ["google-t5/t5-small", "google/flan-t5-small"]
TIE = 1e-4  # In log-probability.


def log_probabilities(model: Any, source: Any, tokens: list[int]) -> Any:
    labels = torch.tensor([tokens])
    logits = model(input_ids=source, labels=labels).logits[0]
    return logits.log_softmax(-1).gather(-1, labels.T)[:, 0]


def is_tie(model: Any, source: Any, outputs: tuple[list[int], list[int]], beams: int) -> bool:
    first, second = (log_probabilities(model, source, tokens) for tokens in outputs)
    pairs = enumerate(zip(*outputs, strict=False))
    parting = next((place for place, (a, b) in pairs if a != b), None)
    if parting is not None and abs(first[parting] - second[parting]) < TIE:
        return True
    return beams > 1 and bool(abs(first.mean() - second.mean()) < TIE)


def compare(arguments: argparse.Namespace, name: str, sentences: list[str]) -> int:
    """The number of outputs that differ and are no tie."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModelForSeq2SeqLM.from_pretrained(name, dtype=torch.float32)
    rows = [{"prompt": sentence} for sentence in sentences]
    differences = 0
    for beams in sorted({1, arguments.num_beams}):
        options = {"max_length": arguments.max_length, "num_beams": beams}
        flags = {**options, "source_prefix": arguments.source_prefix}
        verdicts: Counter[str] = Counter()
        for sentence, got in zip(sentences, ours(arguments.binary, name, rows, flags), strict=True):
            source = tokenizer(arguments.source_prefix + sentence, return_tensors="pt").input_ids
            tokens = model.generate(source, **options)[0, 1:].tolist()
            wanted = (tokens, tokenizer.decode(tokens, skip_special_tokens=True))
            if got == wanted:
                verdicts["same"] += 1
                continue
            tied = got[0] != tokens and is_tie(model, source, (got[0], tokens), beams)
            verdicts["tied" if tied else "different"] += 1
            print(f"{'tie' if tied else 'DIFFERENT'}: {sentence!r}\n  {got}\n  {wanted}")
        counts = ", ".join(f"{verdicts[kind]} {kind}" for kind in ("same", "tied", "different"))
        print(f"{name}, num_beams {beams}: {counts}")
        differences += verdicts["different"]
    return differences


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("sentences", type=Path, help="a text file with a sentence on each line")
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--models", nargs="+", default=MODELS)
    parser.add_argument("--source_prefix", default="translate English to German: ")
    parser.add_argument("--max_length", type=int, default=64)
    parser.add_argument("--num_beams", type=int, default=4)
    arguments = parser.parse_args()
    lines = arguments.sentences.read_text(encoding="utf-8").splitlines()
    sentences = [line for line in lines if line.strip()][: arguments.count]
    with torch.inference_mode():
        differences = sum(compare(arguments, name, sentences) for name in arguments.models)
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
