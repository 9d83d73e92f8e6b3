"""Folders of images as run_image_classification.py gives them to Trainer."""

import math
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps
from transformers import ViTImageProcessorPil


def open_image(file: Path) -> Any:
    with Image.open(file) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def random_box(width: int, height: int) -> tuple[int, int, int, int]:
    for _ in range(10):
        area, shape = width * height * random.uniform(0.08, 1), (4 / 3) ** random.uniform(-1, 1)
        across, down = round(math.sqrt(area * shape)), round(math.sqrt(area / shape))
        if 0 < across <= width and 0 < down <= height:
            left, top = random.randint(0, width - across), random.randint(0, height - down)
            return left, top, left + across, top + down
    across, down = min(width, round(height * 4 / 3)), min(height, round(width * 4 / 3))
    left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down


def augmented(processor: Any, image: Any) -> Any:
    """The Pillow calls that torchvision's RandomResizedCrop and RandomHorizontalFlip make."""
    size = (processor.size["width"], processor.size["height"])
    image = image.crop(random_box(*image.size)).resize(size, Image.Resampling.BILINEAR)
    if random.random() < 0.5:
        image = ImageOps.mirror(image)
    return prepared(processor, image)


def prepared(processor: Any, image: Any) -> Any:
    return processor(image, return_tensors="pt").pixel_values[0]


class ImageFolder(torch.utils.data.Dataset):
    """A folder for each class. An image is decoded when it is asked for."""

    def __init__(self, folder: Path, model: str | Path, augment: bool = False) -> None:
        self.files = sorted(folder.glob("*/*"), key=str)
        self.classes = sorted({file.parent.name for file in self.files})
        processor = ViTImageProcessorPil.from_pretrained(model)
        self.transform: Callable[[Any], Any] = partial(
            augmented if augment else prepared, processor
        )

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> dict[str, Any]:
        file = self.files[index]
        pixels = self.transform(open_image(file))
        return {"pixel_values": pixels, "labels": self.classes.index(file.parent.name)}

    def features(self) -> list[dict[str, Any]]:
        """Each image as a batch of one."""
        examples = (self[index] for index in range(len(self)))
        return [{key: torch.as_tensor(one[key])[None] for key in one} for one in examples]

    def logits(self, model: Any) -> Any:
        with torch.no_grad():
            return torch.cat([model.eval()(one["pixel_values"]).logits for one in self.features()])
