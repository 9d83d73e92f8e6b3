"""Compares `lockstep train --task text-classification` with transformers and PEFT.

    python tests/peers/compare_classifier.py build/bin/lockstep

It predicts with a published classifier. Then it tunes a tiny one of each family, whole and with
LoRA, and loads the results there. The exit code is 1 if a key is missing or unexpected, or if
logits differ by more than 1e-4.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
REVIEWS = ROOT / "inputs/reviews/validation.csv"
TINY_TOKENIZER = ROOT / "inputs/tiny-roberta"
TOLERANCE = 1e-4


def predict(binary: str, output: Path, *flags: object) -> Any:
    command = [binary, "train", "--task", "text-classification", "--use_cpu", "--do_predict"]
    command += map(str, ["--test_file", REVIEWS, "--output_dir", output, *flags])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return load_file(output / "predict_predictions.safetensors")["logits"]


def load_whole(name: str | Path) -> Any:
    model, keys = AutoModelForSequenceClassification.from_pretrained(name, output_loading_info=True)
    if keys["missing_keys"] or keys["unexpected_keys"]:
        sys.exit(f"{name}: {keys}")
    return model


def difference(model: Any, tokenizer_name: str | Path, logits: Any) -> float:
    with REVIEWS.open() as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    tokenizer = AutoTokenizer.from_pretrained(tokenizer_name)
    batch = tokenizer(texts, padding=True, return_token_type_ids=False, return_tensors="pt")
    with torch.no_grad():
        return float((model.eval()(**batch).logits - logits).abs().max())


def compare_tiny(binary: str, family: str, folder: Path) -> dict[str, float]:
    base, whole, adapter, merged = (folder / name for name in ("base", "whole", "lora", "merged"))
    fixture = ROOT / "tests/classifier_jobs/fixtures" / family
    sizes = {"vocab_size": 1000, "max_position_embeddings": 66, "initializer_range": 0.3}
    config = AutoConfig.from_pretrained(fixture, num_labels=2, pad_token_id=1, **sizes)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(base)
    flags = ["--model_name_or_path", base, "--tokenizer_name", TINY_TOKENIZER, "--do_train"]
    flags += ["--train_file", REVIEWS, "--learning_rate", "1e-2"]

    logits = predict(binary, whole, *flags)
    found = {"whole": difference(load_whole(whole), whole, logits)}
    logits = predict(binary, adapter, *flags, "--lora_r", 2)
    adapted = PeftModel.from_pretrained(load_whole(base), adapter)
    found["adapter"] = difference(adapted, adapter, logits)
    subprocess.run([binary, "export", adapter, merged, "--merge"], check=True, capture_output=True)
    found["merged"] = difference(load_whole(merged), merged, logits)
    return {f"{family}, {kind}": value for kind, value in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument(
        "--model", default="distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    )
    # The default model's repository has the same vocabulary, but no tokenizer.json.
    parser.add_argument("--tokenizer", default="distilbert/distilbert-base-uncased")
    arguments = parser.parse_args()
    name = arguments.model
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        names = ["--model_name_or_path", name, "--tokenizer_name", arguments.tokenizer]
        logits = predict(arguments.binary, folder / "published", *names)
        found = {name: difference(load_whole(name), name, logits)}
        for family in ("bert", "roberta", "xlm-roberta", "distilbert"):
            found |= compare_tiny(arguments.binary, family, folder / family)
    print(json.dumps(found, indent=2))
    sys.exit(any(not value <= TOLERANCE for value in found.values()))


if __name__ == "__main__":
    main()
