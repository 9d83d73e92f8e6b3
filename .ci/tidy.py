"""Runs clang-tidy on the given sources, in the bundles that the build compiles together.

Nearly all of its time goes into the headers that neighbouring files share. With --each, every file
is checked alone: only then are unused using-declarations found.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
INCLUDED = re.compile(r'^#include "(.*)"', re.M)


@dataclass
class Bundle:
    files: list[Path]
    flags: list[str] | None  # None for a file that this build does not compile.


def bundles_of(files: set[Path]) -> list[Bundle]:
    bundles = []
    left = set(files)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if "-fsanitize" in entry["command"]:
            continue
        source = Path(entry["file"])
        members = [source]
        if source.parent.name == "Unity":
            members = [Path(name) for name in INCLUDED.findall(source.read_text())]
        if wanted := [member for member in members if member in left]:
            words = shlex.split(entry["command"])
            flags = [*words[1 : words.index("-o")], "-Wno-c2y-extensions"]  # For Arrow's macros.
            bundles.append(Bundle(wanted, flags))
            left -= set(wanted)
    return bundles + [Bundle([file], None) for file in sorted(left)]


def findings_of(arguments: list[str]) -> str:
    run = subprocess.run([*TIDY, *arguments], capture_output=True, text=True, check=False)
    return run.stdout + run.stderr + "clang-tidy failed\n" if run.returncode != 0 else ""


def check(bundle: Bundle) -> str:
    if bundle.flags is None:  # clang-tidy borrows the flags of a file with a similar path.
        return findings_of(["-p", str(BUILD), str(bundle.files[0])])
    if len(bundle.files) == 1:
        return findings_of([str(bundle.files[0]), "--", *bundle.flags])
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as joined:
        joined.writelines(f'#include "{file}"  // NOLINT\n' for file in bundle.files)
        joined.flush()
        return findings_of([joined.name, "--", *bundle.flags, "-Wno-shadow"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--each", action="store_true")
    options = parser.parse_args()
    bundles = bundles_of({file.resolve() for file in options.files})
    if options.each:
        bundles = [Bundle([file], bundle.flags) for bundle in bundles for file in bundle.files]
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for found in pool.map(check, sorted(bundles, key=lambda bundle: -len(bundle.files))):
            print(found, end="", flush=True)
            failed = failed or bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
