"""Plots the speed-up in the scaling.tsv files that lockstep-launch --scaling writes.

python plot_scaling.py scaling.svg weak=out/scaling/scaling.tsv strong=...
"""

import argparse
import csv
from pathlib import Path

import figures


def plot_speed_ups(curves: dict[str, dict[int, float]], title: str, file: Path) -> None:
    figure, [[axis]] = figures.new_figure(1, 1, (6, 4))
    counts = sorted({ranks for curve in curves.values() for ranks in curve})
    axis.loglog(counts, counts, ":", color="grey", label="perfect")
    for name, curve in curves.items():
        axis.loglog(list(curve), list(curve.values()), "o-", label=name)
    for side in (axis.xaxis, axis.yaxis):
        side.set_ticks(counts, [f"{count:,}" for count in counts])
    axis.minorticks_off()
    axis.set(xlabel="ranks", ylabel="speed, over one rank's")
    axis.legend()
    figures.save(figure, title, file)


def read_speed_ups(file: str) -> dict[int, float]:
    with Path(file).open(newline="") as lines:
        rows = csv.DictReader(lines, delimiter="\t")
        return {int(row["ranks"]): float(row["speed-up"]) for row in rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plot", type=Path)
    parser.add_argument("tables", nargs="+", metavar="[NAME=]FILE")
    options = parser.parse_args()
    named = (table.rpartition("=") for table in options.tables)
    curves = {name or file: read_speed_ups(file) for name, _, file in named}
    plot_speed_ups(curves, "Measured scaling", options.plot)


if __name__ == "__main__":
    main()
