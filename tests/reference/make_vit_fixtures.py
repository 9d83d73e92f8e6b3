"""Writes a tiny ViT, a folder of images, and Trainer's run on them, for tests/image_jobs."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import ViTConfig, ViTForImageClassification

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests" / "peers"))

import trainer_peer  # noqa: E402
from image_peer import ImageFolder  # noqa: E402

FIXTURES = ROOT / "tests" / "image_jobs" / "fixtures"
CLASSES = ["1", "10", "2"]
GLOBAL_BATCH = 6
FLAGS = {
    "max_steps": 6,
    "learning_rate": 2e-3,
    "weight_decay": 0.1,
    "adam_epsilon": 1e-4,  # Above the rounding noise in the gradient of the keys' bias.
    "train_sampling_strategy": "sequential",
    "logging_steps": 1,
}


def write_images(folder: Path) -> None:
    random = np.random.default_rng(0)
    for name in CLASSES:
        (folder / name).mkdir(parents=True)
        for number in range(3):
            shape = (*random.integers(4, 20, 2), 3)
            pixels = random.integers(0, 256, shape, dtype=np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{number}.png")


def main() -> None:
    shutil.rmtree(FIXTURES, ignore_errors=True)
    write_images(FIXTURES / "images")
    torch.manual_seed(0)
    # A patch of 5 leaves a row and a column of pixels over.
    config = ViTConfig.from_pretrained(
        ROOT / "inputs" / "tiny-vit", patch_size=5, id2label=dict(enumerate(CLASSES))
    )
    model = ViTForImageClassification(config)
    trainer_peer.randomize(model)
    model.save_pretrained(FIXTURES / "start")
    shutil.copy(ROOT / "inputs" / "tiny-vit" / "preprocessor_config.json", FIXTURES / "start")

    images = ImageFolder(FIXTURES / "images", FIXTURES / "start")
    run = trainer_peer.train(model, images.features(), GLOBAL_BATCH, FLAGS)
    model.load_state_dict(run.weights)
    model.save_pretrained(FIXTURES / "trained")
    (FIXTURES / "trained" / "config.json").unlink()
    record = {key: [step[key] for step in run.steps] for key in ("loss", "grad_norm")} | {
        "flags": " ".join(trainer_peer.as_words(FLAGS)),
        "logits": images.logits(model).flatten().tolist(),
        "eval_loss": trainer_peer.mean_loss(model, images.features()).item(),
    }
    (FIXTURES / "run.json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    main()
