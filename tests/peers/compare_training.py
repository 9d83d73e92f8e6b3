"""Trains a small random RoBERTa with Lockstep and with Trainer, and prints the worst differences.

    python tests/peers/compare_training.py --binary build/bin/lockstep

Lockstep runs under mpirun, on 1 to 3 ranks and both ZeRO stages. Its output is read as a user reads
it: with transformers and h5py. Dropout is off. A number's difference is relative to Trainer's; a
tensor's is its largest over the largest size in Trainer's. The exit code is 1 if any exceeds 1e-4.

Tensors with no effect on the loss are shown apart, and not judged: their gradients are rounding
noise, which Adam scales up into steps that differ between any two programs.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import h5py
import qa_peer
import torch
import trainer_peer
from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer, TrainerState
from transformers.utils import logging

INPUTS = Path(__file__).resolve().parents[2] / "inputs"
TOLERANCE = 1e-4
GLOBAL_BATCH = 12
SHAPE = {"hidden_size": 39, "num_attention_heads": 3, "intermediate_size": 53}
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
WINDOWS = qa_peer.Options(max_seq_length=96, doc_stride=24)
FLAGS = {
    "max_steps": 20,
    "learning_rate": 2e-3,
    "warmup_steps": 4,
    "weight_decay": 0.1,
    "train_sampling_strategy": "sequential",
    "logging_steps": 1,
}


def make_model(folder: Path) -> tuple[Any, Any]:
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(INPUTS / "tiny-roberta", **SHAPE, **NO_DROPOUT)
    model = AutoModelForQuestionAnswering.from_config(config)
    trainer_peer.randomize(model)
    tokenizer = AutoTokenizer.from_pretrained(INPUTS / "tiny-roberta")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model, tokenizer


def run_lockstep(
    arguments: argparse.Namespace, model: Path, out: Path, ranks: int, stage: int
) -> None:
    accumulation = 1 + stage
    flags = {
        **FLAGS,
        "model_name_or_path": model,
        "train_file": arguments.file,
        "output_dir": out,
        "max_seq_length": WINDOWS.max_seq_length,
        "doc_stride": WINDOWS.doc_stride,
        "per_device_train_batch_size": GLOBAL_BATCH // ranks // accumulation,
        "gradient_accumulation_steps": accumulation,
        "zero_stage": stage,
    }
    command = ["mpirun", "--oversubscribe", "-n", str(ranks), arguments.binary, "train"]
    subprocess.run(
        [*command, "--do_train", *trainer_peer.as_words(flags)],
        check=True,
        stdout=subprocess.DEVNULL,
    )


def read_run(out: Path) -> trainer_peer.Run:
    model, loading = AutoModelForQuestionAnswering.from_pretrained(out, output_loading_info=True)
    assert not any(loading.values()), loading
    weights = model.state_dict()
    checkpoint = out / f"checkpoint-{FLAGS['max_steps']}"
    with h5py.File(checkpoint / "model.h5") as file:
        assert set(file) == set(weights)
        assert all(torch.equal(torch.from_numpy(file[name][()]), weights[name]) for name in file)
    with h5py.File(checkpoint / "optimizer.h5") as file:
        for name, moment in itertools.product(weights, ("exp_avg", "exp_avg_sq")):
            assert file[f"{name}.{moment}"].shape == weights[name].shape
    for folder in (checkpoint, out):
        state = TrainerState.load_from_json(str(folder / "trainer_state.json"))
        assert state.global_step == FLAGS["max_steps"]
    return trainer_peer.Run(trainer_peer.logged_steps(state), weights)


def worst_differences(
    ours: trainer_peer.Run, theirs: trainer_peer.Run, inert: list[str]
) -> dict[str, float]:
    pairs = list(zip(ours.steps, theirs.steps, strict=True))
    worst = {
        key: max(abs(a[key] - b[key]) / (b[key] or 1) for a, b in pairs) for key in theirs.steps[0]
    }
    by_tensor = {
        name: float((ours.weights[name] - values).abs().max() / values.abs().max())
        for name, values in theirs.weights.items()
    }
    worst["weights"] = max(value for name, value in by_tensor.items() if name not in inert)
    worst["inert"] = max(by_tensor[name] for name in inert)
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--file", type=Path, default=INPUTS / "qa/train.json")
    arguments = parser.parse_args()
    logging.disable_progress_bar()

    agrees = True
    with tempfile.TemporaryDirectory() as folder:
        start = Path(folder, "start")
        model, tokenizer = make_model(start)
        rows = qa_peer.read_rows(arguments.file)
        windows = qa_peer.make_windows(rows, tokenizer, WINDOWS)
        features = trainer_peer.features_of(model, windows)
        theirs = trainer_peer.train(model, features, GLOBAL_BATCH, FLAGS)
        inert = trainer_peer.inert_tensors(model, features[:GLOBAL_BATCH])
        print(f"Trainer's loss: {theirs.steps[0]['loss']:.4f} to {theirs.steps[-1]['loss']:.4f}")
        print("inert:", ", ".join(inert))
        for ranks, stage in itertools.product((1, 2, 3), (0, 1)):
            out = Path(folder, f"out-{ranks}-{stage}")
            run_lockstep(arguments, start, out, ranks, stage)
            assert (
                qa_peer.make_windows(rows, AutoTokenizer.from_pretrained(out), WINDOWS) == windows
            )
            worst = worst_differences(read_run(out), theirs, inert)
            figures = ", ".join(f"{key} {value:.1e}" for key, value in worst.items())
            print(f"ranks {ranks}, stage {stage}: {figures}", flush=True)
            agrees &= all(value <= TOLERANCE for key, value in worst.items() if key != "inert")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
