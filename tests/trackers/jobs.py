"""Runs tiny training jobs in a scratch folder, with an empty HOME."""

import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path
from typing import Any

INPUTS = Path(__file__).resolve().parents[2] / "inputs"
DEADLINE = 120
TRAINING = (
    "train --use_cpu --threads 1 --config_name inputs/tiny-roberta --config_overrides "
    "hidden_size=18,num_attention_heads=2,intermediate_size=7 --do_train --max_train_samples 24 "
    "--train_file inputs/qa/train.json --validation_file inputs/qa/validation.json "
    "--max_eval_samples 2 --per_device_train_batch_size 1 --learning_rate 1e-3 "
    "--lr_scheduler_type constant --logging_steps 1 --output_dir out "
)
EVALUATION = (
    "train --use_cpu --threads 1 --model_name_or_path out --output_dir scores --do_eval "
    "--validation_file inputs/qa/validation.json --max_eval_samples 2 "
)
Entry = dict[str, Any]


def tracker_name(metric: str) -> str:
    """As transformers' rewrite_logs."""
    return "eval/" + metric[5:] if metric.startswith("eval_") else "train/" + metric


class JobTest(unittest.TestCase):
    maxDiff = None

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out"
        self.home = self.folder / "home"
        self.home.mkdir()
        (self.folder / "inputs").symlink_to(INPUTS)
        # None of the user's WANDB_* variables or proxies gets through.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(("OMPI_", "OMP_", "LD_", "ASAN_", "UBSAN_", "LSAN_", "TSAN_"))
        } | {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.home),
            "HF_DATASETS_CACHE": str(self.folder / "cache"),
            "HF_HUB_OFFLINE": "1",
            "TMPDIR": str(self.folder),  # What a killed job leaves goes away with the folder.
        }

    def run_program(self, words: list[str], code: int = 0) -> str:
        done = subprocess.run(
            words, cwd=self.folder, env=self.environment, capture_output=True, timeout=DEADLINE
        )
        self.assertEqual(done.returncode, code, done.stdout + done.stderr)
        return done.stdout.decode(errors="replace")

    def command(self, flags: str) -> list[str]:
        return [os.environ["LOCKSTEP"], *(TRAINING + flags).split()]

    def evaluate(self, flags: str) -> str:
        """The model in "out", into "scores"."""
        return self.run_program([os.environ["LOCKSTEP"], *(EVALUATION + flags).split()])

    def sweep(self, file: Entry, flags: str) -> str:
        (self.folder / "sweep.json").write_text(json.dumps(file))
        program, _, *words = self.command(flags)
        return self.run_program([program, "sweep", "sweep.json", *words])

    def train(self, flags: str, code: int = 0) -> str:
        return self.run_program(self.command(flags), code)

    def train_until_killed(self, flags: str, steps: int) -> None:
        """Returns once metrics.jsonl has had that many lines, and the job is dead."""
        metrics = self.out / "metrics.jsonl"
        deadline = time.monotonic() + DEADLINE
        words = self.command(flags + " --max_steps 1000000")
        with subprocess.Popen(
            words, cwd=self.folder, env=self.environment, stdout=subprocess.DEVNULL
        ) as job:
            try:
                while not metrics.exists() or metrics.read_text().count("\n") < steps:
                    self.assertIsNone(job.poll())
                    self.assertLess(time.monotonic(), deadline)
                    time.sleep(0.01)
            finally:
                job.kill()

    def read_json(self, name: str) -> Any:
        return json.loads((self.out / name).read_text())

    def history(self) -> list[Entry]:
        """From trainer_state.json, which the reporters have no part in."""
        entries: list[Entry] = self.read_json("trainer_state.json")["log_history"]
        return entries

    def history_and_results(self) -> list[Entry]:
        *entries, totals = self.history()
        last = {"step": totals["step"]}
        results = [self.read_json(f"{split}_results.json") | last for split in ("train", "eval")]
        return entries + results
