"""Folders of images as run_image_classification.py gives them to Trainer."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageOps
from torchvision import transforms
from transformers import ViTImageProcessorPil


def open_image(file: Path) -> Any:
    with Image.open(file) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def augmentation(processor: Any) -> Any:
    return transforms.Compose(
        [
            transforms.RandomResizedCrop((processor.size["height"], processor.size["width"])),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize(processor.image_mean, processor.image_std),
        ]
    )


def prepared(processor: Any, image: Any) -> Any:
    return processor(image, return_tensors="pt").pixel_values[0]


class ImageFolder(torch.utils.data.Dataset):
    """A folder for each class. An image is decoded when it is asked for."""

    def __init__(self, folder: Path, model: str | Path, augment: bool = False) -> None:
        self.files = sorted(folder.glob("*/*"), key=str)
        self.classes = sorted({file.parent.name for file in self.files})
        processor = ViTImageProcessorPil.from_pretrained(model)
        self.transform: Callable[[Any], Any] = (
            augmentation(processor) if augment else partial(prepared, processor)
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
