"""Writes the examples of one round, in two orders: at random, and grouped by length.

Trainer's group_by_length sorts 50 batches at a time, so a few steps of it are no fair sample. The
timed batches here are taken at even distances from such a sorted pool. The peer can have them as
they are, nearly free of padding, and every other engine gets the same examples shuffled.
"""

import csv
import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "peers"))

BATCHES_IN_A_POOL = 50
WINDOW = 384
Row = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    model: str  # Its tokenizer measures the lengths.
    batch: int
    warm_up: int
    steps: int
    seed: int

    def draw(self, rows: list[Row], fields: list[str], longest: int) -> list[Row]:
        """Enough rows for the warm-up and a pool, each with its length."""
        import transformers  # Late, as it would count into the peak memory of child processes.

        tokenizer = transformers.AutoTokenizer.from_pretrained(self.model)
        wanted = self.batch * (self.warm_up + max(BATCHES_IN_A_POOL, self.steps))
        chance = random.Random(self.seed)
        drawn = (
            chance.sample(rows, wanted) if wanted <= len(rows) else chance.choices(rows, k=wanted)
        )
        measured: list[Row] = [
            row | {"id": str(i), "length": len(tokenizer(*(row[f] for f in fields)).input_ids)}
            for i, row in enumerate(drawn)
        ]
        return [row for row in measured if row["length"] <= longest]

    def write(self, rows: list[Row], folder: Path) -> None:
        first, pool = rows[: self.batch * self.warm_up], rows[self.batch * self.warm_up :]
        pool.sort(key=lambda row: int(row["length"]))
        timed = []
        for step in range(self.steps):
            start = int((step + 0.5) * len(pool) / self.steps - self.batch / 2)
            timed += pool[max(start, 0) :][: self.batch]
        shuffled = random.Random(self.seed).sample(timed, len(timed))
        for name, ordered in {"grouped": timed, "rows": shuffled}.items():
            lines = (f"{json.dumps(row)}\n" for row in first + ordered)
            (folder / f"{name}.jsonl").write_text("".join(lines), encoding="utf-8")


def write_questions(squad: Path, sample: Sample, folder: Path) -> None:
    """A question that needs a second window is left out, as it would shift the batches."""
    from qa_peer import read_rows

    rows = [
        {
            "question": row.question,
            "context": row.context,
            "answers": [{"text": text, "answer_start": start} for text, start in row.answers],
        }
        for row in read_rows(squad)
    ]
    sample.write(sample.draw(rows, ["question", "context"], WINDOW), folder)


def write_pairs(table: Path, sample: Sample, folder: Path) -> None:
    with table.open(encoding="utf-8", newline="") as lines:
        rows = list(csv.DictReader(lines))
    sample.write(sample.draw(rows, ["utterance"], sys.maxsize), folder)
