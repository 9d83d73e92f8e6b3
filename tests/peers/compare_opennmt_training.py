"""Trains a small translator on Multi30k with OpenNMT-py and with Lockstep, from one config file.

It fails unless the last validation perplexities are within 5%, and unless `lockstep generate` gives
OpenNMT-py's own translations from OpenNMT-py's checkpoint. A finished half is not trained again.
Run it with the Python that has OpenNMT-py 3.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import sacrebleu

TOLERANCE = 0.05
# Two beams whose scores differ by rounding may change places.
LEAST_SHARE_ALIKE = 0.99
# OpenNMT-py 3.5 fails with -replace_unk and an LSTM.
SEARCH = ["-beam_size", "5", "-length_penalty", "avg", "-max_length", "60"]


def copy_with_single_spaces(data: Path, work: Path) -> None:
    """OpenNMT-py 3.5 finds an empty word between two spaces, and cannot read its vocabulary."""
    for path in [*data.glob("*.de"), *data.glob("*.en")]:
        lines = [" ".join(line.split()) + "\n" for line in path.read_text().splitlines()]
        (work / path.name).write_text("".join(lines))


def write_config(work: Path, steps: int, seed: int) -> Path:
    """Adam and a rate that falls at the end keep the noise between seeds small. So does param_init:
    from the default of 0.1, so small a model finds its attention at a step that the seed sets."""
    config = {
        "data": {
            name: {"path_src": str(work / f"{stem}.de"), "path_tgt": str(work / f"{stem}.en")}
            for name, stem in (("corpus_1", "train"), ("valid", "val"))
        },
        "save_data": str(work / "data"),
        "src_vocab": str(work / "vocab.de"),
        "tgt_vocab": str(work / "vocab.en"),
        "src_vocab_size": 4000,
        "tgt_vocab_size": 3000,
        "encoder_type": "brnn",
        "layers": 1,
        "hidden_size": 128,
        "word_vec_size": 128,
        "global_attention": "general",
        "dropout": 0.1,
        "param_init": 0.2,
        "optim": "adam",
        "learning_rate": 0.006,
        "start_decay_steps": steps * 2 // 3,
        "decay_steps": max(steps // 10, 1),
        "batch_size": 64,
        "bucket_size": 29000,
        "num_workers": 0,
        "train_steps": steps,
        "valid_steps": steps // 3,
        "save_checkpoint_steps": steps,
        "report_every": max(steps // 15, 1),
        "seed": seed,
    }
    path = work / "config.yaml"
    path.write_text(json.dumps(config, indent=2))
    return path


def run_once(log: Path, *command: object) -> str:
    """The command's output, which `log` keeps once it has succeeded."""
    if not log.exists():
        environment = {**os.environ, "TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        partial = log.with_suffix(".partial")
        with partial.open("w") as out:
            words = [str(word) for word in command]
            subprocess.run(words, stdout=out, stderr=out, env=environment, check=True)
        partial.rename(log)
    return log.read_text()


def perplexities(log: str) -> list[float]:
    return [float(value) for value in re.findall(r"Validation perplexity: (\S+)", log)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with train.de, val.en and the rest")
    parser.add_argument("work", type=Path, help="a folder for the models and the logs")
    parser.add_argument("--binary", type=Path, default=Path("build/bin/lockstep"))
    parser.add_argument("--steps", type=int, default=1800)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", default="1")
    parser.add_argument("--only_peer", action="store_true", help="stop after OpenNMT-py's half")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = arguments.threads
    work: Path = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    tools = Path(sys.executable).parent
    copy_with_single_spaces(arguments.data, work)
    config = ["-config", write_config(work, arguments.steps, arguments.seed)]
    peer_model = work / f"peer_step_{arguments.steps}.pt"

    def translate(name: str, model: Path, *program: object) -> list[str]:
        output = work / f"{name}.txt"
        files = ["-model", model, "-src", work / "test2016.de", "-output", output]
        run_once(work / f"{name}_translate.log", *program, *files, *SEARCH)
        return output.read_text().splitlines()

    run_once(work / "vocab.log", tools / "onmt_build_vocab", *config, "-n_sample", -1)
    logs = {
        "peer": run_once(
            work / "peer.log", tools / "onmt_train", *config, "-save_model", work / "peer"
        )
    }
    texts = {
        "peer": translate("peer", peer_model, tools / "onmt_translate", "-max_length_ratio", 0)
    }
    if arguments.only_peer:
        return 0

    threads = ["--threads", arguments.threads]
    train = [arguments.binary, "train", *config, *threads]
    logs["ours"] = run_once(work / "ours.log", *train, "-save_model", work / "ours")
    texts["ours"] = translate("ours", work / "ours", arguments.binary, "generate", *threads)
    crossed = translate("crossed", peer_model, arguments.binary, "generate", *threads)

    references = (work / "test2016.en").read_text().splitlines()
    for name, title in (("peer", "OpenNMT-py"), ("ours", "Lockstep")):
        bleu = sacrebleu.corpus_bleu(texts[name], [references], force=True).score
        print(f"{title}: validation perplexities {perplexities(logs[name])}, test BLEU {bleu:.2f}")
    gap = perplexities(logs["ours"])[-1] / perplexities(logs["peer"])[-1] - 1
    alike = sum(ours == peers for ours, peers in zip(crossed, texts["peer"], strict=True))
    print(f"the last perplexities differ by {gap:+.1%}")
    print(f"from OpenNMT-py's checkpoint, {alike} of {len(crossed)} translations are its own")
    return 0 if abs(gap) <= TOLERANCE and alike >= LEAST_SHARE_ALIKE * len(crossed) else 1


if __name__ == "__main__":
    sys.exit(main())
