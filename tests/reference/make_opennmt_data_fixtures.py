"""Runs OpenNMT-py on a tiny corpus, and keeps its files and what it makes of them.

Run from the project's root with OpenNMT-py 3.5.1, installed as docs/models.md says, and version 1:
    pip install --no-deps --target onmt1 OpenNMT-py==1.2.0 torchtext==0.4.0 configargparse six
    PYTHONPATH=$PWD/onmt1 python tests/reference/make_opennmt_data_fixtures.py
    python tests/reference/make_opennmt_data_fixtures.py
"""

import json
import os
import random
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any

import onmt
import torch
from safetensors.torch import save_file

FOLDER = Path(__file__).resolve().parents[1] / "tasks/fixtures/opennmt"
SOURCE_WORDS = ["the", "a", "Cat", "cat", "dog", "sees", "Zebra", "éclair", "runs", "big", "<unk>"]
TARGET_WORDS = ["die", "der", "Katze", "Hund", "sieht", "groß", "Äpfel", "läuft", "Zebra"]
TINY_MODEL = "-layers 1 -word_vec_size 4 -train_steps 3 -batch_size 4 -seed 1 -save_model model"


def run(command: str, flags: str) -> None:
    sys.argv = [command, *flags.split()]
    import_module(f"onmt.bin.{command}").main()


def write_text() -> None:
    chance = random.Random(1)
    for split, count in {"train": 14, "valid": 3}.items():
        for side, words in {"src": SOURCE_WORDS, "tgt": TARGET_WORDS}.items():
            weights = range(len(words), 0, -1)
            lines = [
                chance.choice([" ", "\t", "\u00a0"]).join(
                    chance.choices(words, weights, k=chance.randint(1, 8))
                )
                for _ in range(count)
            ]
            (FOLDER / f"{split}.{side}").write_text("\n".join(lines) + "\n")
    counted = zip(["b", "a", "</s>", "d", "c", "rare"], [5, 5, 4, 3, 9, 1], strict=True)
    (FOLDER / "counted.vocab").write_text("".join(f"{word}\t{count}\n" for word, count in counted))


def preprocess(prefix: str, flags: str) -> dict[str, Any]:
    """The vocabularies, and the ids that a batch of each example alone holds."""
    files = " ".join(
        f"-{split}_{side} {FOLDER}/{split}.{side}"
        for split in ("train", "valid")
        for side in ("src", "tgt")
    )
    run("preprocess", f"{files} -save_data {prefix} -shard_size 8 {flags}")
    fields = torch.load(f"{prefix}.vocab.pt")
    result = {side: fields[side].base_field.vocab.itos for side in ("src", "tgt")}
    for split in ("train", "valid"):
        result[split] = [
            [
                fields["src"].process([example.src])[0].flatten().tolist(),
                fields["tgt"].process([example.tgt]).flatten().tolist(),
            ]
            for shard in sorted(Path().glob(f"{prefix}.{split}.*.pt"))
            for example in torch.load(shard).examples
        ]
    return result


def keep_checkpoint(version: int) -> None:
    path = Path("model_step_3.pt")
    saved = torch.load(path)
    generator = {f"generator.{k.removeprefix('0.')}": v for k, v in saved["generator"].items()}
    weights = {name: value.clone() for name, value in (saved["model"] | generator).items()}
    save_file(weights, FOLDER / f"model_{version}.safetensors")
    (FOLDER / f"model_{version}.pt").write_bytes(path.read_bytes())


def with_version_1() -> dict[str, Any]:
    write_text()
    # PyTorch's format at the time.
    torch.save.__defaults__ = (*(torch.save.__defaults__ or ())[:2], False, False)
    expected = {
        "data": preprocess("data", "-src_seq_length 7 -tgt_seq_length 7 -tgt_vocab_size 6"),
        "cut": preprocess(
            "cut", "-src_seq_length_trunc 3 -src_seq_length 4 -tgt_words_min_frequency 5"
        ),
        "shared": preprocess("shared", "-share_vocab -src_vocab_size 9 -vocab_size_multiple 8"),
    }
    for path in Path().glob("data.*.pt"):
        (FOLDER / path.name).write_bytes(path.read_bytes())
    vectors = torch.arange(len(expected["data"]["src"]) * 3.0).reshape(-1, 3)
    vectors[[0, 1, 4]] = 0
    torch.save(vectors, FOLDER / "embeddings.enc.pt")
    torch.save(torch.ones(len(expected["data"]["tgt"]), 3), FOLDER / "embeddings.dec.pt")
    run("train", f"-data data -rnn_size 4 {TINY_MODEL}")
    keep_checkpoint(1)
    return expected


def with_version_3() -> dict[str, Any]:
    Path("text").write_text("a b c\nd a\n")
    config = {"data": {"corpus": {"path_src": "text", "path_tgt": "text"}}}
    Path("config.yaml").write_text(json.dumps(config))
    run(
        "train",
        f"-config config.yaml -src_vocab {FOLDER}/counted.vocab -tgt_vocab {FOLDER}/counted.vocab "
        "-src_vocab_size 7 -tgt_words_min_frequency 4 -vocab_size_multiple 3 -hidden_size 4 "
        f"-num_workers 0 -bucket_size 8 {TINY_MODEL}",
    )
    keep_checkpoint(3)
    vocabularies = torch.load("model_step_3.pt")["vocab"]
    return {side: vocabularies[side] for side in ("src", "tgt")}


def main() -> None:
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    FOLDER.mkdir(exist_ok=True)
    version = int(onmt.__version__[0])
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        expected = with_version_1() if version == 1 else with_version_3()
    (FOLDER / f"expected_{version}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
