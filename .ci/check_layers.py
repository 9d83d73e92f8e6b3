"""Checks that each part includes only lower parts, and that vendor headers stay in sources."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROWS = [
    {"base"},
    {"device"},
    {"kernels", "comm", "data", "text", "jinja", "image"},
    {"nn", "optim", "scores"},
    {"models"},
    {"parallel", "generate"},
    {"tasks", "checkpoint", "report"},
    {"planning"},
    {"config", "exporting"},
    {"train"},
    {"sweep", "doctor"},
]
# Models and tasks know nothing of ranks or checkpoints.
NEVER = {part: {"comm", "parallel", "checkpoint"} for part in ("nn", "models", "tasks")}
VENDORS = re.compile(r"mpi\.h|hdf5|H5|Kokkos|oneapi|cublas|cuda_runtime|nccl|curl|pcre2|yaml-cpp")
# Hands the MPI communicator to the parts that pass it to other libraries.
VENDOR_HEADERS = {"include/lockstep/comm/mpi_handle.hpp"}


def declared_uses() -> dict[str, set[str]]:
    calls = re.findall(
        r"^lockstep_part\((.*?)\)", (ROOT / "CMakeLists.txt").read_text(), re.S | re.M
    )
    uses = {}
    for call in calls:
        part, *words = re.split(r"\b(?:PUBLIC|PRIVATE|GPU)\b", call)[0].split()
        uses[part] = set(words) - {"USES"}
    return uses


def faults_of(part: str, uses: set[str]) -> Iterator[str]:
    row = next(index for index, parts in enumerate(ROWS) if part in parts)
    allowed = set().union(*ROWS[:row]) - NEVER.get(part, set())
    for used in sorted(uses - allowed):
        yield f"CMakeLists.txt: {part} may not use {used}"
    for folder in (ROOT / "include/lockstep" / part, ROOT / "src" / part):
        for file in sorted(path for path in folder.rglob("*") if path.is_file()):
            name = file.relative_to(ROOT).as_posix()
            for header in re.findall(r'^#include [<"](.*)[>"]', file.read_text(), re.M):
                if header.startswith("lockstep/"):
                    if header.split("/")[1] not in uses | {part}:
                        yield f"{name}: includes {header}, whose part is not under USES"
                elif (
                    name.startswith("include/")
                    and name not in VENDOR_HEADERS
                    and VENDORS.match(header)
                ):
                    yield f"{name}: a public header includes {header}"


def main() -> int:
    faults = [fault for part, uses in declared_uses().items() for fault in faults_of(part, uses)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
