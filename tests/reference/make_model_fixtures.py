"""Writes small random models, and what transformers and PyTorch compute with them.

Run from the project's root: PYTHONPATH=tests/peers python tests/reference/make_model_fixtures.py

tests/models/fixtures/<family>/  a model, and its logits, losses and gradients on one batch
tests/train/fixtures/parity/     a tokenizer, questions, and a short run of Trainer for each model
tests/optim/fixtures/            a few steps of PyTorch's optimizers
"""

import json
import random
from pathlib import Path
from typing import Any

import qa_peer
import torch
import trainer_peer
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModelForQuestionAnswering, PreTrainedTokenizerFast

TESTS = Path(__file__).resolve().parents[1]
RUNS = TESTS / "train/fixtures/parity"

SPECIAL = ["[UNK]", "[PAD]", "[MASK]", "[CLS]", "[SEP]"]
WORDS = [first + second for first in "bdklmn" for second in "aeio"]
SIZES = {"vocab_size": len(SPECIAL) + len(WORDS), "max_position_embeddings": 43}
LIKE_BERT = {**SIZES, "hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


def like_bert(width: int, heads: int, inner: int, layers: int, **rest: Any) -> dict[str, Any]:
    shape = {"hidden_size": width, "num_attention_heads": heads, "intermediate_size": inner}
    return {**LIKE_BERT, **shape, "num_hidden_layers": layers, **rest}


CONFIGS: dict[str, dict[str, Any]] = {
    "roberta": like_bert(21, 3, 19, 2, hidden_act="gelu", type_vocab_size=1, layer_norm_eps=1e-5),
    "xlm-roberta": like_bert(
        13, 1, 17, 1, hidden_act="gelu_new", type_vocab_size=1, layer_norm_eps=0.05, pad_token_id=2
    ),
    "bert": like_bert(15, 5, 23, 2, hidden_act="relu", type_vocab_size=3),
    "distilbert": {
        **SIZES,
        **{"dim": 10, "n_heads": 2, "hidden_dim": 27, "n_layers": 3, "activation": "silu"},
        **{"dropout": 0.0, "attention_dropout": 0.0, "qa_dropout": 0.0},
        "sinusoidal_pos_embds": True,
    },
}
LENGTHS = [5, 1, 37, 12, 2, 19, 8]

WINDOWS = qa_peer.Options(max_seq_length=32, doc_stride=7)
GLOBAL_BATCH = 12  # Splits evenly over 1 to 4 ranks.
EVERY_RUN = {"num_train_epochs": 3, "train_sampling_strategy": "sequential", "logging_steps": 1}
ADAMW = {"optim": "adamw_torch", "learning_rate": 0.01, "weight_decay": 0.1, "warmup_steps": 2}
SGD = {"optim": "sgd", "learning_rate": 0.05, "weight_decay": 0.02}
FLAGS: dict[str, dict[str, Any]] = {
    "roberta": {**ADAMW, "max_grad_norm": 0.5},
    "xlm-roberta": {**SGD, "max_grad_norm": 0.0, "lr_scheduler_type": "constant"},
    "bert": {**SGD, "max_grad_norm": 0.5, "optim_args": "momentum=0.9", "warmup_steps": 3},
    # With so large an epsilon Adam does not amplify rounding noise, and clipping changes its steps.
    "distilbert": {
        **ADAMW,
        **{"adam_epsilon": 1e-3, "adam_beta1": 0.8, "adam_beta2": 0.95},
        **{"max_grad_norm": 0.2, "lr_scheduler_type": "cosine"},
    },
}


def write_json(path: Path, value: dict[str, Any]) -> None:
    """One line for each key."""
    lines = [f"  {json.dumps(key)}: {json.dumps(item)}" for key, item in value.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def make_model(family: str, folder: Path) -> Any:
    config = AutoConfig.for_model(family, **CONFIGS[family])
    model = AutoModelForQuestionAnswering.from_config(config, attn_implementation="eager")
    if getattr(config, "sinusoidal_pos_embds", False):
        folder.mkdir(parents=True, exist_ok=True)
        table = model.get_position_embeddings().weight
        save_file({"table": table}, folder / "sinusoids.safetensors")
    trainer_peer.randomize(model)
    return model


def make_sequence(config: Any, length: int) -> dict[str, list[int]]:
    tokens = random.choices(range(config.vocab_size), k=length)
    if length > 10:
        tokens[3] = config.pad_token_id
    types = random.choices(range(getattr(config, "type_vocab_size", 1)), k=length)
    return {"tokens": tokens, "types": types, "labels": sorted(random.choices(range(length), k=2))}


def write_model(model: Any, folder: Path) -> None:
    model.save_pretrained(folder)
    sequences = [make_sequence(model.config, length) for length in LENGTHS]
    features = [trainer_peer.make_feature(model, **sequence) for sequence in sequences]
    with torch.no_grad():
        outputs = [model(**feature) for feature in features]
    logits = [torch.stack([out.start_logits[0], out.end_logits[0]], dim=-1) for out in outputs]
    results = {"logits": torch.cat(logits), "losses": torch.stack([out.loss for out in outputs])}
    save_file(results, folder / "outputs.safetensors")
    save_file(trainer_peer.gradients(model, features), folder / "gradients.safetensors")
    inert = trainer_peer.inert_tensors(model, features)
    write_json(folder / "batch.json", {"sequences": sequences, "inert": inert})


def write_tokenizer() -> Any:
    ids = {token: i for i, token in enumerate(SPECIAL + WORDS)}
    core = Tokenizer(models.WordPiece(ids, unk_token="[UNK]"))
    core.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    core.post_processor = processors.BertProcessing(
        ("[SEP]", ids["[SEP]"]), ("[CLS]", ids["[CLS]"])
    )
    roles = {f"{token[1:-1].lower()}_token": token for token in SPECIAL}
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=core, model_input_names=["input_ids", "token_type_ids"], **roles
    )
    tokenizer.save_pretrained(RUNS)
    return tokenizer


def make_row(number: int) -> dict[str, Any]:
    words = random.choices(WORDS + SPECIAL[:3], k=random.randint(6, 34))
    first = random.randrange(len(words) - 3)
    answer = " ".join(words[first : first + random.randint(1, 3)])
    start = sum(len(word) + 1 for word in words[:first])
    return {
        "id": f"q{number}",
        "question": " ".join(random.choices(WORDS, k=random.randint(2, 5))),
        "context": " ".join(words),
        "answers": {"text": [answer], "answer_start": [start]},
    }


def write_questions() -> list[qa_peer.Window]:
    path = RUNS / "train.jsonl"
    tokenizer = write_tokenizer()
    path.write_text("".join(json.dumps(make_row(number)) + "\n" for number in range(21)))
    windows = qa_peer.make_windows(qa_peer.read_rows(path), tokenizer, WINDOWS)
    assert len(windows) % GLOBAL_BATCH, "an epoch should end in a short batch"
    return windows


def write_run(model: Any, family: str, windows: list[qa_peer.Window]) -> None:
    flags = {**EVERY_RUN, **FLAGS[family]}
    features = trainer_peer.features_of(model, windows)
    run = trainer_peer.train(model, features, GLOBAL_BATCH, flags)
    assert max(step["grad_norm"] for step in run.steps) > 1.2 * flags["max_grad_norm"], run.steps
    save_file(run.weights, RUNS / f"{family}.safetensors")
    amplifies_noise = flags["optim"] != "sgd" and "adam_epsilon" not in flags
    cutting = {"max_seq_length": WINDOWS.max_seq_length, "doc_stride": WINDOWS.doc_stride}
    record = {
        "flags": trainer_peer.as_words({**flags, **cutting}),
        "global_batch": GLOBAL_BATCH,
        "moved_by_noise": trainer_peer.inert_tensors(model, features) if amplifies_noise else [],
        **{key: [step[key] for step in run.steps] for key in run.steps[0]},
    }
    write_json(RUNS / f"{family}.json", record)


def write_optimizer_steps() -> None:
    start = torch.randn(7)
    gradients = torch.randn(4, 7) * torch.tensor([[2.0], [0.1], [1.0], [0.01]])
    rates = [0.1, 0.05, 0.2, 0.1]
    adam = {"betas": (0.8, 0.95), "eps": 1e-3, "weight_decay": 0.1}
    cases: dict[str, tuple[Any, dict[str, Any]]] = {
        "adamw": (torch.optim.AdamW, adam),
        "adam": (torch.optim.Adam, adam),
        "sgd": (torch.optim.SGD, {"weight_decay": 0.1}),
        "sgd_momentum": (torch.optim.SGD, {"weight_decay": 0.1, "momentum": 0.9}),
    }
    record = {"start": start.tolist(), "gradients": gradients.tolist(), "rates": rates}
    for name, (kind, settings) in cases.items():
        weights = torch.nn.Parameter(start.clone())
        optimizer = kind([weights], **settings)
        for gradient, rate in zip(gradients, rates, strict=True):
            weights.grad = gradient.clone()
            torch.nn.utils.clip_grad_norm_([weights], 1.5)
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        states = {key: v.tolist() for key, v in optimizer.state[weights].items() if key != "step"}
        record[name] = {"weights": weights.tolist(), "states": states}
    write_json(TESTS / "optim/fixtures/torch_steps.json", record)


def main() -> None:
    random.seed(0)
    windows = write_questions()
    for seed, family in enumerate(CONFIGS):
        random.seed(seed)
        torch.manual_seed(seed)
        folder = TESTS / "models/fixtures" / family
        model = make_model(family, folder)
        write_model(model, folder)
        write_run(model, family, windows)
    torch.manual_seed(0)
    write_optimizer_steps()


if __name__ == "__main__":
    main()
