"""Pairs of texts as run_translation.py gives them to Trainer."""

import json
from pathlib import Path
from typing import Any


def read_json_lines(file: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def pair_features(
    file: Path, tokenizer: Any, source: str, target: str, max_target_length: int = 128
) -> list[dict[str, list[int]]]:
    def ids(text: str, limit: int) -> list[int]:
        return list(tokenizer(text, max_length=limit, truncation=True).input_ids)

    return [
        {"input_ids": ids(row[source], 1024), "labels": ids(row[target], max_target_length)}
        for row in read_json_lines(file)
    ]
