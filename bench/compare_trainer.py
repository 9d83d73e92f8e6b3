"""Times Lockstep and Hugging Face Trainer in alternation, on the same data and cores.

    compare_trainer.py SQUAD_FILE   question answering with a pretrained encoder
    compare_trainer.py --llama      a Llama with random weights, on blocks of random words
    compare_trainer.py --t5 FILE    t5-small, on Lang2LTL's columns utterance and ltl_formula
    compare_trainer.py --vit FOLDER ViT-base, on a folder of images for each class, with decoding

Run it with a Python that has torch, torchvision, transformers and accelerate.
"""

import argparse
import csv
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import random_llama
import side_by_side

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests" / "peers"))

ENCODER = "FacebookAI/roberta-base"
T5 = "google-t5/t5-small"
VIT = "google/vit-base-patch16-224"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    job = parser.add_mutually_exclusive_group(required=True)
    job.add_argument("squad", type=Path, nargs="?", help="a training file in SQuAD's format")
    job.add_argument(
        "--llama",
        nargs="?",
        type=partial(random_llama.parse_shape, shape=random_llama.Shape()),
        const=random_llama.Shape(),
        metavar="KEY=VALUE,...",
        help=f"with these changes to {random_llama.Shape()}",
    )
    job.add_argument("--t5", type=Path, metavar="CSV_FILE")
    job.add_argument("--vit", type=Path, metavar="FOLDER")
    parser.add_argument("--binary", type=Path, default=HERE.parent / "build/bin/lockstep")
    parser.add_argument("--model", help=f"a name or a folder; by default {ENCODER}, {T5} or {VIT}")
    parser.add_argument("--batch", type=int, help="8 unless given, 2 for a Llama and 30 for T5")
    parser.add_argument("--block_size", type=int, help="for a Llama; 512 unless given")
    parser.add_argument("--steps", type=int, default=6, help="timed steps in a round")
    parser.add_argument("--warm_up", type=int, default=2, help="steps before the timed ones")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--tf32", action="store_true")
    parser.add_argument(
        "--dynamic_padding", action="store_true", help="Trainer pads to the batch, not to 384"
    )
    options = parser.parse_args()
    if options.dynamic_padding and not options.squad:
        parser.error("--dynamic_padding is for SQuAD")
    if options.model if options.llama else options.block_size:
        parser.error("--llama takes --block_size, and the other jobs take --model")
    options.model = options.model or (T5 if options.t5 else VIT if options.vit else ENCODER)
    options.block_size = options.block_size or 512
    options.batch = options.batch or (2 if options.llama else 30 if options.t5 else 8)
    return options


def write_sample(squad: Path, count: int, seed: int, file: Path) -> None:
    from qa_peer import read_rows

    with file.open("w", encoding="utf-8") as out:
        for row in random.Random(seed).sample(read_rows(squad), count):
            answers = [{"text": text, "answer_start": start} for text, start in row.answers]
            record = {"id": row.id, "question": row.question, "context": row.context}
            print(json.dumps(record | {"answers": answers}), file=out)


def write_pairs(table: Path, count: int, seed: int, file: Path) -> None:
    with table.open(encoding="utf-8", newline="") as lines:
        rows = random.Random(seed).sample(list(csv.DictReader(lines)), count)
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


def write_inputs(options: argparse.Namespace, seed: int, folder: Path) -> list[str]:
    """Returns the flags that name a round's model and data."""
    if options.vit:
        images = [f"--train_dir={options.vit}", "--ignore_mismatched_sizes"]
        return [f"--model_name_or_path={options.model}", *images]
    examples = options.batch * (options.warm_up + options.steps)
    rows = folder / "rows.jsonl"
    pretrained = [f"--model_name_or_path={options.model}", f"--train_file={rows}"]
    if options.squad:
        write_sample(options.squad, examples, seed, rows)
        return pretrained
    if options.t5:
        write_pairs(options.t5, examples, seed, rows)
        return [*pretrained, "--source_column=utterance", "--target_column=ltl_formula"]
    model, text = folder / "model", folder / "text.txt"
    random_llama.write_model(model, options.llama)
    random_llama.write_text(text, options.llama, examples * options.block_size, seed)
    return [f"--config_name={model}", f"--train_file={text}", f"--block_size={options.block_size}"]


def commands(options: argparse.Namespace, inputs: list[str], output: Path) -> dict[str, list[str]]:
    shared = [
        *inputs,
        f"--output_dir={output}",
        f"--per_device_train_batch_size={options.batch}",
        f"--max_steps={options.warm_up + options.steps}",
        f"--use_cpu={not options.gpu}",
        "--train_sampling_strategy=sequential",
        "--logging_steps=1",
        "--save_strategy=no",
        "--disable_tqdm=true",
        "--do_train",
        *(["--tf32=true"] if options.tf32 else []),
    ]
    padding = f"--pad_to_max_length={not options.dynamic_padding}"
    return {
        "Trainer": [sys.executable, str(HERE / "run_trainer.py"), *shared, padding],
        "Lockstep": [str(options.binary), "train", *shared, "--overwrite_output_dir"],
    }


def describe_job(options: argparse.Namespace) -> str:
    model = f"{options.llama}, blocks of {options.block_size}" if options.llama else options.model
    return f"{model}, batch {options.batch}"


def rounds(options: argparse.Namespace) -> Iterator[dict[str, list[str]]]:
    # A child's peak memory starts at its parent's, so this process must not import transformers.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as sampler:
        for seed in range(options.rounds):
            inputs = sampler.submit(write_inputs, options, seed, Path(scratch)).result()
            yield commands(options, inputs, Path(scratch) / "output")


def main() -> None:
    options = parse_arguments()
    side_by_side.compare(describe_job(options), rounds(options), options.warm_up, options.steps)


if __name__ == "__main__":
    main()
