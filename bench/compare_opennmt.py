"""Times Lockstep and OpenNMT-py in alternation, from one config file and on the same cores.

The translator has 187,759,061 parameters, most of them in two frozen tables. Every made-up pair has
the same lengths, so all steps are equal work and OpenNMT-py pads nothing.

Run it with the Python that has OpenNMT-py 3, which docs/models.md says how to install.
"""

import argparse
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import side_by_side

HERE = Path(__file__).resolve().parent
SPECIAL_WORDS = 4
VOCABULARIES = {"src": 278_744, "tgt": 65_461}
RECIPE = {
    **{"src_word_vec_size": 448, "tgt_word_vec_size": 672, "hidden_size": 256, "layers": 1},
    **{"freeze_word_vecs_enc": True, "freeze_word_vecs_dec": True},
    **{"encoder_type": "rnn", "decoder_type": "rnn", "global_attention": "dot", "dropout": 0.2},
    **{"optim": "sgd", "learning_rate": 0.5, "vocab_size_multiple": 1},
}


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--binary", type=Path, default=HERE.parent / "build/bin/lockstep")
    parser.add_argument("--batch", type=int, default=128)
    parser.add_argument("--src_length", type=int, default=70)
    parser.add_argument("--tgt_length", type=int, default=13, help="with </s>")
    parser.add_argument("--steps", type=int, default=8, help="timed steps in a round")
    parser.add_argument("--warm_up", type=int, default=2, help="steps before the timed ones")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--python", default=sys.executable, help="one that has OpenNMT-py")
    return parser.parse_args(arguments)


def write_side(folder: Path, side: str, sentences: int, length: int, seed: int) -> None:
    words = [f"{side}{rank}" for rank in range(VOCABULARIES[side] - SPECIAL_WORDS)]
    (folder / f"vocab.{side}").write_text("".join(f"{word}\n" for word in words))
    draw = random.Random(f"{side}{seed}").random
    with (folder / f"train.{side}").open("w") as out:
        for _ in range(sentences):
            # Log-uniform ranks follow Zipf's law.
            print(*(words[int(len(words) ** draw()) - 1] for _ in range(length)), file=out)


def write_config(options: argparse.Namespace, seed: int, folder: Path) -> Path:
    steps = options.warm_up + options.steps
    pairs = options.batch * steps
    write_side(folder, "src", pairs, options.src_length, seed)
    write_side(folder, "tgt", pairs, options.tgt_length - 1, seed)
    config = {
        **RECIPE,
        "data": {"made_up": {f"path_{side}": f"{folder}/train.{side}" for side in VOCABULARIES}},
        **{f"{side}_vocab": f"{folder}/vocab.{side}" for side in VOCABULARIES},
        **{f"{side}_vocab_size": size for side, size in VOCABULARIES.items()},
        # OpenNMT-py then reads all of the text before step 1, and none in the timed steps.
        **{"bucket_size": pairs, "num_workers": 0},
        **{"batch_size": options.batch, "train_steps": steps, "report_every": 1, "seed": seed},
        **({"world_size": 1, "gpu_ranks": [0]} if options.gpu else {}),
    }
    path = folder / "config.yaml"
    path.write_text(json.dumps(config))
    return path


def rounds(options: argparse.Namespace) -> Iterator[dict[str, list[str]]]:
    for seed in range(1, options.rounds + 1):
        with tempfile.TemporaryDirectory() as scratch:
            config = write_config(options, seed, Path(scratch))
            flags = ["-config", str(config), "-save_model", f"{scratch}/model"]
            device = f"--device={'cuda' if options.gpu else 'cpu'}"
            yield {
                "OpenNMT-py": [options.python, "-m", "onmt.bin.train", *flags],
                "Lockstep": [str(options.binary), "train", *flags, device],
            }


def main(arguments: list[str]) -> side_by_side.Results:
    options = parse_arguments(arguments)
    job = (
        f"an LSTM translator, batch {options.batch}, "
        f"{options.src_length} source and {options.tgt_length} target tokens"
    )
    return side_by_side.compare(job, rounds(options), options.warm_up, options.steps)


if __name__ == "__main__":
    main(sys.argv[1:])
