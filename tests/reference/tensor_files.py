"""Writes tensor files with h5py and zlib, for the checkpoint tests to read."""

import zlib
from pathlib import Path

import h5py
import numpy as np

FIXTURES = Path(__file__).parents[1] / "checkpoint" / "fixtures"


def write(version: int) -> None:
    tensors = {
        "half": np.array([0.5, -2.0, 65504.0], dtype="<f2"),
        "matrix": np.arange(6, dtype="<f4").reshape(2, 3),
    }
    with h5py.File(FIXTURES / f"version_{version}.h5", "w", libver=("v108", "v108")) as file:
        file.attrs["lockstep_format_version"] = np.uint32(version)
        for name, values in tensors.items():
            dataset = file.create_dataset(name, data=values, track_times=False)
            dataset.attrs["crc32"] = np.uint32(zlib.crc32(values.tobytes()))


if __name__ == "__main__":
    write(1)
    write(2)
