"""Writes the reference windows, answers and scores in tests/tasks/fixtures.

Run from the project's root: PYTHONPATH=tests/peers python tests/reference/make_qa_fixtures.py
"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import qa_peer
from transformers import AutoTokenizer

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = ROOT / "tests/tasks/fixtures"

MILL = (
    "Built in 1740, the windmill at Easby still grinds barley.  Its four sails are made of oak, "
    "and the miller sells the flour in the market every Friday"
)
CAFE = "Zoë 😀 met  Ana at the café in 東京, and they ate an apple pie."
QUESTIONS = [
    ("When was it built?", MILL, ["1740", "in 1740"]),
    (" \t\u3000What does it grind?", MILL, ["barley", "grinds barley."]),
    ("What is made of oak?", MILL, ["Its four sails", "sails"]),
    ("When is the market?", MILL, ["Friday"]),
    ("What is told?", MILL, [MILL[15:110]]),
    ("Who met Ana?", CAFE, ["Zoë"]),
    ("Which face?", CAFE, ["😀"]),
    ("Where is it?", CAFE, ["東京", "the café in 東京"]),
    ("What did they eat?", CAFE, ["an apple pie", "."]),
    ("Which word?", "the", ["the"]),
]
UNANSWERABLE: list[tuple[str, str, list[str]]] = [
    ("Who is the mayor?", MILL, []),
    ("How tall is it?", MILL, []),
    ("How old is Ana?", CAFE, []),
]
AWKWARD_ANSWERS = [
    "",
    "The  Quick, brown (fox)!",
    "a an the",
    "t.h.e theatre an-other a_b",
    "the’s “a” an–the",
    "aé éa a1 a² a\u0301 the東",
    "İSTANBUL ẞ ǅ Ⅷ Ⓐ",
    "ΟΔΟΣ Σ ΟΔΟΣ. ΑΣΑ ΑΣ'Α Α.Σ 1Σ",
    "x\u00a0y\u2003z\x1cw\x85v\u200bu\u3000",
]


def made_up_logits(number: int, window: qa_peer.Window) -> Any:
    """Noise, with a peak on the labels of two windows in three. qa_support.hpp has its twin."""
    cells = np.arange(2 * len(window.offsets), dtype=np.int64) + 1000 * number + 300
    logits = ((cells * cells % 65521 * 7919 % 65521).astype(np.float32) / 8191).reshape(-1, 2)
    if number % 3 != 0:
        logits[window.labels, (0, 1)] += 6
    return logits


def write_rows(name: str, questions: list[tuple[str, str, list[str]]]) -> Path:
    lines = []
    for i, (question, context, texts) in enumerate(questions):
        answers = {"text": texts, "answer_start": [context.index(text) for text in texts]}
        row = {"id": f"q{i}", "question": question, "context": context, "answers": answers}
        lines.append(json.dumps(row) + "\n")
    path = FIXTURES / name
    path.write_text("".join(lines), encoding="utf-8")
    return path


def reference(path: Path, tokenizer: Any, options: qa_peer.Options) -> dict[str, Any]:
    rows = qa_peer.read_rows(path)
    windows = qa_peer.make_windows(rows, tokenizer, options)
    logits = [made_up_logits(i, window) for i, window in enumerate(windows)]
    decoded = qa_peer.decode(rows, windows, logits, options)
    return {
        "file": path.name,
        "options": asdict(options),
        "tokens": [window.inputs["input_ids"] for window in windows],
        "labels": [window.labels for window in windows],
        **asdict(decoded),
        "metrics": qa_peer.score(rows, decoded.predictions, options),
    }


def write_fixture(name: str, fields: dict[str, Any]) -> None:
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
    (FIXTURES / name).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(ROOT / "inputs/tiny-roberta")
    v1 = qa_peer.Options(max_seq_length=40, doc_stride=8, n_best_size=4, max_answer_length=9)
    v2 = replace(v1, version_2_with_negative=True, null_score_diff_threshold=-1.5)
    v1_rows = write_rows("rows_v1.jsonl", QUESTIONS)
    v2_rows = write_rows("rows_v2.jsonl", QUESTIONS + UNANSWERABLE)
    write_fixture("reference_v1.json", reference(v1_rows, tokenizer, v1))
    write_fixture("reference_v2.json", reference(v2_rows, tokenizer, v2))
    write_fixture("normalized.json", {text: qa_peer.normalize(text) for text in AWKWARD_ANSWERS})


if __name__ == "__main__":
    main()
