"""Makes up a parallel corpus and word vectors, in the files of OpenNMT-py 1's preprocess.py.

    python bench/make_translator_data.py data

writes data/data.vocab.pt, data.train.N.pt, data.valid.0.pt, embeddings.enc.pt and
embeddings.dec.pt. With --text the same sentences and vocabularies are also written as text, which
OpenNMT-py 3 needs. A target follows from the first words of its source, so the loss can fall.
Needs PyTorch only: the classes that the pickles name are stood in for by empty ones.
"""

import argparse
import sys
import types
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

SOURCE_SPECIALS = ["<unk>", "<blank>"]
TARGET_SPECIALS = [*SOURCE_SPECIALS, "<s>", "</s>"]


def stand_in(qualified_name: str) -> type:
    """An empty class that pickle finds, and records, under that name."""
    module, _, name = qualified_name.rpartition(".")
    parts = module.split(".")
    for length in range(1, len(parts) + 1):
        package = ".".join(parts[:length])
        sys.modules.setdefault(package, types.ModuleType(package))
    made = type(name, (), {"__module__": module})
    setattr(sys.modules[module], name, made)
    return made


VOCAB = stand_in("torchtext.vocab.Vocab")
FIELD = stand_in("torchtext.data.field.Field")
EXAMPLE = stand_in("torchtext.data.example.Example")
MULTI_FIELD = stand_in("onmt.inputters.text_dataset.TextMultiField")
DATASET = stand_in("onmt.inputters.dataset_base.Dataset")


def instance(kind: type, **attributes: Any) -> Any:
    made = kind()
    vars(made).update(attributes)
    return made


def save(value: Any, path: Path) -> None:
    """In the format of PyTorch 1.5 and older, which OpenNMT-py 1 was used with."""
    torch.save(value, path, _use_new_zipfile_serialization=False)


@dataclass
class Side:
    name: str
    specials: list[str]
    size: int  # With the special words.
    mean_length: int

    def __post_init__(self) -> None:
        self.words = [f"{self.name[0]}{rank}" for rank in range(self.size - len(self.specials))]

    def field(self) -> Any:
        itos = self.specials + self.words
        freqs = {word: len(self.words) - rank for rank, word in enumerate(self.words)}
        vocab = instance(VOCAB, freqs=freqs, itos=itos, stoi={w: i for i, w in enumerate(itos)})
        return instance(
            MULTI_FIELD, fields=[(self.name, instance(FIELD, lower=False, vocab=vocab))]
        )

    def length(self, random: np.random.Generator) -> int:
        return 1 + int(random.gamma(6, (self.mean_length - 0.5) / 6))


def sentence_pairs(source: Side, target: Side, seed: int) -> Iterator[tuple[str, str]]:
    random = np.random.default_rng(seed)
    while True:
        # Log-uniform ranks follow Zipf's law.
        ranks = (len(source.words) ** random.random(source.length(random))).astype(int) - 1
        translated = np.resize(ranks, target.length(random)) % len(target.words)
        yield (
            " ".join([source.words[rank] for rank in ranks.tolist()]),
            " ".join([target.words[rank] for rank in translated.tolist()]),
        )


def write_split(args: argparse.Namespace, name: str, pairs: list[tuple[str, str]]) -> None:
    for shard, first in enumerate(range(0, len(pairs), args.shard_size)):
        examples = [
            instance(EXAMPLE, src=[source.split()], indices=index, tgt=[target.split()])
            for index, (source, target) in enumerate(pairs[first : first + args.shard_size])
        ]
        dataset = instance(DATASET, src_vocabs=[], examples=examples, fields=[])
        save(dataset, args.folder / f"data.{name}.{shard}.pt")
    for column, side in enumerate(("src", "tgt") if args.text else ()):
        (args.folder / f"{name}.{side}").write_text("".join(pair[column] + "\n" for pair in pairs))


def write_vectors(side: Side, width: int, coverage: float, path: Path) -> None:
    """As OpenNMT's converter leaves them: zero for the words that it found no vector for."""
    vectors = torch.empty(side.size, width).uniform_(-0.5, 0.5)
    vectors[torch.rand(side.size) >= coverage] = 0
    vectors[: len(side.specials)] = 0
    save(vectors, path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    for name, default in {
        "train_pairs": 255_105,
        "valid_pairs": 36_395,
        "src_vocab_size": 278_744,
        "tgt_vocab_size": 65_461,
        "src_length": 70,
        "tgt_length": 12,
        "src_word_vec_size": 448,
        "tgt_word_vec_size": 672,
        "shard_size": 1_000_000,
        "coverage": 0.9,
        "seed": 1,
    }.items():
        parser.add_argument(f"--{name}", type=type(default), default=default, help=f"({default})")
    parser.add_argument("--text", action="store_true", help="also {train,valid,vocab}.{src,tgt}")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(args.seed)
    source = Side("src", SOURCE_SPECIALS, args.src_vocab_size, args.src_length)
    target = Side("tgt", TARGET_SPECIALS, args.tgt_vocab_size, args.tgt_length)
    save({side.name: side.field() for side in (source, target)}, args.folder / "data.vocab.pt")
    for side in (source, target) if args.text else ():
        (args.folder / f"vocab.{side.name}").write_text("".join(w + "\n" for w in side.words))
    pairs = sentence_pairs(source, target, args.seed)
    write_split(args, "train", list(islice(pairs, args.train_pairs)))
    write_split(args, "valid", list(islice(pairs, args.valid_pairs)))
    write_vectors(source, args.src_word_vec_size, args.coverage, args.folder / "embeddings.enc.pt")
    write_vectors(target, args.tgt_word_vec_size, args.coverage, args.folder / "embeddings.dec.pt")


if __name__ == "__main__":
    main()
