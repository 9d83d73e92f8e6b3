"""Sets a pretrained ViT in Lockstep against transformers, on a folder of photos for each class.

    python tests/peers/compare_images.py FOLDER

It trains for a few steps without augmentation and compares the losses with Trainer's. Then it opens
Lockstep's model in transformers and compares the logits. A difference is relative to the largest of
the peer's values, and the exit code is 1 if any exceeds 1e-4.
"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import trainer_peer
from image_peer import ImageFolder
from safetensors.torch import load_file
from transformers import AutoModelForImageClassification, TrainerState
from transformers.utils import logging

TOLERANCE = 1e-4
BATCH = 2
FLAGS = {"max_steps": 3, "train_sampling_strategy": "sequential", "logging_steps": 1}


def link_sample(photos: Path, classes: list[str], folder: Path) -> None:
    """Gives photos the names of the model's classes, so that its own head is the one compared."""
    sample = random.Random(0).sample(sorted(photos.glob("*/*")), len(classes))
    for name, photo in zip(classes, sample, strict=True):
        (folder / name).mkdir(parents=True)
        (folder / name / photo.name).symlink_to(photo.resolve())


def difference(got: Any, wanted: Any) -> float:
    got, wanted = torch.as_tensor(got), torch.as_tensor(wanted)
    return float((got - wanted).abs().max() / wanted.abs().max())


def compare(binary: Path, name: str, photos: Path, scratch: Path) -> dict[str, float]:
    folder, start, out = scratch / "images", scratch / "start", scratch / "out"

    def lockstep(model: str | Path, *flags: str) -> Any:
        places = [f"--model_name_or_path={model}", f"--validation_dir={folder}"]
        command = [str(binary), "train", "--do_eval", "--use_cpu", f"--output_dir={out}"]
        subprocess.run([*command, *places, *flags], check=True, stdout=subprocess.DEVNULL)
        return load_file(out / "eval_predictions.safetensors")["logits"]

    model = AutoModelForImageClassification.from_pretrained(name)
    link_sample(photos, [model.config.id2label[index] for index in range(2 * BATCH)], folder)
    images = ImageFolder(folder, name)
    found = {"logits of the pretrained model": difference(lockstep(name), images.logits(model))}

    model = AutoModelForImageClassification.from_pretrained(
        name, id2label=dict(enumerate(images.classes)), ignore_mismatched_sizes=True
    )
    model.save_pretrained(start)
    logits = lockstep(
        start,
        *trainer_peer.as_words(FLAGS),
        *("--do_train", f"--train_dir={folder}", "--augment=none", "--save_strategy=no"),
        *(f"--image_processor_name={name}", f"--per_device_train_batch_size={BATCH}"),
    )
    ours = trainer_peer.logged_steps(TrainerState.load_from_json(out / "trainer_state.json"))
    theirs = trainer_peer.train(model, images.features(), BATCH, FLAGS).steps
    for key in ("loss", "grad_norm"):
        steps = zip(ours, theirs, strict=True)
        found[key] = max(difference(our[key], their[key]) for our, their in steps)
    saved = AutoModelForImageClassification.from_pretrained(out)
    found["logits of our model"] = difference(logits, ImageFolder(folder, out).logits(saved))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="google/vit-base-patch16-224")
    parser.add_argument("--binary", type=Path, default=Path("build/bin/lockstep"))
    options = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        found = compare(options.binary, options.model, options.folder, Path(scratch))
    for what, value in found.items():
        print(f"{what}: {value:.1e}")
    return 0 if all(value <= TOLERANCE for value in found.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
