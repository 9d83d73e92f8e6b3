"""Question answering by the rules of transformers' run_qa.py: windows, labels, answers, scores.

The tokenizer and the comparison of answers are transformers' own. One rule differs: a start label
stays inside the context, where run_qa.py lets it run on to the end of the window when the answer
begins in the context's last token.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from transformers.data.metrics import squad_metrics

Offsets = tuple[int, int]
NO_ANSWER: Offsets = (0, 0)


@dataclass(frozen=True)
class Row:
    id: str
    question: str
    context: str
    answers: list[tuple[str, int]]  # text, answer_start


@dataclass(frozen=True)
class Options:
    max_seq_length: int = 384
    doc_stride: int = 128
    n_best_size: int = 20
    max_answer_length: int = 30
    version_2_with_negative: bool = False
    null_score_diff_threshold: float = 0.0


@dataclass(frozen=True)
class Window:
    row: int
    inputs: dict[str, list[int]]  # What the model takes: input_ids, attention_mask, ...
    offsets: list[Offsets | None]  # None outside the context.
    labels: tuple[int, int]


@dataclass
class Decoded:
    """The contents of the three prediction files."""

    predictions: dict[str, str] = field(default_factory=dict)
    nbest_predictions: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    null_odds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class _Span:
    place: Offsets
    start_logit: Any
    end_logit: Any

    @property
    def score(self) -> Any:
        return self.start_logit + self.end_logit


def _row(record: dict[str, Any], context: str) -> Row:
    given = record.get("answers", [])
    if isinstance(given, dict):
        answers = list(zip(given["text"], given["answer_start"], strict=True))
    else:
        answers = [(answer["text"], answer["answer_start"]) for answer in given]
    return Row(str(record["id"]), record["question"], context, answers)


def read_rows(path: Path) -> list[Row]:
    """Reads SQuAD's nested JSON, flat rows under "data", or a .jsonl file."""
    with path.open(encoding="utf-8") as file:
        is_lines = path.suffix == ".jsonl"
        records = [json.loads(line) for line in file] if is_lines else json.load(file)["data"]
    rows = []
    for record in records:
        if "paragraphs" in record:
            for paragraph in record["paragraphs"]:
                rows += [_row(question, paragraph["context"]) for question in paragraph["qas"]]
        else:
            rows.append(_row(record, record["context"]))
    return rows


def _labels(row: Row, offsets: list[Offsets | None], cls: int) -> tuple[int, int]:
    if not row.answers:
        return cls, cls
    text, start = row.answers[0]
    firsts = [i for i, place in enumerate(offsets) if place and place[0] <= start]
    lasts = [i for i, place in enumerate(offsets) if place and place[1] >= start + len(text)]
    return (firsts[-1], lasts[0]) if firsts and lasts else (cls, cls)


def make_windows(
    rows: Sequence[Row], tokenizer: Any, options: Options, pad_to_max_length: bool = False
) -> list[Window]:
    encoded = tokenizer(
        [row.question.lstrip() for row in rows],
        [row.context for row in rows],
        truncation="only_second",
        max_length=min(options.max_seq_length, tokenizer.model_max_length),
        stride=options.doc_stride,
        return_overflowing_tokens=True,
        return_offsets_mapping=True,
        padding="max_length" if pad_to_max_length else False,
    )
    row_of = encoded.pop("overflow_to_sample_mapping")
    places = encoded.pop("offset_mapping")
    windows = []
    for i, row in enumerate(row_of):
        inputs = {name: values[i] for name, values in encoded.items()}
        sides = zip(places[i], encoded.sequence_ids(i), strict=True)
        offsets = [place if side == 1 else None for place, side in sides]
        cls = inputs["input_ids"].index(tokenizer.cls_token_id)
        windows.append(Window(row, inputs, offsets, _labels(rows[row], offsets, cls)))
    return windows


def _spans(window: Window, logits: Any, options: Options) -> list[_Span]:
    firsts, lasts = np.argsort(logits, axis=0, kind="stable")[::-1][: options.n_best_size].T
    places = dict(enumerate(window.offsets))
    return [
        _Span((begin[0], end[1]), logits[first, 0], logits[last, 1])
        for first in firsts.tolist()
        for last in lasts.tolist()
        if 0 <= last - first < options.max_answer_length
        and (begin := places.get(first))
        and (end := places.get(last))
    ]


def _best(context: str, spans: list[_Span], null: _Span, options: Options) -> list[dict[str, Any]]:
    nulls = [null] if options.version_2_with_negative else []
    kept = sorted(spans + nulls, key=lambda span: -span.score)[: options.n_best_size]
    if all(span.place != NO_ANSWER for span in kept):
        kept += nulls
    texts = [context[slice(*span.place)] for span in kept]
    if texts in ([], [""]):
        kept.insert(0, _Span(NO_ANSWER, 0.0, 0.0))
        texts.insert(0, "empty")
    totals = np.array([span.score for span in kept])
    weights = np.exp(totals - totals.max())
    return [
        {
            "start_logit": float(span.start_logit),
            "end_logit": float(span.end_logit),
            "text": text,
            "probability": float(probability),
        }
        for span, text, probability in zip(kept, texts, weights / weights.sum(), strict=True)
    ]


def decode(
    rows: Sequence[Row], windows: Sequence[Window], logits: Sequence[Any], options: Options
) -> Decoded:
    """`logits` has a float32 array [tokens, 2] for each window; it may be padded."""
    by_row = defaultdict(list)
    for window, values in zip(windows, logits, strict=True):
        by_row[window.row].append((window, values))
    decoded = Decoded()
    for i, row in enumerate(rows):
        spans = [span for window, values in by_row[i] for span in _spans(window, values, options)]
        nulls = [_Span(NO_ANSWER, values[0, 0], values[0, 1]) for _, values in by_row[i]]
        null = min(nulls, key=lambda span: span.score)
        best = decoded.nbest_predictions[row.id] = _best(row.context, spans, null, options)
        decoded.predictions[row.id] = best[0]["text"]
        if options.version_2_with_negative:
            rival = next(entry for entry in best if entry["text"])
            odds = null.score - rival["start_logit"] - rival["end_logit"]
            decoded.null_odds[row.id] = float(odds)
            abstains = odds > options.null_score_diff_threshold
            decoded.predictions[row.id] = "" if abstains else rival["text"]
    return decoded


def normalize(text: str) -> str:
    return str(squad_metrics.normalize_answer(text))


def _scores_v1(rows: Sequence[Row], predictions: dict[str, str]) -> dict[str, float]:
    exact = f1 = 0.0
    for row in rows:
        said = predictions[row.id]
        exact += max(squad_metrics.compute_exact(gold, said) for gold, _ in row.answers)
        # transformers' F1 is version 2's, which gives 1 when neither side has a word.
        if normalize(said):
            f1 += max(squad_metrics.compute_f1(gold, said) for gold, _ in row.answers)
    return {"exact_match": 100 * exact / len(rows), "f1": 100 * f1 / len(rows)}


@dataclass(frozen=True)
class _Example:
    qas_id: str
    answers: list[dict[str, str]]


def score(rows: Sequence[Row], predictions: dict[str, str], options: Options) -> dict[str, float]:
    if not options.version_2_with_negative:
        return _scores_v1(rows, predictions)
    examples = [_Example(row.id, [{"text": text} for text, _ in row.answers]) for row in rows]
    return dict(
        squad_metrics.squad_evaluate(examples, predictions, dict.fromkeys(predictions, 0.0))
    )
