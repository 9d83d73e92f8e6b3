"""Fine-tunes t5-small on Lang2LTL with Trainer, and with Lockstep in a pipeline of two stages.

Both get the same flags and the same rows in the same order. Dropout is off, since the two draw
different masks, and on a small held-out set that alone would move exact match by a few points.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from seq2seq_peer import pair_features, read_json_lines
from trainer_peer import as_words

SOURCE, TARGET = "utterance", "ltl_formula"
MAX_LENGTH = 128


def write_splits(options: argparse.Namespace, folder: Path) -> None:
    with options.table.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines))
    draw = random.Random(0)
    draw.shuffle(rows)
    held_out, train = rows[: options.held_out], rows[options.held_out :]
    epochs = [row for _ in range(options.epochs) for row in draw.sample(train, len(train))]
    for name, split in (("train", epochs), ("held_out", held_out)):
        text = "".join(f"{json.dumps(row)}\n" for row in split)
        (folder / f"{name}.jsonl").write_text(text, encoding="utf-8")


def with_lockstep(options: argparse.Namespace, flags: dict[str, object], folder: Path) -> float:
    own = {
        "model_name_or_path": options.model,
        "config_overrides": "dropout_rate=0",
        "train_file": folder / "train.jsonl",
        "validation_file": folder / "held_out.jsonl",
        "source_column": SOURCE,
        "target_column": TARGET,
        "max_target_length": MAX_LENGTH,
        "predict_with_generate": True,
        "pipeline_parallel_size": 2,
        # The same batch of 8. Trainer takes it whole: for T5 it would add up micro-batches' means.
        "per_device_train_batch_size": 4,
        "gradient_accumulation_steps": 2,
    }
    launch = ["mpirun", "--oversubscribe", "-n", "2", options.binary, "train"]
    subprocess.run([*launch, "--do_train", "--do_eval", *as_words(flags | own)], check=True)
    return float(json.loads((folder / "out/eval_results.json").read_text())["eval_exact_match"])


def with_trainer(options: argparse.Namespace, flags: dict[str, object], folder: Path) -> float:
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.model)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(options.model, dropout_rate=0.0)
    transformers.Trainer(
        model=model,
        args=transformers.TrainingArguments(**flags),
        train_dataset=pair_features(folder / "train.jsonl", tokenizer, SOURCE, TARGET, MAX_LENGTH),
        data_collator=transformers.DataCollatorForSeq2Seq(tokenizer, model),
    ).train()

    rows = sorted(read_json_lines(folder / "held_out.jsonl"), key=lambda row: len(row[TARGET]))
    matches = 0
    for first in range(0, len(rows), 16):
        batch = rows[first : first + 16]
        sources = tokenizer([row[SOURCE] for row in batch], padding=True, return_tensors="pt")
        with torch.no_grad():
            outputs = model.eval().generate(**sources, max_length=MAX_LENGTH)
        # The clean-up would turn "G ! a" into "G! a", which equals no reference.
        texts = tokenizer.batch_decode(
            outputs, skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        matches += sum(
            t.strip() == row[TARGET].strip() for t, row in zip(texts, batch, strict=True)
        )
    return 100 * matches / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("table", type=Path, help=f"a CSV file with {SOURCE} and {TARGET}")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--held_out", type=int, default=200)
    parser.add_argument("--epochs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_splits(options, folder)
        flags: dict[str, object] = {
            "output_dir": str(folder / "out"),
            "per_device_train_batch_size": 8,
            "learning_rate": 1e-3,
            "weight_decay": 0.01,
            "num_train_epochs": 1,
            "train_sampling_strategy": "sequential",
            "logging_steps": 20,
            "save_strategy": "no",
            "use_cpu": True,
            "disable_tqdm": True,
        }
        ours, theirs = with_lockstep(options, flags, folder), with_trainer(options, flags, folder)
    print(f"exact match on {options.held_out} rows: Lockstep {ours:.1f}, Trainer {theirs:.1f}")
    sys.exit(abs(ours - theirs) > 3)


if __name__ == "__main__":
    main()
