"""Writes the safetensors files that tests/data reads, with the safetensors library."""

from pathlib import Path

import torch
from safetensors.torch import save_file

FIXTURES = Path(__file__).resolve().parents[1] / "data" / "fixtures"


def main() -> None:
    values = torch.tensor([[0.5, -1.25, 3.0], [0.0, 96.0, -0.015625]])
    every_type = {
        "f32": values,
        "f64": values.double(),
        "f16": values.half(),
        "bf16": values.bfloat16(),
        "scalar": torch.tensor(7.0),
        "empty": torch.zeros(0, 4),
        "position_ids": torch.arange(5),
        "mask": torch.ones(3, dtype=torch.bool),
    }
    save_file(every_type, FIXTURES / "every_type.safetensors", {"format": "pt"})
    two = {"a.weight": values, "b.bias": values[0].bfloat16()}
    save_file(two, FIXTURES / "two_tensors.safetensors", {"format": "pt"})


if __name__ == "__main__":
    main()
