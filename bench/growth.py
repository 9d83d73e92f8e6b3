"""Times Lockstep at ten times the batch and ten times the length.

It takes compare_trainer.py's flags. If time grows only as the work does, the rate of useful
operations stays as it is.
"""

import sys
from collections.abc import Iterator

import compare_trainer
import side_by_side

SIZES = [(1, 400), (10, 400), (1, 4000)]  # Sequences, and tokens in each.
SHAPE = "--llama=num_hidden_layers=4,vocab_size=4000"


def main(arguments: list[str]) -> side_by_side.Results:
    sized = {
        f"Lockstep, {batch} x {length:,} tokens": compare_trainer.parse_arguments(
            [SHAPE, f"--batch={batch}", f"--block_size={length}", "--steps=3", *arguments]
        )
        for batch, length in SIZES
    }

    def rounds() -> Iterator[dict[str, list[str]]]:
        for commands in zip(*map(compare_trainer.rounds, sized.values()), strict=True):
            yield {name: each["Lockstep"] for name, each in zip(sized, commands, strict=True)}

    options = next(iter(sized.values()))
    results = side_by_side.take_turns(str(options.llama), rounds(), options.warm_up, options.steps)
    for name, runs in results.items():
        print(f"{name}: {side_by_side.peak_gibibytes(runs):.2f} GiB; {runs[-1].speed_line}")
    return results


if __name__ == "__main__":
    main(sys.argv[1:])
