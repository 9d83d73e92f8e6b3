"""Writes a tiny sequence classifier of each family, rows for it, and what transformers computes.

From the project's root: PYTHONPATH=tests/peers python tests/reference/make_classifier_fixtures.py

The batch is tokenized, cut and padded as in run_glue.py. The scores are SciPy's and scikit-learn's.
"""

import csv
import json
import random
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import trainer_peer
from make_model_fixtures import CONFIGS, RUNS, TESTS, WORDS, write_json
from safetensors.torch import save_file
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef, mean_squared_error
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

FIXTURES = TESTS / "classifier_jobs/fixtures"
ROWS = 24
LENGTH = 16  # A pair then has room for 13 tokens, which two long texts cannot share equally.


@dataclass(frozen=True)
class Case:
    file: str
    columns: list[str]
    labels: list[Any]


CASES = {
    "bert": Case("rows.jsonl", ["premise", "hypothesis"], ["yes", "No", "maybe"]),
    "roberta": Case("rows.csv", ["text"], [10, 2, -3]),
    "xlm-roberta": Case("rows.csv", ["sentence1", "sentence2"], [0, 1]),
    "distilbert": Case("rows.jsonl", ["sentence1", "sentence2"], [0.0, 0.25, 1.5, 2.0, -0.5]),
}


def write_rows(path: Path, case: Case) -> list[dict[str, Any]]:
    rows = [
        {name: " ".join(random.choices(WORDS, k=random.randint(1, 17))) for name in case.columns}
        | {"label": random.choice(case.labels)}
        for _ in range(ROWS)
    ]
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return rows


def scores_of(logits: Any, labels: list[Any]) -> dict[str, float]:
    if logits.shape[1] == 1:
        values = logits[:, 0].tolist()
        return {
            "mse": mean_squared_error(labels, values),
            "pearson": pearsonr(values, labels)[0],
            "spearmanr": spearmanr(values, labels)[0],
        }
    chosen = logits.argmax(dim=1).tolist()
    assert len(set(chosen)) > 1, "the scores of a constant prediction would show little"
    scores = {
        "accuracy": accuracy_score(labels, chosen),
        "f1": f1_score(labels, chosen, average="macro"),
    }
    if logits.shape[1] == 2:
        scores["binary_f1"] = f1_score(labels, chosen)
        scores["matthews_correlation"] = matthews_corrcoef(labels, chosen)
    return scores


def write_case(family: str, case: Case) -> None:
    folder = FIXTURES / family
    folder.mkdir(parents=True)
    rows = write_rows(folder / case.file, case)
    is_regression = isinstance(case.labels[0], float)
    classes = ["LABEL_0"] if is_regression else sorted(case.labels)
    labels = [row["label"] if is_regression else classes.index(row["label"]) for row in rows]

    settings = CONFIGS[family] | ({"seq_classif_dropout": 0.0} if family == "distilbert" else {})
    config = AutoConfig.for_model(family, **settings, num_labels=len(classes))
    model = AutoModelForSequenceClassification.from_config(config, attn_implementation="eager")
    trainer_peer.randomize(model)

    texts = [[row[name] for row in rows] for name in case.columns]
    tokenizer = AutoTokenizer.from_pretrained(RUNS)
    batch = tokenizer(
        *texts,
        padding="max_length",
        max_length=LENGTH,
        truncation=True,
        return_attention_mask=True,
        return_tensors="pt",
    )
    if family != "bert":
        del batch["token_type_ids"]
    with torch.no_grad():  # Centred logits choose every class.
        head = getattr(model.classifier, "out_proj", model.classifier)
        head.bias.sub_(model(**batch).logits.mean(dim=0))
    model.save_pretrained(folder)

    output = model(**batch, labels=torch.tensor(labels))
    output.loss.backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters()}
    save_file(gradients, folder / "gradients.safetensors")
    expected = {
        "file": case.file,
        "classes": [str(name) for name in classes],
        "loss": output.loss.item(),
        "logits": [float(f"{value:.7g}") for value in output.logits.flatten().tolist()],
        "scores": scores_of(output.logits.detach(), labels),
    }
    write_json(folder / "expected.json", expected)


def main() -> None:
    shutil.rmtree(FIXTURES, ignore_errors=True)
    for seed, (family, case) in enumerate(CASES.items()):
        random.seed(seed)
        torch.manual_seed(seed)
        write_case(family, case)


if __name__ == "__main__":
    main()
