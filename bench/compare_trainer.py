"""Times Lockstep and Hugging Face Trainer in alternation, on the same data and cores.

    compare_trainer.py SQUAD_FILE   question answering with a pretrained encoder
    compare_trainer.py --llama      a Llama with random weights, on blocks of random words
    compare_trainer.py --t5 FILE    t5-small, on Lang2LTL's columns utterance and ltl_formula
    compare_trainer.py --vit FOLDER ViT-base, on a folder of images for each class, with decoding

Run it with a Python that has torch, torchvision, transformers and accelerate.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import random_llama
import samples
import side_by_side

HERE = Path(__file__).resolve().parent
ENCODER = "FacebookAI/roberta-base"
T5 = "google-t5/t5-small"
VIT = "google/vit-base-patch16-224"


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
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
    parser.add_argument(
        "--best", action="store_true", help="also Trainer grouped by length, and with torch.compile"
    )
    options = parser.parse_args(arguments)
    if options.dynamic_padding and not options.squad:
        parser.error("--dynamic_padding is for SQuAD")
    if options.model if options.llama else options.block_size:
        parser.error("--llama takes --block_size, and the other jobs take --model")
    options.model = options.model or (T5 if options.t5 else VIT if options.vit else ENCODER)
    options.block_size = options.block_size or 512
    options.batch = options.batch or (2 if options.llama else 30 if options.t5 else 8)
    return options


def write_inputs(options: argparse.Namespace, seed: int, folder: Path) -> list[str]:
    """Returns the flags that name a round's model and data."""
    if options.vit:
        images = [f"--train_dir={options.vit}", "--ignore_mismatched_sizes"]
        return [f"--model_name_or_path={options.model}", *images]
    examples = options.batch * (options.warm_up + options.steps)
    rows = folder / "rows.jsonl"
    pretrained = [f"--model_name_or_path={options.model}", f"--train_file={rows}"]
    sample = samples.Sample(options.model, options.batch, options.warm_up, options.steps, seed)
    if options.squad:
        samples.write_questions(options.squad, sample, folder)
        return pretrained
    if options.t5:
        samples.write_pairs(options.t5, sample, folder)
        return [*pretrained, "--source_column=utterance", "--target_column=ltl_formula"]
    model, text = folder / "model", folder / "text.txt"
    random_llama.write_model(model, options.llama)
    random_llama.write_text(text, options.llama, examples * options.block_size, seed)
    return [f"--config_name={model}", f"--train_file={text}", f"--block_size={options.block_size}"]


def programs(options: argparse.Namespace) -> dict[str, list[str]]:
    return {
        "Trainer": [sys.executable, str(HERE / "run_trainer.py")],
        "Lockstep": [str(options.binary), "train", "--overwrite_output_dir"],
    }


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
    trainer, lockstep = ([*program, *shared] for program in programs(options).values())
    engines = {"Trainer": [*trainer, padding]}
    if options.best:
        name = "Trainer"
        if options.squad or options.t5:
            name += ", grouped"
            trainer += [f"--train_file={output.parent}/grouped.jsonl", "--pad_to_max_length=false"]
            engines[name] = trainer
        engines[f"{name}, compiled"] = [*trainer, "--torch_compile"]
    return engines | {"Lockstep": lockstep}


def describe_job(options: argparse.Namespace) -> str:
    model = f"{options.llama}, blocks of {options.block_size}" if options.llama else options.model
    return f"{model}, batch {options.batch}"


def rounds(options: argparse.Namespace) -> Iterator[dict[str, list[str]]]:
    # A child's peak memory starts at its parent's, so this process must not import transformers.
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as sampler:
        for seed in range(options.rounds):
            inputs = sampler.submit(write_inputs, options, seed, Path(scratch)).result()
            yield commands(options, inputs, Path(scratch) / "output")


def main(arguments: list[str]) -> side_by_side.Results:
    options = parse_arguments(arguments)
    return side_by_side.compare(
        describe_job(options), rounds(options), options.warm_up, options.steps
    )


if __name__ == "__main__":
    main(sys.argv[1:])
