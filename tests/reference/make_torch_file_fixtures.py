"""Saves the same tensors and Python values in each of torch.save's formats.

Run from the project's root, after make_t5_fixtures.py:
    python tests/reference/make_torch_file_fixtures.py
"""

import argparse
import json
import os
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from safetensors.torch import save_file
from transformers import T5ForConditionalGeneration

TESTS = Path(__file__).resolve().parents[1]
FOLDER = TESTS / "data/fixtures/torch"


class Command:
    """Python's own unpickler would run this."""

    def __reduce__(self) -> tuple[Any, ...]:
        return os.mkdir, ("made-by-a-pickle",)


def tensors() -> dict[str, torch.Tensor]:
    torch.manual_seed(0)
    shared = torch.randn(4, 6)
    return OrderedDict(
        plain=shared,
        alias=shared,
        offset=shared[2:],
        transposed=shared.T,
        strided=shared[1::2, 1::3],
        expanded=shared[1].expand(3, 6),
        permuted=torch.randn(2, 3, 4).half().permute(2, 0, 1),
        bfloat=torch.randn(5).bfloat16(),
        double=torch.randn(3, 2).double().T,
        scalar=torch.tensor(2.5),
        empty=torch.zeros(0, 3),
        parameter=torch.nn.Parameter(torch.randn(2, 2)),
        position_ids=torch.arange(5).expand(1, 5),
    )


def plain_values() -> dict[str, Any]:
    circle: list[Any] = []
    circle.append(circle)
    return {
        "integers": [0, 255, 65535, -1, 2**31, -(2**40), 2**63 - 1],
        "real": -0.3,
        "text": "größer " * 50,
        "set": {7},
        "namespace": argparse.Namespace(flag=True, nothing=None),
        "circle": circle,
        "command": Command(),
    }


def rewrite_as_zip64(source: Path, target: Path) -> None:
    """zipfile takes every size and offset for one beyond 4 GiB."""
    with (
        mock.patch.object(zipfile, "ZIP64_LIMIT", 0),
        zipfile.ZipFile(source) as old,
        zipfile.ZipFile(target, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name))


def write_shards() -> None:
    """As transformers 4 did, with a tied tensor under each of its names."""
    state = T5ForConditionalGeneration.from_pretrained(
        TESTS / "models/fixtures/t5-tied"
    ).state_dict()
    folder = FOLDER / "t5-tied"
    folder.mkdir(exist_ok=True)
    places = {name: f"pytorch_model-0000{1 + ('.block.' in name)}-of-00002.bin" for name in state}
    for shard in set(places.values()):
        torch.save({name: state[name] for name in state if places[name] == shard}, folder / shard)
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps({"weight_map": places}))


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    state = tensors()
    saved = OrderedDict(state, values=plain_values())
    for protocol, is_zip in {2: True, 3: False, 4: False, 5: True}.items():
        path = FOLDER / f"{'zip' if is_zip else 'legacy'}_{protocol}.pt"
        torch.save(saved, path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    rewrite_as_zip64(FOLDER / "zip_2.pt", FOLDER / "zip64.pt")
    torch.save({"fc.weight": torch.ones(2, 2, dtype=torch.int8)}, FOLDER / "int8.pt")
    torch.save({"fc.weight": torch.eye(2).to_sparse()}, FOLDER / "sparse.pt")
    expected = {
        name: value.detach().float().contiguous().clone()
        for name, value in state.items()
        if value.is_floating_point()
    }
    save_file(expected, FOLDER / "expected.safetensors")
    write_shards()


if __name__ == "__main__":
    main()
