"""Writes small random LSTM translators, and what OpenNMT-py 3.5 computes with them.

Run from the project's root, with OpenNMT-py installed as docs/models.md says:
    python tests/reference/make_translator_fixtures.py

tests/models/fixtures/translators/batch.json  one batch
tests/models/fixtures/translators/<name>/     a model, and its outputs and gradients on that batch
"""

import itertools
import json
import random
from pathlib import Path
from typing import Any

import pyonmttok
import torch
from onmt import opts
from onmt.model_builder import build_model
from onmt.utils.loss import LossCompute
from onmt.utils.parse import ArgumentParser
from safetensors.torch import save_file
from torch.nn.utils.rnn import pad_sequence

FIXTURES = Path(__file__).parents[1] / "models" / "fixtures" / "translators"
SPECIALS = ["<unk>", "<blank>", "<s>", "</s>"]
BLANK, START, END = 1, 2, 3
WORDS = 11  # The smallest vocabulary of any model.
LENGTHS = [(5, 3), (1, 1), (23, 6), (5, 14), (2, 6), (9, 2)]  # Of each source and its labels.
SMOOTHING = 0.1

# The keys of config.json are OpenNMT's flags.
COMMON = {
    **{"src_vocab_size": 13, "tgt_vocab_size": WORDS, "dropout": 0.0, "param_init": 0.9},
    **{"src_word_vec_size": 5, "tgt_word_vec_size": 3, "hidden_size": 6},
}
MODELS: dict[str, dict[str, Any]] = {
    f"{score}-{encoder}-{layers}": {
        "global_attention": score,
        "encoder_type": encoder,
        "layers": layers,
    }
    for score, encoder, layers in itertools.product(
        ["dot", "general", "mlp"], ["rnn", "brnn"], [1, 2]
    )
} | {
    "bridged": {"global_attention": "mlp", "encoder_type": "brnn", "layers": 3, "bridge": True},
    "unfed": {"global_attention": "general", "layers": 2, "input_feed": False},
    "frozen": {"layers": 1, "freeze_word_vecs_enc": True, "freeze_word_vecs_dec": True},
    "shared": {
        **{"layers": 1, "share_embeddings": True, "share_decoder_embeddings": True},
        **{"src_vocab_size": WORDS, "src_word_vec_size": 6, "tgt_word_vec_size": 6},
    },
}


def make_sequence(source: int, target: int) -> dict[str, list[int]]:
    words = [0, *range(len(SPECIALS), WORDS)]
    labels = [*random.choices(words, k=target - 1), END]
    return {
        "tokens": random.choices(words, k=source),
        "target_tokens": [START, *labels[:-1]],
        "labels": labels,
    }


def parse_options(config: dict[str, Any]) -> Any:
    flags = ["-data", "{}", "-src_vocab", "unused"]
    for key, value in config.items():
        if value is True:
            flags.append(f"-{key}")
        else:
            flags += [f"-{key}", str(0 if value is False else value)]
    parser = ArgumentParser()
    opts.train_opts(parser)
    options = parser.parse_args(flags)
    ArgumentParser.update_model_opts(options)
    ArgumentParser.validate_model_opts(options)
    return options


def make_vocabulary(size: int) -> Any:
    words = [f"w{index}" for index in range(len(SPECIALS), size)]
    return pyonmttok.build_vocab_from_tokens(words, special_tokens=SPECIALS)


def padded(rows: list[list[int]]) -> Any:
    tensors = [torch.tensor(row) for row in rows]
    return pad_sequence(tensors, batch_first=True, padding_value=BLANK).unsqueeze(2)


def write_model(name: str, config: dict[str, Any], sequences: list[dict[str, list[int]]]) -> None:
    options = parse_options(config)
    target = make_vocabulary(config["tgt_vocab_size"])
    source = target if options.share_embeddings else make_vocabulary(config["src_vocab_size"])
    torch.manual_seed(len(name) + sum(name.encode()))
    model = build_model(options, options, {"src": source, "tgt": target}, None, -1)
    batch = {
        "src": padded([each["tokens"] for each in sequences]),
        "srclen": torch.tensor([len(each["tokens"]) for each in sequences]),
        "tgt": padded([[START, *each["labels"]] for each in sequences]),
    }
    output, attention = model(batch["src"], batch["tgt"], batch["srclen"])
    loss, statistics = LossCompute.from_opts(options, model, target)(batch, output, attention)
    (loss / len(sequences)).backward()
    options.label_smoothing = SMOOTHING
    smoothed, _ = LossCompute.from_opts(options, model, target)(batch, output, attention)

    is_real = batch["tgt"][:, 1:, 0] != BLANK
    # The decoder that feeds its input stacks the weights by time first.
    weights = attention["std"].transpose(0, 1) if options.input_feed else attention["std"]
    outputs = {
        "loss": loss.reshape(1),
        "smoothed_loss": smoothed.reshape(1),
        "correct": torch.tensor([float(statistics.n_correct)]),
        "logits": model.generator(output)[is_real],
        "attended": weights.argmax(2)[is_real].float(),
    }
    parameters = dict(model.named_parameters())
    gradients = {key: value.grad for key, value in parameters.items() if value.requires_grad}
    folder = FIXTURES / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"model_type": "opennmt-lstm", **config}) + "\n")
    for file, tensors in {"model": parameters, "gradients": gradients, "outputs": outputs}.items():
        detached = {key: value.detach().contiguous() for key, value in tensors.items()}
        save_file(detached, folder / f"{file}.safetensors")


def main() -> None:
    random.seed(0)
    sequences = [make_sequence(*lengths) for lengths in LENGTHS]
    for name, config in MODELS.items():
        write_model(name, COMMON | config, sequences)
    (FIXTURES / "batch.json").write_text(json.dumps({"sequences": sequences}) + "\n")


if __name__ == "__main__":
    main()
